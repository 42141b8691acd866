"""Carries the last frame on along the optical flow between the last two."""

from collections.abc import Callable

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from benchmark.errors import Refusal
from benchmark.models.manifest import Setup

SMALLEST_SIDE = 16


def extrapolate(frames: NDArray[np.float32], steps: int) -> NDArray[np.float32]:
    """From two frames `(2, C, H, W)`."""
    earlier, last = np.ascontiguousarray(frames.transpose(0, 2, 3, 1))
    grey = [np.rint(frame.mean(-1) * 255).astype(np.uint8) for frame in (last, earlier)]
    estimator = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    estimator.setFinestScale(0)
    backward = estimator.calc(grey[0], grey[1], None)  # type: ignore[call-overload]
    height, width = last.shape[:2]
    source = np.dstack(np.meshgrid(np.arange(width), np.arange(height))).astype(np.float32)

    def sample(values: NDArray) -> NDArray:
        return cv2.remap(values, source, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)

    future = []
    for _ in range(steps):
        # Each pixel is traced further back through the flow, and the frame is resampled only once.
        source += sample(backward)
        future.append(sample(last).reshape(last.shape))
    return np.stack(future).transpose(0, 3, 1, 2)


def build(setup: Setup) -> Callable[[Tensor, int], Tensor]:
    setup.check_options()
    if setup.context < 2 or min(setup.height, setup.width) < SMALLEST_SIDE:
        raise Refusal("flow_extrapolate needs two context frames of 16x16 or more")

    def predict(context: Tensor, steps: int) -> Tensor:
        clips = [extrapolate(pair, steps) for pair in context[:, -2:].cpu().numpy()]
        return torch.from_numpy(np.stack(clips)).to(context.device)

    return predict
