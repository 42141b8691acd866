"""From clips to the features that FVD and KVD compare."""

from functools import cache

import numpy as np
import torch
from torch import Tensor

from benchmark.cpu.threads import in_parallel, runs
from benchmark.devices import constant, full_precision
from benchmark.metrics.fvd_conventions import SIDE, FvdConvention, check_frames, find_convention
from benchmark.metrics.i3d import I3d
from benchmark.metrics.i3d_weights import load_weights
from benchmark.metrics.measures import STEPS

# The pixels that a GPU takes at once: 256 frames of the network's size.
DEVICE_PIXELS = 256 * SIDE**2


@torch.no_grad()
def features(clips: Tensor, convention: str = "standard") -> Tensor:
    """`(N, 400)` for `(N, T, C, H, W)` clips, uint8 or floats on [0, 1], on the clips' device.

    On a CPU, each clip goes through alone, so memory does not grow with N.
    """
    check_frames(clips.shape[1], convention)
    chosen, i3d = find_convention(convention), network(convention, clips.device)
    pixels = clips.shape[1] * max(SIDE**2, clips.shape[3] * clips.shape[4])
    batches = runs(len(clips), 1 if clips.is_cpu else max(1, DEVICE_PIXELS // pixels))

    def work(batch: slice) -> Tensor:
        return i3d(_prepare(clips[batch], chosen))

    with full_precision(clips.device):
        parts = in_parallel(work, batches) if clips.is_cpu else list(map(work, batches))
    return torch.cat(parts)


def network(convention: str, device: torch.device) -> I3d:
    """Call it early, so that missing weights are found before a long run."""
    return _network(find_convention(convention).epsilon, device)


@cache
def _network(epsilon: float, device: torch.device) -> I3d:
    return I3d(load_weights(), epsilon, device)


def _prepare(clips: Tensor, convention: FvdConvention) -> Tensor:
    if clips.dtype == torch.uint8:
        x = clips.float().div_(255)
    else:
        x = clips.float()
        for step in convention.steps:
            x = STEPS[step](x, "")
    height, width = convention.resized(*x.shape[3:])
    x = _resize(2 * x - 1, 4, width, convention.pixel_centre)
    return _resize(x, 3, height, convention.pixel_centre).transpose(1, 2)


def _resize(x: Tensor, axis: int, resized: int, pixel_centre: float) -> Tensor:
    """The central 224 steps of an axis that is resized bilinearly, without antialiasing."""
    size, outputs = x.shape[axis], np.arange(SIDE) + (resized - SIDE) // 2
    places = ((outputs + pixel_centre) * size / resized - pixel_centre).clip(0, size - 1)
    before, after = (
        x.index_select(
            axis, constant(tuple(each(places).astype(int).tolist()), x.device, torch.int64)
        )
        for each in (np.floor, np.ceil)
    )
    return before.lerp_(after, constant(tuple(places % 1), x.device).view(-1, *[1] * (4 - axis)))
