"""For networks that align frames: cues to motion, and resampling along it."""

import torch
import torch.nn.functional as F
from torch import Tensor


def misalignment(earlier: Tensor, later: Tensor) -> list[Tensor]:
    """How far two maps disagree, and how much of that a shift in y or in x would explain."""
    difference = later - earlier
    error = (difference * difference).mean(1, keepdim=True) + 1e-3
    shifts = [
        (difference * slope).mean(1, keepdim=True) / ((slope * slope).mean(1, keepdim=True) + error)
        for slope in _slopes(earlier + later)
    ]
    return [error.sqrt(), *(4 * each for each in shifts)]


def _slopes(maps: Tensor) -> tuple[Tensor, Tensor]:
    wide = F.pad(maps, (1, 1, 1, 1), "replicate").to(maps.dtype) / 4
    return wide[..., 2:, 1:-1] - wide[..., :-2, 1:-1], wide[..., 1:-1, 2:] - wide[..., 1:-1, :-2]


def shifted_grid(x: Tensor, y: Tensor) -> Tensor:
    """`F.grid_sample`'s grid for shifts `(..., H, W)` in pixels."""
    height, width = x.shape[-2:]
    columns, rows = (torch.arange(size, device=x.device) + 0.5 for size in (width, height))
    return torch.stack([(x + columns) * (2 / width), (y + rows[:, None]) * (2 / height)], -1) - 1
