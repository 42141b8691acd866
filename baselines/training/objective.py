"""What a stage of training minimises."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import torch.nn.functional as F
from torch import Tensor, nn

from baselines.common.network import Network
from baselines.common.predictor import Predictor
from baselines.training.recipe import Stage
from benchmark.errors import Refusal, look_up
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


def charbonnier(prediction: Tensor, target: Tensor) -> Tensor:
    return ((prediction - target).square() + 1e-6).sqrt().mean()


PIXEL_LOSSES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "l2": F.mse_loss,
    "log_l2": log_l2,
    "charbonnier": charbonnier,
    "gdl": gradient_difference,
    "cross_entropy": cross_entropy,
}


class BaseObjective(nn.Module, ABC):
    """What the loop asks of a stage, whatever the task."""

    losses: ClassVar[dict[str, Callable[[Tensor, Tensor], Tensor]]] = PIXEL_LOSSES
    # The losses that a subclass computes itself.
    own_losses: tuple[str, ...] = ()
    # The validation score by which checkpoints are picked.
    measure: ClassVar[str]
    higher_is_better = True

    def __init__(self, model: Network, stage: Stage, protocol: Protocol) -> None:
        super().__init__()
        self.model, self.stage, self.protocol = model, stage, protocol
        # The length of a training clip.
        self.frames = stage.frames or protocol.frames
        for name in stage.losses:
            look_up("loss", name, dict.fromkeys([*self.losses, *self.own_losses]))

    def prepare(self, batches: Any) -> None:
        """Work on the data that is done once, before the stage."""

    def players(self) -> list[nn.Module]:
        """The modules that have an optimiser each, in the order of `updates`."""
        return [self.model]

    @abstractmethod
    def updates(self, clips: Any, step: int) -> Iterator[Terms]:
        """Yield each player's losses. That player is updated before the next ones are computed."""

    @abstractmethod
    def validate(self, clips: Any) -> float:
        """The mean of the measure over a batch of validation clips."""

    def pixel_losses(self, prediction: Tensor, target: Tensor) -> Terms:
        if self.protocol.physical:  # A missing cell has no error.
            target = prediction.detach().where(target.isnan(), target)
        return {
            name: weight * self.losses[name](prediction, target)
            for name, weight in self.stage.losses.items()
            if name in self.losses
        }


class Objective(BaseObjective):
    """For prediction. It scores the model's own rollout; subclasses do otherwise."""

    model: Predictor
    measure, higher_is_better = "mse_sum", False

    def __init__(self, model: Predictor, stage: Stage, protocol: Protocol) -> None:
        super().__init__(model, stage, protocol)
        self.frames = stage.frames or model.frames_read + protocol.steps

    def updates(self, clips: Tensor, step: int) -> Iterator[Terms]:
        context, future = clips.tensor_split([self.model.frames_read], 1)
        if not future.shape[1]:
            raise Refusal(f"frames = {self.frames} leaves none to predict after the given ones")
        yield self.pixel_losses(self.model(context, future.shape[1]), future)

    def validate(self, clips: Tensor) -> float:
        return self.validation_error(clips).item() * math.prod(self.protocol.frame_shape)

    def validation_error(self, clips: Tensor) -> Tensor:
        context, future = clips.split([self.protocol.context, self.protocol.steps], 1)
        prediction = self.model(context, self.protocol.steps)
        if self.protocol.physical:
            return (prediction - future).square()[~future.isnan()].sum() / future.numel()
        return F.mse_loss(prediction.clamp(0, 1), future)
