"""Layers that several baselines share."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Linear(nn.Linear):
    """`nn.Linear`, run as a 1x1 convolution for float32 inference on a CPU.

    oneDNN's convolution uses the widest vectors on any processor; the matrix product behind
    `nn.Linear` does so only on Intel's, and is half as fast elsewhere.
    """

    def forward(self, input: Tensor) -> Tensor:
        if torch.is_grad_enabled() or not input.is_cpu or torch.is_autocast_enabled("cpu"):
            return super().forward(input)
        tokens = input.reshape(1, -1, 1, self.in_features).permute(0, 3, 1, 2)
        output = F.conv2d(tokens, self.weight[:, :, None, None], self.bias)
        return output.permute(0, 2, 3, 1).reshape(*input.shape[:-1], self.out_features)


class DropPath(nn.Module):
    """Drops a residual branch for whole clips while training."""

    def __init__(self, probability: float) -> None:
        super().__init__()
        self.probability = probability

    def forward(self, branch: Tensor) -> Tensor:
        if not self.training or self.probability == 0:
            return branch
        keep = branch.new_ones(len(branch), *[1] * (branch.ndim - 1))
        return branch * F.dropout(keep, self.probability)


def per_frame(layers: nn.Module, clips: Tensor) -> Tensor:
    """Apply image layers to each frame of `(B, T, C, H, W)` clips."""
    frames = clips.flatten(0, 1).to(memory_format=torch.channels_last)
    output: Tensor = layers(frames)
    return output.unflatten(0, clips.shape[:2])
