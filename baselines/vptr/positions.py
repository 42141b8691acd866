"""Position encodings. Every position counts from 1."""

import torch
from torch import Tensor


def sinusoids(sizes: tuple[int, ...], width: int) -> Tensor:
    """Encode each cell of a grid as `(*sizes, width)`, with an equal share of channels per axis."""
    share = width // len(sizes)
    channel = torch.arange(share)
    periods = 10000 ** (2 * (channel // 2) / share)
    axes = torch.meshgrid([torch.arange(1, size + 1) for size in sizes], indexing="ij")
    angles = torch.stack(axes, -1)[..., None] / periods
    return torch.where(channel % 2 == 0, angles.sin(), angles.cos()).flatten(-2)


def relative_offsets(window: int) -> Tensor:
    """The row of the relative position table for each (query, key) pair in a window."""
    cell = torch.arange(window**2)
    row, column = (axis[:, None] - axis + window - 1 for axis in (cell // window, cell % window))
    return row * (2 * window - 1) + column
