"""SSIM and the squared error as one GPU kernel each, which writes no map to memory."""

import torch
import triton
import triton.language as tl
from torch import Tensor

# The windows, or the values, that one program sums.
WINDOWS, VALUES = 256, 4096


@triton.jit
def _ssim(  # type: ignore[no-untyped-def]
    x, y, taps, sums, height, width, blocks, c1, c2,
    SIDE: tl.constexpr, BLOCK: tl.constexpr, LUMINANCE: tl.constexpr,
):  # fmt: skip
    program = tl.program_id(0)
    columns = width - SIDE + 1
    window = program % blocks * BLOCK + tl.arange(0, BLOCK)
    inside = window < (height - SIDE + 1) * columns
    corner = tl.where(inside, window // columns * width + window % columns, 0)
    plane = (program // blocks).to(tl.int64) * height * width
    x, y = x + plane + corner, y + plane + corner
    # Taken about each window's middle pixel, the variances lose nothing in float32.
    x_middle, y_middle = tl.load(x + SIDE // 2 * (width + 1)), tl.load(y + SIDE // 2 * (width + 1))
    s_mean, d_mean = tl.zeros_like(x_middle), tl.zeros_like(x_middle)
    s_square, d_square = tl.zeros_like(x_middle), tl.zeros_like(x_middle)
    for row in range(SIDE):
        for column in tl.static_range(SIDE):
            weight = tl.load(taps + row) * tl.load(taps + column)
            a = tl.load(x + row * width + column) - x_middle
            b = tl.load(y + row * width + column) - y_middle
            s_mean += weight * (a + b)
            d_mean += weight * (a - b)
            s_square += weight * (a + b) * (a + b)
            d_square += weight * (a - b) * (a - b)
    s, d = s_square - s_mean * s_mean + c2, d_square - d_mean * d_mean
    similarity = (s - d) / (s + d)
    if LUMINANCE:
        s_mean, d_mean = s_mean + x_middle + y_middle, d_mean + x_middle - y_middle
        s, d = s_mean * s_mean + c1, d_mean * d_mean
        similarity *= (s - d) / (s + d)
    tl.store(sums + program, tl.sum(tl.where(inside, similarity, 0.0)))


@triton.jit
def _squared_error(x, y, sums, length, blocks, BLOCK: tl.constexpr):  # type: ignore[no-untyped-def]
    program = tl.program_id(0)
    place = program % blocks * BLOCK + tl.arange(0, BLOCK)
    start, inside = (program // blocks).to(tl.int64) * length, place < length
    difference = tl.load(x + start + place, inside, 0.0) - tl.load(y + start + place, inside, 0.0)
    tl.store(sums + program, tl.sum(difference * difference))


def mean_ssim(x: Tensor, y: Tensor, taps: Tensor, c1: float | None, c2: float) -> Tensor:
    """For each of `(N, H, W)` planes, in the form that `ssim_maps` describes."""
    planes, height, width = x.shape
    windows = (height - len(taps) + 1) * (width - len(taps) + 1)
    sums = x.new_empty(planes, blocks := triton.cdiv(windows, WINDOWS))
    with torch.cuda.device_of(x):
        _ssim[(sums.numel(),)](
            *(x.contiguous(), y.contiguous(), taps, sums, height, width, blocks, c1 or 0.0, c2),
            *(len(taps), WINDOWS, c1 is not None),
        )
    return sums.sum(1).div_(windows)


def squared_error(x: Tensor, y: Tensor) -> Tensor:
    """The sum for each item of the first axis."""
    length = x.numel() // len(x)
    sums = x.new_empty(len(x), blocks := triton.cdiv(length, VALUES))
    with torch.cuda.device_of(x):
        _squared_error[(sums.numel(),)](
            x.contiguous(), y.contiguous(), sums, length, blocks, VALUES
        )
    return sums.sum(1)
