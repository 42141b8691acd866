"""3x3 convolution with a quarter of the multiplications: Winograd's F(4x4, 3x3), for CPUs."""

from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor

TILE, PATCH = 4, 6


def _transforms() -> list[Tensor]:
    """Toom-Cook at 0, ±0.75, ±1.5 and infinity, which rounds less than the usual ±1, ±2."""
    points = torch.tensor([0, 0.75, -0.75, 1.5, -1.5], dtype=torch.float64)

    def evaluation(terms: int) -> Tensor:
        leading = torch.eye(terms, dtype=torch.float64)[-1:]
        return torch.cat([points[:, None] ** torch.arange(terms), leading])

    one_axis = evaluation(PATCH).inverse().T, evaluation(3), evaluation(TILE).T
    return [torch.kron(each.contiguous(), each.contiguous()).float() for each in one_axis]


OF_INPUT, OF_KERNEL, OF_OUTPUT = _transforms()


class WinogradConvolution:
    """A biased, zero-padded convolution of channels-last `(N, C, H, W)` tensors."""

    # The 36 products run as one grouped 1x1 convolution: padding, stride, dilation, groups.
    _GEOMETRY = [0, 0], [1, 1], [1, 1], PATCH**2

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        self.weight, self.bias = weight, bias

    @staticmethod
    def pays_for(x: Tensor, weight: Tensor) -> bool:
        """Its transforms cost more than they save on narrow layers and on few pixels."""
        wide = weight.shape[0] >= 256 and weight.shape[2:] == (3, 3)
        enough = x.numel() // x.shape[1] >= 256
        return wide and enough and x.is_cpu and torch.backends.mkldnn.is_available()

    @cached_property
    def _packed(self) -> Tensor:
        inputs = self.weight.shape[1]
        spectrum = (OF_KERNEL @ self.weight.reshape(-1, 9).T).view(-1, inputs, 1, 1)
        typical = [1, PATCH**2 * inputs, 128, 1]
        return torch.ops.mkldnn._reorder_convolution_weight(spectrum, *self._GEOMETRY, typical)

    def __call__(self, x: Tensor) -> Tensor:
        images, channels, height, width = x.shape
        padding = 0, 0, 1, 1 + -width % TILE, 1, 1 + -height % TILE
        padded = F.pad(x.permute(0, 2, 3, 1), padding)
        patches = padded.unfold(1, PATCH, TILE).unfold(2, PATCH, TILE).permute(0, 1, 2, 4, 5, 3)
        rows, columns = patches.shape[1:3]
        tiles = images * rows * columns
        spectra = OF_INPUT.expand(tiles, -1, -1).bmm(patches.reshape(tiles, PATCH**2, channels))
        products = torch.ops.mkldnn._convolution_pointwise(
            spectra.view(1, tiles, 1, -1).permute(0, 3, 1, 2),
            self._packed,
            None,
            *self._GEOMETRY,
            "none",
            [],
            "",
        )
        products = products.permute(0, 2, 3, 1).reshape(tiles, PATCH**2, -1)
        output = OF_OUTPUT.expand(tiles, -1, -1).bmm(products).add_(self.bias)
        output = output.view(images, rows, columns, TILE, TILE, -1).transpose(2, 3)
        output = output.reshape(images, rows * TILE, columns * TILE, -1)
        return output[:, :height, :width].permute(0, 3, 1, 2)
