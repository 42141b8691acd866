"""Runs the measures that `benchmark.metrics.conventions` declares."""

from collections.abc import Callable, Iterable

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from benchmark.devices import constant
from benchmark.files.colour import LUMA
from benchmark.files.images import to_frame, to_image
from benchmark.metrics import dists_distance, lpips_distance, pixel, ssim_maps
from benchmark.metrics.conventions import Measure
from benchmark.metrics.feature_distance import FeatureDistance
from benchmark.metrics.normalisation import VPTR_MEAN_AND_STD

FINE_LEVEL = 1 / 65535


def _with_pillow(frames: Tensor, change: Callable[[Image.Image], Image.Image]) -> Tensor:
    levels = (frames * 255).round_().byte().cpu().numpy()
    changed = np.stack([to_frame(change(to_image(frame))) for frame in levels])
    return torch.from_numpy(changed).to(frames.device) / 255


def _luma(frames: Tensor) -> Tensor:
    if frames.shape[1] == 1:
        return frames
    return (frames * constant(tuple(LUMA), frames.device).view(3, 1, 1)).sum(1, keepdim=True)


def _vptr_normalise(frames: Tensor, data_set: str) -> Tensor:
    constants = VPTR_MEAN_AND_STD.get(data_set, ((0.0,), (1.0,)))
    mean, std = (constant(each, frames.device).view(-1, 1, 1) for each in constants)
    return (frames - mean) / std


# Each takes frames `(N, C, H, W)` and the name of the protocol's data set.
STEPS: dict[str, Callable[[Tensor, str], Tensor]] = {
    "clamp": lambda frames, _: frames.clamp(0, 1),
    "round": lambda frames, _: (frames * 255).round_().div_(255),
    "truncate": lambda frames, _: (frames * 255).floor_().div_(255),
    "centre": lambda frames, _: (2 * frames).sub_(1),
    "binarise_digits": lambda frames, data_set: frames.round() if data_set == "mmnist" else frames,
    "grey": lambda frames, _: _with_pillow(frames, lambda image: image.convert("L")),
    "resize_128": lambda frames, _: _with_pillow(
        frames, lambda image: image.resize((128, 128), Image.Resampling.BILINEAR)
    ),
    "vptr_normalise": _vptr_normalise,
}
# Against truth that is finer than 8 bits, no step cuts either side down to 8 bits.
FINE_STEPS = STEPS | {
    "round": lambda frames, _: frames,
    "truncate": lambda frames, _: frames,
    "grey": lambda frames, _: _luma(frames),
    "resize_128": lambda frames, _: F.interpolate(frames, 128, mode="bilinear", antialias=True),
}
FUNCTIONS: dict[str, Callable[..., Tensor]] = {
    function.__name__: function
    for function in (
        pixel.absolute_error,
        pixel.channel_psnr,
        pixel.interpolation_error,
        pixel.mean_absolute_error,
        pixel.squared_error,
        pixel.wrapping_psnr,
        ssim_maps.ms_ssim,
        ssim_maps.ssim,
        ssim_maps.volume_ssim,
    )
}
OF_SQUARED_ERROR: dict[str, Callable[..., Tensor]] = {
    function.__name__: function
    for function in (pixel.mean_squared_error, pixel.plain_psnr, pixel.psnr)
}
OVER_CLIP: dict[str, Callable[[NDArray], NDArray]] = {
    "sum": lambda values: values.sum(-1, keepdims=True),
    "decibels_of_mean": lambda values: pixel.decibels(
        torch.from_numpy(values.mean(-1, keepdims=True))
    ).numpy(),
}


def warm_up(measure: Measure, device: torch.device) -> None:
    """Load what a measure needs, so that a missing network is found before the long run."""
    _network(measure, device)


def _network(measure: Measure, device: torch.device) -> FeatureDistance | None:
    if measure.function == "lpips":
        return lpips_distance.network(measure.options["net"], device)
    return dists_distance.network(device) if measure.function == "dists" else None


class FrameComparison:
    """Predictions of the same `(N, C, H, W)` truth. Measures share what work they can."""

    def __init__(
        self,
        predictions: list[Tensor],
        target: Tensor,
        data_set: str,
        levels: list[bool] | None = None,
    ) -> None:
        """`levels` says whether the truth, and then each prediction, was stored as 8-bit levels.

        Without it, the truth is taken to be 8-bit.
        """
        self._data_set = data_set
        self._is_fine = levels is not None and not levels[0]
        self._levels = levels or [False] * (len(predictions) + 1)
        self._prepared: dict[tuple[str, ...], list[Tensor]] = {(): [target, *predictions]}
        self._computed: dict[str, Tensor] = {}

    def _after(self, steps: tuple[str, ...]) -> list[Tensor]:
        if steps not in self._prepared:
            step = (FINE_STEPS if self._is_fine else STEPS)[steps[-1]]
            # These leave levels as they are, so a copy would only cost time and memory.
            idle = {"clamp", "round"}.issuperset(steps)
            self._prepared[steps] = [
                each if idle and is_levels else step(each, self._data_set)
                for each, is_levels in zip(self._after(steps[:-1]), self._levels, strict=True)
            ]
        return self._prepared[steps]

    def start(self, measures: Iterable[Measure]) -> None:
        """Queue their work on the device, without waiting for it."""
        for each in measures:
            self._values(each)

    def measure(self, measure: Measure) -> NDArray[np.float64]:
        """Values `(predictions, N)`."""
        return self._values(measure).cpu().double().numpy()

    def _values(self, measure: Measure) -> Tensor:
        key = repr((measure.function, measure.steps, measure.options))
        if key not in self._computed:
            self._computed[key] = self._compute(measure)
        return self._computed[key]

    def _compute(self, measure: Measure) -> Tensor:
        target, *predictions = self._after(measure.steps)
        if network := _network(measure, target.device):
            return network(predictions, target)
        if self._is_fine and measure.function in ("psnr", "wrapping_psnr"):
            # The floor of the one and the overflow of the other belong to 8 bits.
            squared = self._values(Measure("squared_error", measure.steps))
            return pixel.plain_psnr(squared.clamp_min(FINE_LEVEL**2), target[0].numel())
        if measure.function in OF_SQUARED_ERROR:
            squared = self._values(Measure("squared_error", measure.steps))
            return OF_SQUARED_ERROR[measure.function](squared, target[0].numel(), **measure.options)
        function = FUNCTIONS[measure.function]
        return torch.stack([function(each, target, **measure.options) for each in predictions])
