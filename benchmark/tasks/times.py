"""The times that an interpolation model can be asked about."""

import torch
from torch import Tensor

from benchmark.errors import Refusal


def check_times(times: Tensor, queries: Tensor, frames: Tensor | None = None) -> None:
    """Refuse all but rising `(B, J)` times of `(B, J, C, H, W)` frames, with queries among them."""
    given = [each for each in (frames, times, queries) if each is not None]
    if strange := [type(each).__name__ for each in given if not isinstance(each, Tensor)]:
        raise Refusal(f"frames, times and queries must be tensors, and one is a {strange[0]}")
    fits = times.ndim == queries.ndim == 2 and len(times) == len(queries) and queries.numel() > 0
    if not fits or (frames is not None and (frames.ndim != 5 or frames.shape[:2] != times.shape)):
        shapes = [tuple(each.shape) for each in given]
        raise Refusal(f"give frames (B, J, C, H, W), times (B, J) and queries (B, K), not {shapes}")
    if frames is not None:
        _check_frames(frames)
    if times.shape[1] < 2:
        raise Refusal("interpolation needs two input frames or more")
    faults = {
        "are not all finite": ~(times.isfinite().all(1) & queries.isfinite().all(1)),
        "have a repeated time": (times.diff() == 0).any(1),
        "are not sorted": (times.diff() < 0).any(1),
        "have a query outside the inputs": (
            (queries < times[:, :1]) | (queries > times[:, -1:])
        ).any(1),
    }
    for fault, clips in faults.items():
        if clips.any():
            known, asked = (each[clips][0].tolist() for each in (times, queries))
            raise Refusal(f"the times {known}, asked at {asked}, {fault}")


def _check_frames(frames: Tensor) -> None:
    if frames.shape[2] not in (1, 3):
        raise Refusal(f"frames are (B, J, C, H, W) with 1 or 3 channels, not {tuple(frames.shape)}")
    # A wrong scale shows in a few rows, and reading them all would slow the quickest models.
    if frames.dtype != torch.float32 or (frames.is_cpu and frames[..., ::16, :].amax() > 2):
        raise Refusal(f"frames are float32 on [0, 1], not {frames.dtype} up to {frames.max():g}")
