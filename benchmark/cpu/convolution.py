"""Convolutions with fixed weights, made quick for float32 inference on a CPU.

Two things help. Weights are laid out for oneDNN once, not on every call. Wide 3x3 layers use
Winograd's method, which takes a quarter of the multiplications with tiles of 4x4 outputs, and a
fifth with 6x6.
"""

import math
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from itertools import product

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from benchmark.cpu.threads import even_runs, runs

try:
    from torch.utils._python_dispatch import is_in_torch_dispatch_mode
except ImportError:

    def is_in_torch_dispatch_mode(include_infra_modes: bool = True) -> bool:
        """With no way to tell, the plain operators are always safe."""
        return True


# Toom-Cook's points, beside infinity, by the side of the inputs of one tile of outputs.
# For 6, these round less than the usual ±1, ±2.
POINTS = {
    6: (0, 0.75, -0.75, 1.5, -1.5),
    7: (0, 0.5, -0.5, 1, -1, 2),
    8: (0, 0.5, -0.5, 1, -1, 2, -2),
}
# Past this many channels, the weights for patches of 8 cost too much to hold and to read.
LARGE_PATCH_CHANNELS = 256
# Patches of 7 transform slowly, and are for the small maps that the others would mostly pad.
ODD_PATCH_COST = 1.2
# Winograd's transforms run on one thread. They cost more than they save on few pixels, and on
# fewer channels than this for each thread that shares the products.
WINOGRAD_CHANNELS, WINOGRAD_PIXELS = 64, 128
# Enough to make up for reading the weights, and few enough to stay near the cache.
TILES_AT_ONCE = 128
# A clip's transforms serve every tap in time, so they pay on fewer channels.
CLIP_WINOGRAD_CHANNELS, CLIP_WINOGRAD_PIXELS = 8, 256


@cache
def _transforms(side: int, patch: int) -> list[NDArray]:
    """Those of the input, the output, the kernel and the bias, for a kernel with that side."""
    points = np.array(POINTS[patch])

    def evaluation(terms: int) -> NDArray:
        return np.vstack([np.vander(points, terms, increasing=True), np.eye(terms)[-1]])

    output = evaluation(patch - side + 1).T
    kernel, constant = evaluation(side), np.linalg.pinv(output).sum(1, keepdims=True)
    both_axes = np.kron(kernel, kernel), np.kron(constant, constant)
    matrices = np.linalg.inv(evaluation(patch)).T, output, *both_axes
    return [np.ascontiguousarray(each, np.float32) for each in matrices]


def is_cpu_inference(x: Tensor) -> bool:
    """Not so under a FLOP counter or a compiler, which must see the plain operators."""
    watched = torch.compiler.is_compiling() or torch.jit.is_tracing() or is_in_torch_dispatch_mode()
    plain = x.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    on_onednn = x.is_cpu and torch.backends.mkldnn.is_available()
    return on_onednn and plain and not (watched or torch.is_grad_enabled())


def suits_winograd(weight: Tensor) -> bool:
    wide = min(weight.shape[:2]) >= WINOGRAD_CHANNELS * torch.get_num_threads()
    return wide and weight.shape[2:] == (3, 3)


class FixedConvolution:
    """`F.conv2d` for channels-last input, with weights that must not change afterwards."""

    def __init__(
        self,
        weight: Tensor,
        bias: Tensor | None,
        stride: int = 1,
        padding: int | list[int] = 0,
        groups: int = 1,
    ) -> None:
        self.weight, self.bias = weight, bias
        self.stride, self.groups = stride, groups
        self.padding = [padding] * (weight.ndim - 2) if isinstance(padding, int) else padding
        self._for_input: dict[tuple[int, ...], Tensor] = {}
        self._by_layout: dict[bytes, Tensor] = {}
        self._by_patch: dict[int, FixedConvolution] = {}

    def __call__(self, x: Tensor, relu_first: bool = False) -> Tensor:
        """With `relu_first`, it convolves the ReLU of `x`, and may overwrite `x`."""
        quick = is_cpu_inference(x)
        if quick and self.stride == self.groups == 1 and self._winograd_pays(x):
            return self._winograd(x, relu_first)
        if relu_first:
            x = x.relu_()
        if quick:
            # Torch may drop or change its private operators. Any other fault recurs below.
            with suppress(AttributeError, TypeError, RuntimeError):
                return self._packed(x)
        plain = F.conv2d if self.weight.ndim == 4 else F.conv3d
        return plain(x, self.weight, self.bias, self.stride, self.padding, 1, self.groups)

    def _packed(self, x: Tensor) -> Tensor:
        axes = len(self.padding)
        geometry = self.padding, [self.stride] * axes, [1] * axes, self.groups
        onednn, key = torch.ops.mkldnn, (*x.shape, torch.get_num_threads())
        if key not in self._for_input:
            # The layout depends on the input, and a wrong one is redone, slowly, on every call.
            packed = onednn._reorder_convolution_weight(self.weight, *geometry, x.shape)
            layout = onednn._get_mkldnn_serialized_md(packed).numpy().tobytes()
            self._for_input[key] = self._by_layout.setdefault(layout, packed)
        weight = self._for_input[key]
        return onednn._convolution_pointwise(x, weight, self.bias, *geometry, "none", [], "")

    def output_size(self, x: Tensor) -> list[int]:
        sides = zip(x.shape[2:], self.padding, self.weight.shape[2:], strict=True)
        return [(side + 2 * edge - kernel) // self.stride + 1 for side, edge, kernel in sides]

    def _winograd_pays(self, x: Tensor) -> bool:
        pixels = len(x) * math.prod(self.output_size(x))
        return suits_winograd(self.weight) and pixels >= WINOGRAD_PIXELS

    def _patch(self, height: int, width: int) -> int:
        return 6

    def _spectral(self, patch: int) -> "FixedConvolution":
        """Winograd's matrix products, as one grouped convolution. Any taps in time stay taps."""
        if patch not in self._by_patch:
            (outputs, inputs), side = self.weight.shape[:2], self.weight.shape[-1]
            of_kernel, of_bias = map(torch.from_numpy, _transforms(side, patch)[2:])
            kernels = self.weight.reshape(-1, side**2).T
            # NumPy asks for huge pages, without which mapping these takes longer than filling them.
            weight = torch.from_numpy(np.empty((patch**2, kernels.shape[1]), np.float32))
            torch.mm(of_kernel, kernels, out=weight)
            self._by_patch[patch] = FixedConvolution(
                weight.view(patch**2 * outputs, inputs, -1, 1),
                None if self.bias is None else (of_bias * self.bias).flatten(),
                padding=[sum(self.padding[:-2]), 0],
                groups=patch**2,
            )
        return self._by_patch[patch]

    def _winograd(self, x: Tensor, relu: bool) -> Tensor:
        return self._in_tiles(x.movedim(1, -1), relu, len(x), *self.output_size(x)).movedim(-1, 1)

    def _strips(self, images: int, rows: int, columns: int) -> Iterable[tuple[slice, slice]]:
        """Of nearly equal size, since a small last one would read all the weights for little."""
        if rows * columns <= TILES_AT_ONCE:
            count = round(images * rows * columns / TILES_AT_ONCE)
            return [(some, slice(0, rows)) for some in even_runs(images, count)]
        count = round(rows * columns / TILES_AT_ONCE)
        return product(runs(images, 1), even_runs(rows, count))

    def _in_tiles(self, x: Tensor, relu: bool, images: int, height: int, width: int) -> Tensor:
        """From `(N, H, W, C)` to an output with those sizes."""
        overlap = self.weight.shape[-1] - 1
        tile = self._patch(height, width) - overlap
        rows, columns = math.ceil(height / tile), math.ceil(width / tile)
        padded = _padded(x, relu, self.padding[-1], rows * tile + overlap, columns * tile + overlap)
        output = np.empty((images, rows, tile, columns, tile, len(self.weight)), np.float32)
        for some, strip in self._strips(images, rows, columns):
            pixels = padded[some, strip.start * tile : strip.stop * tile + overlap]
            self._fill_tiles(pixels, output[some, strip].swapaxes(2, 3))
        frames = output.reshape(images, rows * tile, columns * tile, -1)
        return torch.from_numpy(frames[:, :height, :width])

    def _fill_tiles(self, pixels: NDArray, tiles: NDArray) -> None:
        """From `(N, H, W, C)` to `(N, rows, columns, tile, tile, C)`, an axis at a time.

        NumPy multiplies overlapping and scattered views where they lie; torch would copy them.
        """
        side, tile = self.weight.shape[-1], tiles.shape[3]
        patch = tile + side - 1
        of_input, of_output = _transforms(side, patch)[:2]
        along_rows = of_input @ _patches(pixels, 2, tile, patch)
        spectra = of_input @ _patches(along_rows.reshape(*along_rows.shape[:3], -1), 1, tile, patch)
        grid = (-1, 1) if self.weight.ndim == 4 else (len(pixels), -1)
        cells = torch.from_numpy(spectra).view(1, *grid, patch**2 * pixels.shape[-1])
        products = self._spectral(patch)(cells.permute(0, 3, 1, 2)).permute(0, 2, 3, 1).numpy()
        along_columns = of_output @ products.reshape(*tiles.shape[:3], patch, -1)
        np.matmul(of_output, along_columns.reshape(*tiles.shape[:4], patch, -1), out=tiles)


class LargeTileConvolution(FixedConvolution):
    """Quicker, with a few times the rounding error: for features that are then averaged."""

    def _patch(self, height: int, width: int) -> int:
        def cost(patch: int) -> float:
            tile = patch - self.weight.shape[-1] + 1
            tiles = math.ceil(height / tile) * math.ceil(width / tile)
            return tiles * patch**2 * (ODD_PATCH_COST if patch == 7 else 1)

        return min(POINTS if len(self.weight) <= LARGE_PATCH_CHANNELS else (6, 7), key=cost)


class ClipConvolution(LargeTileConvolution):
    """The same for `F.conv3d` with a cubic kernel. Winograd's transforms run once on each frame."""

    def _winograd_pays(self, x: Tensor) -> bool:
        wide = min(self.weight.shape[:2]) >= CLIP_WINOGRAD_CHANNELS
        large = math.prod(self.output_size(x)) >= CLIP_WINOGRAD_PIXELS
        return wide and large and len(x) == 1 and self.weight.shape[-1] in (3, 4)

    def _winograd(self, x: Tensor, relu: bool) -> Tensor:
        return self._in_tiles(x[0].movedim(0, -1), relu, *self.output_size(x))[None].movedim(-1, 1)

    def _strips(self, images: int, rows: int, columns: int) -> Iterable[tuple[slice, slice]]:
        at_once = math.ceil(TILES_AT_ONCE / (images * columns))
        return [(slice(None), strip) for strip in runs(rows, at_once)]


def _padded(x: Tensor, relu: bool, edge: int, height: int, width: int) -> NDArray:
    """`(N, H, W, C)` or its ReLU among zeros, in one pass where `F.pad` alone takes two."""
    padded = np.empty((len(x), height, width, x.shape[3]), np.float32)
    bottom, right = edge + x.shape[1], edge + x.shape[2]
    padded[:, :edge] = padded[:, bottom:] = padded[:, :, :edge] = padded[:, :, right:] = 0
    inside = torch.from_numpy(padded[:, edge:bottom, edge:right])
    torch.clamp_min(x.detach(), 0 if relu else -math.inf, out=inside)
    return padded


def _patches(values: NDArray, axis: int, tile: int, patch: int) -> NDArray:
    """A view with a patch for each tile along the axis. A patch's own axis is the last but one."""
    shape, strides = list(values.shape), list(values.strides)
    shape.insert(-1, patch)
    strides.insert(-1, strides[axis])
    shape[axis] = (shape[axis] - patch) // tile + 1
    strides[axis] *= tile
    return np.lib.stride_tricks.as_strided(values, shape, strides)
