"""Errors pixel by pixel, with N values for `(N, C, H, W)` pairs."""

import math
from typing import TypeVar

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from benchmark.cpu.threads import even_runs, in_parallel, runs
from benchmark.metrics.fused import fused_kernels

Sums = TypeVar("Sums", Tensor, NDArray)

ONE_LEVEL = 1 / 255
# Frames of up to so many values are too small for a call each, and sum well in float32.
SMALL_FRAME = 2**12
# The differences of so many values stay in a core's cache until they are summed.
PIECE_VALUES = 2**17
# Fewer values are summed in less time than it takes to wake another thread.
THREAD_VALUES = 2**20
# Torch's own threads wake sooner, and pay from so many floats on.
TORCH_VALUES = 2**17


def squared_error(prediction: Tensor, target: Tensor) -> Tensor:
    """The sum over each frame, on [0, 1]. On a CPU, the frames may both be 8-bit values."""
    if kernels := fused_kernels(prediction):
        return kernels.squared_error(prediction, target)
    if not prediction.is_cpu:
        return _sums_with_torch(prediction, target)
    x, y = (as_rows(each, math.prod(each.shape[1:])) for each in (prediction, target))
    return torch.from_numpy(squared_error_of_rows(x, y))


def as_rows(frames: Tensor, length: int) -> NDArray:
    return frames.numpy(force=frames.requires_grad).reshape(-1, length)


def squared_error_of_rows(x: NDArray, y: NDArray) -> NDArray:
    threads = min(torch.get_num_threads(), x.size // THREAD_VALUES)
    if threads > 1:
        shares = in_parallel(lambda some: _sums(x[some], y[some]), even_runs(len(x), threads))
        return np.concatenate(shares)
    if x.dtype == np.float32 and x.size >= TORCH_VALUES and torch.get_num_threads() > 1:
        return _sums_with_torch(torch.from_numpy(x), torch.from_numpy(y)).double().numpy()
    return _sums(x, y)


def _sums_with_torch(x: Tensor, y: Tensor) -> Tensor:
    return F.mse_loss(x, y, reduction="none").flatten(1).sum(-1)


@np.errstate(all="ignore")  # Callers report NaN and infinity themselves.
def _sums(x: NDArray, y: NDArray) -> NDArray:
    if x.shape[1] > SMALL_FRAME:
        sums = np.array([cv2.norm(a, b, cv2.NORM_L2SQR) for a, b in zip(x, y, strict=True)])
    elif x.size > PIECE_VALUES:
        return np.concatenate([_sums(x[n], y[n]) for n in runs(len(x), PIECE_VALUES // x.shape[1])])
    else:
        difference = np.subtract(x, y, dtype=np.float32)
        sums = np.vecdot(difference, difference).astype(np.float64)
    return sums * ONE_LEVEL**2 if x.dtype == np.uint8 else sums


def mean_squared_error(squared: Sums, values: int) -> Sums:
    """This and the two PSNRs below take the squared error of frames of so many values."""
    return squared / values


def psnr(squared: Tensor | NDArray, values: int) -> Tensor:
    """An exact frame scores as if one value were off by one level."""
    sums = squared if isinstance(squared, Tensor) else torch.from_numpy(squared)
    return decibels(sums.clamp_min(ONE_LEVEL**2) / values)


def plain_psnr(squared: Tensor, values: int, epsilon: float = 0.0) -> Tensor:
    return decibels(squared / values + epsilon)


def absolute_error(prediction: Tensor, target: Tensor) -> Tensor:
    return (prediction - target).abs_().flatten(1).sum(-1)


def mean_absolute_error(prediction: Tensor, target: Tensor) -> Tensor:
    return absolute_error(prediction, target) / prediction[0].numel()


def interpolation_error(prediction: Tensor, target: Tensor) -> Tensor:
    """The mean absolute error in 8-bit levels."""
    return absolute_error(prediction, target) / (ONE_LEVEL * prediction[0].numel())


def decibels(mean_squared: Tensor) -> Tensor:
    # `log10` would wake torch's threads for a few values, and they then spin on busy cores.
    return torch.xlogy(-10 / math.log(10), mean_squared)


def channel_psnr(prediction: Tensor, target: Tensor) -> Tensor:
    """The mean of each channel's own PSNR."""
    squared = squared_error(prediction.flatten(0, 1), target.flatten(0, 1))
    return plain_psnr(squared, prediction[0, 0].numel()).view(len(prediction), -1).mean(-1)


def wrapping_psnr(prediction: Tensor, target: Tensor) -> Tensor:
    """As computed in uint8, where each squared error is taken modulo 256."""
    levels = ((prediction - target) * 255).round_()
    return decibels((levels.square_() % 256).flatten(1).mean(-1) * ONE_LEVEL**2)
