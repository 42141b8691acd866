"""SSIM, from four filtered maps where the textbook uses five.

With s = x + y and d = x - y, both of SSIM's ratios have the form (a - b + 2C) / (a + b + 2C),
where a and b are the squared local means of s and d, or their local variances.

The work is done on volumes `(depth, H, W)`. In the usual SSIM each channel is one, of depth 1.
"""

import math
from collections.abc import Callable

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from benchmark.cpu.threads import even_runs, in_parallel
from benchmark.devices import constant, full_precision, has_float64, to_device
from benchmark.metrics.fused import fused_kernels

# Without the first, the term for luminance is left out.
Constants = tuple[float | None, float]
Chunk = tuple[slice, slice, slice]

_bell = np.exp(-(np.arange(-5, 6) ** 2) / (2 * 1.5**2))
WINDOWS = {"gaussian": _bell / _bell.sum(), "box": np.full(7, 1 / 7)}
SCALE_EXPONENTS = 0.0448, 0.2856, 0.3001, 0.2363, 0.1333
CPU_CHUNK_PIXELS, DEVICE_CHUNK_PIXELS = 2**19, 2**24
# A chunk's calls take as long as so many pixels, and waking another thread as long as these.
CALL_PIXELS, THREAD_PIXELS = 2**15, 2**16
# Float32's error in SSIM is up to 4e-7 times the cancellation. Past this, float64 is used.
FLOAT32_CANCELLATION = 10


def ssim(
    prediction: Tensor,
    target: Tensor,
    window: str = "gaussian",
    data_range: float = 1.0,
    padding: str | None = None,
) -> Tensor:
    """SSIM of `(N, C, H, W)` pairs over the windows that lie inside the frame, or its `padding`.

    The box window has sample variances, as in scikit-image's default.
    """
    taps = WINDOWS[window]
    x, y = (each.flatten(0, 1)[:, None] for each in (prediction, target))
    if padding:
        x, y = (F.pad(each, [len(taps) // 2] * 4, padding) for each in (x, y))
    constants = ssim_constants(data_range, 49 / 48 if window == "box" else 1)
    return _means(x, y, taps, constants).view(len(prediction), -1).mean(-1)


def ms_ssim(prediction: Tensor, target: Tensor) -> Tensor:
    """Contrast and structure at four scales and SSIM at a fifth, multiplied for each channel."""
    x, y = (each.flatten(0, 1)[:, None] for each in (prediction, target))
    taps, constants, terms = WINDOWS["gaussian"], ssim_constants(), []
    for exponent in SCALE_EXPONENTS[:-1]:
        terms.append(_means(x, y, taps, (None, constants[1])).relu() ** exponent)
        x, y = (F.avg_pool2d(v, 2, padding=[side % 2 for side in v.shape[2:]]) for v in (x, y))
    terms.append(_means(x, y, taps, constants).relu() ** SCALE_EXPONENTS[-1])
    return torch.stack(terms).prod(0).view(len(prediction), -1).mean(-1)


def volume_ssim(prediction: Tensor, target: Tensor) -> Tensor:
    """SSIM with a Gaussian window that spans the channels too, and every edge replicated."""
    taps = WINDOWS["gaussian"]
    x, y = (F.pad(each, [len(taps) // 2] * 4, "replicate") for each in (prediction, target))
    return _means(x, y, taps, ssim_constants())


def ssim_constants(data_range: float = 1.0, variance_scale: float = 1.0) -> Constants:
    return 2 * (0.01 * data_range) ** 2, 2 * (0.03 * data_range) ** 2 / variance_scale


def _means(x: Tensor, y: Tensor, taps: NDArray, constants: Constants) -> Tensor:
    """Each volume's mean SSIM over the windows that lie inside its height and width."""
    depth, height, width = x.shape[1:]
    if depth == 1 and (kernels := fused_kernels(x)):
        return kernels.mean_ssim(x[:, 0], y[:, 0], constant(tuple(taps), x.device), *constants)
    overlap = len(taps) - 1
    chunks = _chunks(x, overlap)
    summing = sums_with_opencv if x.is_cpu else sums_with_torch
    sums, cancellations = summing(x, y, chunks, taps, constants)
    owners = np.concatenate([np.arange(chunk[0].start, chunk[0].stop) for chunk in chunks])
    windows = depth * (height - overlap) * (width - overlap)
    means = np.bincount(owners, sums) / windows
    if (cancellations > FLOAT32_CANCELLATION).any() and x.dtype != torch.float64:
        inexact = np.unique(owners[cancellations > FLOAT32_CANCELLATION])
        x, y = (each[inexact] if has_float64(each) else each[inexact].cpu() for each in (x, y))
        means[inexact] = _means(x.double(), y.double(), taps, constants).numpy()
    return torch.from_numpy(means)


def _chunks(x: Tensor, overlap: int) -> list[Chunk]:
    """Several small volumes or a strip of large ones, in an equal share for each thread."""
    volumes, depth, height, width = x.shape
    pixels = CPU_CHUNK_PIXELS if x.is_cpu else DEVICE_CHUNK_PIXELS
    threads = min(torch.get_num_threads(), math.ceil(x.numel() / THREAD_PIXELS)) if x.is_cpu else 1
    count = threads * math.ceil(x.numel() / (pixels * threads))
    # A strip repeats the rows of its overlap, so it must be several times as high.
    most = max(1, (height - overlap) // (4 * overlap))

    def time(cut: tuple[int, int]) -> int:
        groups, strips = cut
        rows = math.ceil((height - overlap) / strips) + overlap
        size = math.ceil(volumes / groups) * depth * rows * width
        return math.ceil(groups * strips / threads) * (size + CALL_PIXELS)

    fewest = min(most, math.ceil(count / volumes))
    cuts = range(fewest, min(most, fewest + threads - 1) + 1)
    groups, strips = min(((min(volumes, math.ceil(count / n)), n) for n in cuts), key=time)
    return [
        (some, slice(None), slice(rows.start, rows.stop + overlap))
        for some in even_runs(volumes, groups)
        for rows in even_runs(height - overlap, strips)
    ]


def _across_depth(depth: int, taps: NDArray) -> NDArray:
    """The matrix that filters along an axis whose ends are replicated."""
    sources = np.arange(depth)[:, None] + np.arange(len(taps)) - len(taps) // 2
    return taps @ np.eye(depth)[sources.clip(0, depth - 1)]


def _sample(maps: Tensor) -> Tensor:
    """It takes in the middle column, which lies clear of the edges however narrow they are."""
    return maps[..., ::7, maps.shape[-1] // 2 % 7 :: 7]


def _similarity(
    s: Tensor, d: Tensor, blur: Callable[[Tensor, float], Tensor], constants: Constants
) -> tuple[Tensor, Tensor]:
    """A quarter of the SSIM map, and each volume's cancellation. `blur` also adds a constant.

    Reading the maps is what takes the time, so each pass does as much as one operator can.
    """
    # Centred first, or float32 loses the variance of a flat, bright frame.
    centre = _sample(s).mean((1, 2, 3), keepdim=True)
    s_mean = blur(s.sub_(centre), 0)
    total = blur(s.mul_(s), constants[1]).addcmul_(s_mean, s_mean, value=-1)
    d_mean = blur(d, 0)
    d_variance = blur(d.mul_(d), 0).addcmul_(d_mean, d_mean, value=-1)
    total += d_variance
    # Where the difference is large but flat, its variance is what is left of two large terms.
    cancellation = (_sample(d_mean).square() / _sample(total)).mean((1, 2, 3))

    # (a - b + 2C) / (a + b + 2C) is twice 1/2 - b / (a + b + 2C), and twice (a + 2C) / ... - 1/2.
    structure = torch.addcdiv(s.new_full((), 0.5), d_variance, total, value=-1, out=total)
    if constants[0] is None:
        return structure.mul_(0.5), cancellation
    s_mean += centre
    bright = torch.addcmul(s.new_full((), constants[0]), s_mean, s_mean, out=s_mean)
    total = torch.addcmul(bright, d_mean, d_mean, out=d_mean)
    luminance = torch.addcdiv(s.new_full((), -0.5), bright, total, out=total)
    return structure.mul_(luminance), cancellation


def sums_with_opencv(
    x: Tensor, y: Tensor, chunks: list[Chunk], taps: NDArray, constants: Constants
) -> NDArray:
    """The sum of SSIM, and the cancellation, for each volume of each chunk."""
    edge, depth = len(taps) // 2, x.shape[1]

    def blur(volumes: Tensor, plus: float) -> Tensor:
        # As one wide image: the windows that straddle two planes are cut off with the edges.
        planes = volumes.numpy().transpose(2, 0, 1, 3)
        blurred = cv2.sepFilter2D(planes.reshape(len(planes), -1), -1, taps, taps, delta=plus)
        inside = blurred.reshape(planes.shape)[edge:-edge]
        if depth > 1:
            inside = _across_depth(depth, taps).astype(inside.dtype) @ inside
        return torch.from_numpy(inside.transpose(1, 2, 0, 3))

    def sums(chunk: Chunk) -> NDArray:
        a, b = x[chunk], y[chunk]
        # Side by side, since OpenCV is slow on short rows.
        s, d = a.new_empty(2, a.shape[2], *a.shape[:2], a.shape[3]).permute(0, 2, 3, 1, 4)
        pair = torch.add(a, b, out=s), torch.sub(a, b, out=d)
        similarity, cancellation = _similarity(*pair, blur, constants)
        rows = np.einsum("vdrc->vdr", similarity.numpy()[..., edge:-edge])
        return np.stack([4 * rows.sum((1, 2), np.float64), cancellation])

    return np.concatenate(in_parallel(sums, chunks), 1)


def sums_with_torch(
    x: Tensor, y: Tensor, chunks: list[Chunk], taps: NDArray, constants: Constants
) -> NDArray:
    """The same on any device, which is waited for only at the end."""
    kernel, mixing = (
        to_device(torch.from_numpy(each).to(x.dtype), x.device)
        for each in (taps, _across_depth(x.shape[1], taps))
    )

    def blur(volumes: Tensor, plus: float) -> Tensor:
        planes = volumes.flatten(0, 1)
        kernels = kernel.expand(len(planes), 1, 1, -1)
        rows = F.conv2d(planes, kernels, groups=len(planes))
        bias = kernel.new_full((len(planes),), plus) if plus else None
        blurred = F.conv2d(rows, kernels.mT, bias, groups=len(planes))
        blurred = blurred.unflatten(0, volumes.shape[:2])
        return (mixing @ blurred.flatten(2)).view_as(blurred) if len(mixing) > 1 else blurred

    def sums(chunk: Chunk) -> Tensor:
        similarity, cancellation = _similarity(
            x[chunk] + y[chunk], x[chunk] - y[chunk], blur, constants
        )
        return torch.stack([4 * similarity.sum((1, 2, 3)), cancellation])

    with full_precision(x.device):
        return torch.cat([sums(chunk) for chunk in chunks], 1).cpu().numpy()
