"""SSIM, from four filtered maps where the textbook uses five.

With s = x + y and d = x - y, both of SSIM's ratios have the form (a - b + 2C) / (a + b + 2C),
where a and b are the squared local means of s and d, or their local variances.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from benchmark.devices import full_precision

_bell = np.exp(-(np.arange(-5, 6) ** 2) / (2 * 1.5**2))
WINDOWS = {"gaussian": _bell / _bell.sum(), "box": np.full(7, 1 / 7)}
CPU_CHUNK_PIXELS, DEVICE_CHUNK_PIXELS = 3 * 2**16, 2**24
# Float32's error in SSIM is up to 4e-7 times the cancellation. Past this, float64 is used.
FLOAT32_CANCELLATION = 10


def ssim(
    prediction: Tensor,
    target: Tensor,
    window: str = "gaussian",
    data_range: float = 1.0,
    padded: bool = False,
) -> Tensor:
    """SSIM of `(N, C, H, W)` pairs over the windows that lie inside the frame, or its zero padding.

    The box window has sample variances, as in scikit-image's default.
    """
    taps = WINDOWS[window]
    unbiased = 49 / 48 if window == "box" else 1
    constants = 2 * (0.01 * data_range) ** 2, 2 * (0.03 * data_range) ** 2 / unbiased
    x, y = (each.flatten(0, 1) for each in (prediction, target))
    if padded:
        x, y = (F.pad(each, [len(taps) // 2] * 4) for each in (x, y))
    sums = (sums_with_opencv if x.is_cpu else sums_with_torch)(x, y, taps, constants)
    windows = (x.shape[1] - len(taps) + 1) * (x.shape[2] - len(taps) + 1)
    return sums.view(len(prediction), -1).mean(-1) / windows


def _similarity(x: Any, y: Any, blur: Callable, constants: tuple[float, float]) -> Any:
    """The SSIM map of `(planes, H, W)` arrays or tensors. It works in place where it can."""
    s, d = x + y, x - y
    sample = np.s_[:, ::7, ::7]
    # Centred first, or float32 loses the variance of a flat, bright frame.
    centre = s[sample].mean((1, 2), keepdims=True)
    s -= centre
    s_mean, d_mean = blur(s), blur(d)
    s *= s
    d *= d
    s_variance, d_variance = blur(s), blur(d)
    s_variance -= s_mean * s_mean
    s_variance += constants[1]
    s_mean += centre
    s_mean *= s_mean
    s_mean += constants[0]
    d_mean *= d_mean
    d_variance -= d_mean

    numerator = s_mean - d_mean
    numerator *= s_variance - d_variance
    s_mean += d_mean
    s_variance += d_variance
    # Where the difference is large but flat, its variance is what is left of two large terms.
    cancellation = (d_mean[sample] / s_variance[sample]).mean((1, 2)).max()
    if x.itemsize < 8 and cancellation > FLOAT32_CANCELLATION:
        x, y = (
            each.double() if isinstance(each, Tensor) else each.astype(float) for each in (x, y)
        )
        return _similarity(x, y, blur, constants)
    s_mean *= s_variance
    numerator /= s_mean
    return numerator


def _chunks(shape: tuple[int, ...], pixels: int, overlap: int) -> Iterator[tuple[slice, slice]]:
    """Several small planes at a time, or overlapping strips of a large one."""
    planes, height, width = shape
    together = max(1, pixels // (height * width))
    rows = max(pixels // width, 6 * overlap)
    for plane in range(0, planes, together):
        for row in range(0, height - overlap, rows):
            yield slice(plane, plane + together), slice(row, row + rows + overlap)


def sums_with_opencv(x: Tensor, y: Tensor, taps: NDArray, constants: tuple[float, float]) -> Tensor:
    """Each plane's sum of SSIM, from chunks that stay in the cache, on all of torch's threads."""
    first, second, edge = x.detach().numpy(), y.detach().numpy(), len(taps) // 2

    def blur(planes: NDArray) -> NDArray:
        # As one tall image: the windows that straddle two planes are cut off with the edges.
        tall = planes.reshape(-1, planes.shape[-1])
        return cv2.sepFilter2D(tall, -1, taps, taps).reshape(planes.shape)

    def chunk_sums(chunk: tuple[slice, slice]) -> NDArray:
        with np.errstate(all="ignore"):  # Callers report NaN and infinity themselves.
            similarity = _similarity(first[chunk], second[chunk], blur, constants)
        return np.einsum("prc->pr", similarity[:, edge:-edge, edge:-edge]).sum(1, np.float64)

    chunks = list(_chunks(first.shape, CPU_CHUNK_PIXELS, 2 * edge))
    sums = np.zeros(len(first))
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        parts = (pool.map if len(chunks) > 1 else map)(chunk_sums, chunks)
        for (planes, _), part in zip(chunks, parts, strict=True):
            sums[planes] += part
    return torch.from_numpy(sums)


def sums_with_torch(x: Tensor, y: Tensor, taps: NDArray, constants: tuple[float, float]) -> Tensor:
    """The same on any device."""

    def blur(planes: Tensor) -> Tensor:
        kernel = planes.new_tensor(taps)
        rows = F.conv2d(planes[:, None], kernel.view(1, 1, 1, -1))
        return F.conv2d(rows, kernel.view(1, 1, -1, 1))[:, 0]

    sums = torch.zeros(len(x), dtype=torch.float64)
    with full_precision(x.device):
        for chunk in _chunks(x.shape, DEVICE_CHUNK_PIXELS, len(taps) - 1):
            sums[chunk[0]] += _similarity(x[chunk], y[chunk], blur, constants).sum((1, 2)).cpu()
    return sums
