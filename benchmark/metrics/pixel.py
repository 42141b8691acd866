"""Errors pixel by pixel. Each function maps `(N, C, H, W)` pairs to N values."""

import torch
import torch.nn.functional as F
from torch import Tensor

ONE_LEVEL = 1 / 255
# Differences of this many values stay in the cache, and need no fresh memory from the system.
CPU_CHUNK_VALUES = 2**20


def squared_error(prediction: Tensor, target: Tensor) -> Tensor:
    """The sum over each frame, in float64."""
    *_, height, width = prediction.shape
    run = width if height * width > CPU_CHUNK_VALUES else height * width
    runs = max(1, CPU_CHUNK_VALUES // run) if prediction.is_cpu else prediction.numel()
    pairs = zip(*(each.reshape(-1, run).split(runs) for each in (prediction, target)), strict=True)
    sums = torch.cat([F.mse_loss(x, y, reduction="none").sum(-1) for x, y in pairs])
    return sums.view(len(prediction), -1).cpu().double().sum(-1)


def mean_squared_error(prediction: Tensor, target: Tensor) -> Tensor:
    return squared_error(prediction, target) / prediction[0].numel()


def absolute_error(prediction: Tensor, target: Tensor) -> Tensor:
    return (prediction - target).abs_().flatten(1).sum(-1)


def interpolation_error(prediction: Tensor, target: Tensor) -> Tensor:
    """The mean absolute error in 8-bit levels."""
    return absolute_error(prediction, target) / (ONE_LEVEL * prediction[0].numel())


def decibels(mean_squared: Tensor) -> Tensor:
    return -10 * mean_squared.log10()


def psnr(prediction: Tensor, target: Tensor) -> Tensor:
    """An exact frame scores as if one value were off by one level."""
    error = squared_error(prediction, target).clamp_min(ONE_LEVEL**2)
    return decibels(error / prediction[0].numel())


def plain_psnr(prediction: Tensor, target: Tensor, epsilon: float = 0.0) -> Tensor:
    return decibels(mean_squared_error(prediction, target) + epsilon)


def channel_psnr(prediction: Tensor, target: Tensor) -> Tensor:
    """The mean of each channel's own PSNR."""
    planes = plain_psnr(prediction.flatten(0, 1), target.flatten(0, 1))
    return planes.view(len(prediction), -1).mean(-1)


def wrapping_psnr(prediction: Tensor, target: Tensor) -> Tensor:
    """As computed in uint8, where each squared error is taken modulo 256."""
    levels = ((prediction - target) * 255).round_()
    return decibels((levels.square_() % 256).flatten(1).mean(-1) * ONE_LEVEL**2)
