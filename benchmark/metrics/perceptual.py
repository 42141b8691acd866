"""LPIPS v0.1, with one pass over the truth for any number of predictions."""

from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor

from benchmark.cpu_convolution import FixedConvolution
from benchmark.devices import full_precision
from benchmark.metrics.backbones import BACKBONES, Stage, load_calibration

SHIFT, SCALE = (-0.030, -0.088, -0.188), (0.458, 0.448, 0.450)
# Deep stages need many frames at once to make up for reading their weights. Early stages take the
# same frames a few at a time, so that their large activations stay near the cache.
GROUP_PIXELS, CPU_STAGE_VALUES = 2**18, 2**20


class Lpips:
    def __init__(self, net: str, device: torch.device) -> None:
        backbone = BACKBONES[net]
        weights = backbone.load()
        self.stages, self.device = backbone.stages, device
        self.layers = {
            index: FixedConvolution(
                weights[f"features.{index}.weight"].to(device, memory_format=torch.channels_last),
                weights[f"features.{index}.bias"].to(device),
                stage.stride,
                stage.padding,
            )
            for stage in self.stages
            for index in stage.layers
        }
        self.calibration = [each.to(device) for each in load_calibration(net)]
        self.shift, self.scale = (
            torch.tensor(each, device=device).view(3, 1, 1) for each in (SHIFT, SCALE)
        )

    @torch.no_grad()
    def __call__(self, predictions: list[Tensor], target: Tensor) -> Tensor:
        """Distances `(predictions, N)` between `(N, C, H, W)` frames on [-1, 1]."""
        pixels = GROUP_PIXELS if target.is_cpu else 16 * GROUP_PIXELS
        together = max(1, pixels // target[0, 0].numel())
        groups = zip(*(each.split(together) for each in (target, *predictions)), strict=True)
        with full_precision(self.device):
            return torch.cat([self._distances(group) for group in groups], 1)

    def _distances(self, frames: tuple[Tensor, ...]) -> Tensor:
        inputs = [(each - self.shift) / self.scale for each in frames]
        total = frames[0].new_zeros(len(frames) - 1, len(frames[0]))
        pools = [stage.pool for stage in self.stages[1:]] + [0]
        for stage, pool, calibration in zip(self.stages, pools, self.calibration, strict=True):
            values = inputs[0][0, 0].numel() // stage.stride**2 * len(calibration)
            together = max(1, CPU_STAGE_VALUES // values) if total.is_cpu else len(frames[0])
            onward: list[list[Tensor]] = [[] for _ in inputs]
            for start in range(0, len(frames[0]), together):
                part = slice(start, start + together)
                for index, each in enumerate(inputs):
                    features = self._features(stage, each[part])
                    onward[index].append(F.max_pool2d(features, pool, 2) if pool else features)
                    unit = _unit_length(features)
                    if index == 0:
                        truth = unit
                    else:
                        difference = unit.sub_(truth).square_().flatten(1, 2).mean(1)
                        total[index - 1, part] += difference @ calibration
            inputs = [torch.cat(parts) for parts in onward]
        return total

    def _features(self, stage: Stage, x: Tensor) -> Tensor:
        x = x.contiguous(memory_format=torch.channels_last)
        for index in stage.layers:
            x = self.layers[index](x).relu_()
        return x


def _unit_length(features: Tensor) -> Tensor:
    cells = features.permute(0, 2, 3, 1)
    return cells * (torch.linalg.vector_norm(cells, dim=-1, keepdim=True) + 1e-10).reciprocal_()


@cache
def network(net: str, device: torch.device) -> Lpips:
    return Lpips(net, device)
