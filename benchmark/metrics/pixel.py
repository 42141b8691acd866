"""Errors pixel by pixel, with N values for `(N, C, H, W)` pairs."""

import math

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from benchmark.cpu_pieces import in_parallel, runs

ONE_LEVEL = 1 / 255
# Differences of a chunk stay in the cache. Float32 sums the squares of a run to within 1e-6.
CPU_CHUNK_VALUES, RUN_VALUES = 2**17, 2**12


def squared_error(prediction: Tensor, target: Tensor) -> Tensor:
    """The sum over each frame, on [0, 1]. On a CPU, the frames may both be 8-bit levels."""
    if not prediction.is_cpu:
        return (prediction - target).square_().flatten(1).sum(-1)
    *_, height, width = prediction.shape
    rows = next(n for n in range(max(1, RUN_VALUES // width), 0, -1) if height % n == 0)
    x, y = (each.detach().reshape(-1, rows * width).numpy() for each in (prediction, target))
    chunks = runs(len(x), max(1, CPU_CHUNK_VALUES // x.shape[1]))

    def sums(share: slice) -> NDArray:
        return np.concatenate([_sum_of_squares(x[chunk], y[chunk]) for chunk in chunks[share]])

    # A few chunks are too little work to hand to a thread.
    shares = runs(len(chunks), max(8, math.ceil(len(chunks) / torch.get_num_threads())))
    total = np.concatenate(in_parallel(sums, shares)).reshape(len(target), -1).sum(1, np.float64)
    return torch.from_numpy(total * ONE_LEVEL**2 if x.dtype == np.uint8 else total)


def _sum_of_squares(x: NDArray, y: NDArray) -> NDArray:
    difference = cv2.absdiff(x, y).astype(np.float32) if x.dtype == np.uint8 else x - y
    return np.vecdot(difference, difference)


def mean_squared_error(squared: Tensor, values: int) -> Tensor:
    """This and the two PSNRs below take the squared error of frames of so many values."""
    return squared / values


def psnr(squared: Tensor, values: int) -> Tensor:
    """An exact frame scores as if one value were off by one level."""
    return decibels(squared.clamp_min(ONE_LEVEL**2) / values)


def plain_psnr(squared: Tensor, values: int, epsilon: float = 0.0) -> Tensor:
    return decibels(squared / values + epsilon)


def absolute_error(prediction: Tensor, target: Tensor) -> Tensor:
    return (prediction - target).abs_().flatten(1).sum(-1)


def interpolation_error(prediction: Tensor, target: Tensor) -> Tensor:
    """The mean absolute error in 8-bit levels."""
    return absolute_error(prediction, target) / (ONE_LEVEL * prediction[0].numel())


def decibels(mean_squared: Tensor) -> Tensor:
    return -10 * mean_squared.log10()


def channel_psnr(prediction: Tensor, target: Tensor) -> Tensor:
    """The mean of each channel's own PSNR."""
    squared = squared_error(prediction.flatten(0, 1), target.flatten(0, 1))
    return plain_psnr(squared, prediction[0, 0].numel()).view(len(prediction), -1).mean(-1)


def wrapping_psnr(prediction: Tensor, target: Tensor) -> Tensor:
    """As computed in uint8, where each squared error is taken modulo 256."""
    levels = ((prediction - target) * 255).round_()
    return decibels((levels.square_() % 256).flatten(1).mean(-1) * ONE_LEVEL**2)
