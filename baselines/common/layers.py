"""Layers that several baselines share."""

from typing import Literal
from weakref import WeakKeyDictionary

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from benchmark.cpu.convolution import FixedConvolution, is_cpu_inference, suits_winograd
from benchmark.cpu.threads import keep_freed_memory

# Beside the layers rather than in them, which leaves those free to be copied and saved.
_fixed: WeakKeyDictionary[nn.Module, FixedConvolution] = WeakKeyDictionary()


class Linear(nn.Linear):
    """`nn.Linear`, run as a 1x1 convolution for inference on a CPU.

    oneDNN's convolution uses the widest vectors on any processor; the matrix product behind
    `nn.Linear` does so only on Intel's, and is half as fast elsewhere.
    """

    def forward(self, input: Tensor) -> Tensor:
        if not is_cpu_inference(input):
            return super().forward(input)
        keep_freed_memory()
        tokens = input.reshape(1, -1, 1, self.in_features).permute(0, 3, 1, 2)
        output = F.conv2d(tokens, self.weight[:, :, None, None], self.bias)
        return output.permute(0, 2, 3, 1).reshape(*input.shape[:-1], self.out_features)


class Conv3x3(nn.Conv2d):
    """A convolution without bias that keeps the size and the width, and is quick on a CPU."""

    def __init__(self, width: int, padding: Literal["reflect", "zeros"]) -> None:
        super().__init__(width, width, 3, padding=1, padding_mode=padding, bias=False)

    def forward(self, input: Tensor) -> Tensor:
        frozen = not self.weight.requires_grad
        if not (is_cpu_inference(input) and frozen and suits_winograd(self.weight)):
            return super().forward(input)
        # Only the values tell of an edit through `.data`. Reading them costs far less than
        # Winograd's method saves.
        fixed = _fixed.get(self)
        if fixed is None or not np.array_equal(fixed.weight.numpy(), self.weight.numpy()):
            fixed = _fixed[self] = FixedConvolution(self.weight.clone(), None)
        mode = "constant" if self.padding_mode == "zeros" else "reflect"
        return fixed(F.pad(input, (1, 1, 1, 1), mode))


def gelu(x: Tensor) -> Tensor:
    """In place where no gradient needs `x`, which keeps a wide activation in the cache."""
    return F.gelu(x) if x.requires_grad else getattr(torch.ops.aten, "gelu_", F.gelu)(x)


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
    keep_freed_memory()
    frames = clips.flatten(0, 1).to(memory_format=torch.channels_last)
    output: Tensor = layers(frames)
    return output.unflatten(0, clips.shape[:2])
