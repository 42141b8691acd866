"""Convolutions with fixed weights, made quick for float32 inference on a CPU.

Two things help. Weights are laid out for oneDNN once, not on every call. Wide 3x3 layers use
Winograd's F(4x4, 3x3), which takes a quarter of the multiplications.
"""

from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.utils._python_dispatch import is_in_torch_dispatch_mode

TILE, PATCH = 4, 6
# Winograd's transforms cost more than they save on narrow layers and on few pixels.
WINOGRAD_CHANNELS, WINOGRAD_PIXELS = 256, 256


def _transforms() -> list[Tensor]:
    """Toom-Cook at 0, ±0.75, ±1.5 and infinity, which rounds less than the usual ±1, ±2."""
    points = torch.tensor([0, 0.75, -0.75, 1.5, -1.5], dtype=torch.float64)

    def evaluation(terms: int) -> Tensor:
        leading = torch.eye(terms, dtype=torch.float64)[-1:]
        return torch.cat([points[:, None] ** torch.arange(terms), leading])

    one_axis = evaluation(PATCH).inverse().T, evaluation(3), evaluation(TILE).T
    return [torch.kron(each.contiguous(), each.contiguous()).float() for each in one_axis]


OF_INPUT, OF_KERNEL, OF_OUTPUT = _transforms()


def is_cpu_inference(x: Tensor) -> bool:
    """Not so under a FLOP counter or a compiler, which must see the plain operators."""
    watched = torch.compiler.is_compiling() or torch.jit.is_tracing() or is_in_torch_dispatch_mode()
    plain = x.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    on_onednn = x.is_cpu and torch.backends.mkldnn.is_available()
    return on_onednn and plain and not (watched or torch.is_grad_enabled())


class FixedConvolution:
    """`F.conv2d` for channels-last input, with weights that must not change afterwards."""

    def __init__(
        self,
        weight: Tensor,
        bias: Tensor | None,
        stride: int = 1,
        padding: int = 0,
        groups: int = 1,
    ) -> None:
        self.weight, self.bias = weight, bias
        self.stride, self.padding, self.groups = stride, padding, groups
        self._packed: Tensor | None = None

    def __call__(self, x: Tensor) -> Tensor:
        if not is_cpu_inference(x):
            return F.conv2d(x, self.weight, self.bias, self.stride, self.padding, 1, self.groups)
        suits = self.weight.shape[2:] == (3, 3) and self.stride == self.groups == 1
        if suits and len(self.weight) >= WINOGRAD_CHANNELS:
            height, width = (size + 2 * self.padding - 2 for size in x.shape[2:])
            if len(x) * height * width >= WINOGRAD_PIXELS:
                return self._winograd(x, height, width)
        geometry = [self.padding] * 2, [self.stride] * 2, [1, 1], self.groups
        onednn = torch.ops.mkldnn
        if self._packed is None:
            self._packed = onednn._reorder_convolution_weight(self.weight, *geometry, x.shape)
        return onednn._convolution_pointwise(x, self._packed, self.bias, *geometry, "none", [], "")

    @cached_property
    def _spectral(self) -> "FixedConvolution":
        """Winograd's 36 matrix products, as one grouped 1x1 convolution."""
        spectrum = OF_KERNEL @ self.weight.reshape(-1, 9).T
        return FixedConvolution(
            spectrum.view(-1, self.weight.shape[1], 1, 1), None, groups=PATCH**2
        )

    def _winograd(self, x: Tensor, height: int, width: int) -> Tensor:
        edge = self.padding
        padding = 0, 0, edge, edge + -width % TILE, edge, edge + -height % TILE
        padded = F.pad(x.permute(0, 2, 3, 1), padding)
        patches = padded.unfold(1, PATCH, TILE).unfold(2, PATCH, TILE).permute(0, 1, 2, 4, 5, 3)
        images, rows, columns = patches.shape[:3]
        tiles = images * rows * columns
        spectra = OF_INPUT.expand(tiles, -1, -1).bmm(patches.reshape(tiles, PATCH**2, -1))
        products = self._spectral(spectra.view(1, tiles, 1, -1).permute(0, 3, 1, 2))
        products = products.permute(0, 2, 3, 1).reshape(tiles, PATCH**2, -1)
        output = OF_OUTPUT.expand(tiles, -1, -1).bmm(products)
        if self.bias is not None:
            output += self.bias
        output = output.view(images, rows, columns, TILE, TILE, -1).transpose(2, 3)
        output = output.reshape(images, rows * TILE, columns * TILE, -1)
        return output[:, :height, :width].permute(0, 3, 1, 2)
