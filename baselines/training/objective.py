"""What a stage of training minimises."""

from collections.abc import Callable, Iterator

import torch.nn.functional as F
from torch import Tensor, nn

from baselines.predictor import Predictor
from baselines.training.recipe import Stage
from benchmark.errors import look_up
from benchmark.protocols import Protocol

# Weighted losses by name. Their sum is minimised.
Terms = dict[str, Tensor]


def gradient_difference(prediction: Tensor, target: Tensor, alpha: float = 1) -> Tensor:
    vertical, horizontal = (
        (prediction.diff(dim=axis).abs() - target.diff(dim=axis).abs()).abs().pow(alpha).mean()
        for axis in (-2, -1)
    )
    return vertical + horizontal


def cross_entropy(prediction: Tensor, target: Tensor) -> Tensor:
    """Has the same optimum as L2, but keeps its gradient where a sigmoid output saturates."""
    margin = 1e-6
    return -(
        target * (prediction + margin).log() + (1 - target) * (1 + margin - prediction).log()
    ).mean()


def log_l2(prediction: Tensor, target: Tensor) -> Tensor:
    """PSNR as a loss: it counts a nearly still frame as much as a busy one."""
    return ((prediction - target).square().mean((-3, -2, -1)) + 1e-5).log().mean()


PIXEL_LOSSES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "l2": F.mse_loss,
    "log_l2": log_l2,
    "gdl": gradient_difference,
    "cross_entropy": cross_entropy,
}


class Objective(nn.Module):
    """Scores the model's own rollout over the protocol's horizon. Subclasses do otherwise."""

    own_losses: tuple[str, ...] = ()

    def __init__(self, model: Predictor, stage: Stage, protocol: Protocol) -> None:
        super().__init__()
        self.model, self.stage, self.protocol = model, stage, protocol
        # The length of a training clip.
        self.frames = model.frames_read + protocol.steps
        for name in stage.losses:
            look_up("loss", name, dict.fromkeys([*PIXEL_LOSSES, *self.own_losses]))

    def players(self) -> list[nn.Module]:
        """The modules that have an optimiser each, in the order of `updates`."""
        return [self.model]

    def updates(self, clips: Tensor, step: int) -> Iterator[Terms]:
        """Yield each player's losses. That player is updated before the next ones are computed."""
        context, future = clips.split([self.model.frames_read, self.protocol.steps], 1)
        yield self.pixel_losses(self.model(context, self.protocol.steps), future)

    def validation_error(self, clips: Tensor) -> Tensor:
        """The mean squared error by which checkpoints are picked."""
        context, future = clips.split([self.protocol.context, self.protocol.steps], 1)
        return F.mse_loss(self.model(context, self.protocol.steps).clamp(0, 1), future)

    def pixel_losses(self, prediction: Tensor, target: Tensor) -> Terms:
        return {
            name: weight * PIXEL_LOSSES[name](prediction, target)
            for name, weight in self.stage.losses.items()
            if name in PIXEL_LOSSES
        }
