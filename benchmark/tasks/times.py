"""The times that an interpolation model can be asked about."""

from torch import Tensor

from benchmark.errors import Refusal


def check_times(times: Tensor, queries: Tensor, frames: Tensor | None = None) -> None:
    """Refuse all but rising `(B, J)` times of `(B, J, C, H, W)` frames, with queries among them."""
    fits = times.ndim == queries.ndim == 2 and len(times) == len(queries) and queries.numel() > 0
    if not fits or (frames is not None and (frames.ndim != 5 or frames.shape[:2] != times.shape)):
        shapes = [tuple(each.shape) for each in (frames, times, queries) if each is not None]
        raise Refusal(f"give frames (B, J, C, H, W), times (B, J) and queries (B, K), not {shapes}")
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
