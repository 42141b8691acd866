"""The functions of `benchmark.metrics`, which check what users give them."""

import math
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from benchmark.devices import to_device
from benchmark.errors import Refusal, look_up
from benchmark.metrics import (
    dists_distance,
    fvd_features,
    lpips_distance,
    pixel,
    set_distances,
    ssim_maps,
)
from benchmark.metrics.fvd_conventions import check_clips, check_frames
from benchmark.metrics.lpips_networks import BACKBONES
from benchmark.metrics.ranges import (
    OVERSHOOT_MARGIN,
    RangeWatch,
    on_device,
    to_unit,
)
from benchmark.metrics.scores import METRICS

# Multiples of the golden ratio spread evenly, whatever the frames' shape.
SAMPLED_PLACES = np.arange(1024) * (5**0.5 - 1) / 2 % 1


def psnr(prediction: Tensor, target: Tensor) -> Tensor:
    """Decibels over all channels. An exact frame scores as if one value were off by one level."""
    return _from_squared_error("psnr", pixel.psnr, prediction, target)


def mse(prediction: Tensor, target: Tensor) -> Tensor:
    """The mean squared error on [0, 1]."""
    return _from_squared_error("mse", pixel.mean_squared_error, prediction, target)


def ssim(prediction: Tensor, target: Tensor) -> Tensor:
    """SSIM with an 11x11 Gaussian window and population variances, averaged over channels."""
    return _per_frame("ssim", ssim_maps.ssim, prediction, target)


def ms_ssim(prediction: Tensor, target: Tensor) -> Tensor:
    """SSIM at five scales, averaged over channels. Both sides must be over 160 pixels."""
    return _per_frame("ms_ssim", ssim_maps.ms_ssim, prediction, target)


def lpips(prediction: Tensor, target: Tensor, net: str = "vgg") -> Tensor:
    """LPIPS v0.1 with `"vgg"` or `"alex"`. Grey counts as three equal channels."""
    look_up("LPIPS network", net, BACKBONES)

    def distance(x: Tensor, y: Tensor) -> Tensor:
        return lpips_distance.network(net, x.device)([2 * x - 1], 2 * y - 1)[0]

    return _per_frame(f"lpips_{net}", distance, prediction, target)


def dists(prediction: Tensor, target: Tensor) -> Tensor:
    """DISTS at the frames' own size. Grey counts as three equal channels."""

    def distance(x: Tensor, y: Tensor) -> Tensor:
        return dists_distance.network(x.device)([2 * x - 1], 2 * y - 1)[0]

    return _per_frame("dists", distance, prediction, target)


def fvd(predictions: Tensor, targets: Tensor, convention: str = "standard") -> float:
    """The Fréchet video distance between two sets of `(N, T, C, H, W)` clips.

    Predictions may be `(N, K, T, C, H, W)`, whose K samples are pooled. A value compares only with
    others of the same counts of clips and frames.
    """
    return set_distances.distance(*_features("fvd", predictions, targets, convention), convention)


def kvd(predictions: Tensor, targets: Tensor, convention: str = "standard") -> float:
    """The unbiased kernel distance on FVD's features, which does not drift with the count of clips.

    Where the two sets are of equal length, no clip is compared with the prediction at its index.
    """
    return set_distances.kernel_distance(*_features("kvd", predictions, targets, convention))


@torch.no_grad()
def _features(
    key: str, predictions: Tensor, targets: Tensor, convention: str
) -> tuple[NDArray, NDArray]:
    x, y = _as_tensor(predictions), _as_tensor(targets)
    fits = y.ndim == 5 and x.ndim in (5, 6) and x.shape[-4:] == y.shape[1:]
    if not fits or y.shape[2] not in (1, 3) or 0 in x.shape or (x.ndim == 6 and len(x) != len(y)):
        raise Refusal(
            f"the predictions are {tuple(x.shape)} and the targets {tuple(y.shape)}, but both must "
            "be (N, T, C, H, W) with the same T, H and W and 1 or 3 channels, or the predictions "
            "(N, K, T, C, H, W) with the targets' N"
        )
    check_frames(y.shape[1], convention, key)
    check_clips(min(len(x), len(y)), key)
    sets = {"the predictions": x.flatten(0, -5), "the targets": y}
    for subject, clips in sets.items():
        watch = RangeWatch(subject, clips.numel())
        for clip in clips if clips.dtype != torch.uint8 else ():
            watch.add(to_unit(clip, subject))

    def features(clips: Tensor) -> Tensor:
        clips = clips if clips.dtype == torch.uint8 else to_unit(clips, "clips")
        return fvd_features.features(to_device(clips, x.device), convention)

    # A few at a time, so that no whole set is converted or moved.
    few = 16 * torch.get_num_threads()
    found = [torch.cat([*map(features, each.split(few))]) for each in sets.values()]
    ours, true = (each.cpu().numpy() for each in found)
    return ours.reshape(*x.shape[:-4], -1), true


def _from_squared_error(
    key: str, formula: Callable[[Any, int], Any], prediction: Tensor, target: Tensor
) -> Tensor:
    prediction, target = checked_pair(prediction, target, [key])
    shape = prediction.shape
    count = shape[-3] * shape[-2] * shape[-1]
    if not (prediction.is_cpu and target.is_cpu):
        return _per_frame(
            key, lambda x, y: formula(pixel.squared_error(x, y), count), prediction, target
        )
    # In NumPy, since on a few small frames each call into torch costs more than the sums.
    levels = prediction.dtype == target.dtype == torch.uint8
    if not (levels or prediction.dtype == target.dtype == torch.float32):
        prediction, target = to_unit(prediction, "frames"), to_unit(target, "frames")
    x, y = pixel.as_rows(prediction, count), pixel.as_rows(target, count)
    squared = pixel.squared_error_of_rows(x, y)
    if not levels and (_strays(x) or _strays(y) or not math.isfinite(np.add.reduce(squared))):
        _check_ranges(prediction, target)
    return torch.from_numpy(np.asarray(formula(squared, count), np.float32).reshape(shape[:-3]))


@torch.no_grad()
def _per_frame(
    key: str, metric: Callable[[Tensor, Tensor], Tensor], prediction: Tensor, target: Tensor
) -> Tensor:
    prediction, target = checked_pair(prediction, target, [key])
    shape = prediction.shape
    x, y = (on_device(each, prediction.device, "frames") for each in (prediction, target))
    x, y = (each.reshape(-1, *shape[-3:]) for each in (x, y))
    # Float32 before the move, because MPS has no float64.
    values = to_device(metric(x, y).float(), x.device).view(shape[:-3])
    if not prediction.dtype == target.dtype == torch.uint8 and _looks_wrong(values, x, y):
        _check_ranges(x, y)
    return values


def _check_ranges(prediction: Tensor, target: Tensor) -> None:
    for subject, frames in {"the prediction": prediction, "the target": target}.items():
        RangeWatch(subject, frames.numel()).add(frames.detach())


def checked_pair(prediction: Tensor, target: Tensor, keys: Iterable[str]) -> tuple[Tensor, Tensor]:
    """Both as tensors, once their shapes are known to suit those metrics."""
    prediction, target = _as_tensor(prediction), _as_tensor(target)
    shape = tuple(prediction.shape)
    if shape != target.shape or len(shape) < 3 or shape[-3] not in (1, 3) or 0 in shape:
        raise Refusal(
            f"the prediction is {shape} and the target {tuple(target.shape)}, "
            "but both must be the same (..., C, H, W), with 1 or 3 channels"
        )
    for key in keys:
        METRICS[key].check_size(*shape[-2:])
    return prediction, target


def _as_tensor(frames: Tensor) -> Tensor:
    """Where it is, whatever the default device."""
    return frames if isinstance(frames, Tensor) else torch.as_tensor(frames, device="cpu")


@lru_cache(16)
def _places(count: int) -> NDArray:
    return (SAMPLED_PLACES * count).astype(np.int64)


@lru_cache(16)
def _places_on(count: int, device: torch.device) -> Tensor:
    return torch.from_numpy(_places(count)).to(device)


def _strays(values: NDArray) -> bool:
    """Whether any of a sample lies far outside [0, 1]."""
    return _is_astray(*cv2.minMaxLoc(values.take(_places(values.size)))[:2])


def _is_astray(low: float, high: float) -> bool:
    return low < -OVERSHOOT_MARGIN or high > 1 + OVERSHOOT_MARGIN


def _looks_wrong(values: Tensor, x: Tensor, y: Tensor) -> bool:
    """Reading every value again would double the time of PSNR.

    But NaN and infinity show in the result, and a wrong scale in a sample.
    """
    places = _places_on(x.numel(), x.device)
    ends = torch.cat([x.flatten()[places], y.flatten()[places]]).aminmax()
    low, high, total = torch.stack([*ends, values.sum()]).tolist()
    return _is_astray(low, high) or not math.isfinite(total)
