"""What the trained prediction baselines have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar

import torch
from torch import Tensor, nn

from benchmark.declarations import Declaration


class Predictor(nn.Module, ABC):
    """A network that its configuration alone can rebuild. It maps `(context, steps)` to frames."""

    architecture: ClassVar[str]
    config_type: ClassVar[type[Declaration]]
    config: Declaration

    def __init__(self, config: Declaration) -> None:
        super().__init__()
        self.config = config

    @abstractmethod
    def accepts(self, channels: int, height: int, width: int) -> bool:
        """Whether frames of this shape fit."""

    @property
    @abstractmethod
    def frames_read(self) -> int:
        """How many of the latest context frames it needs."""

    def misfit(self, context: int, channels: int, height: int, width: int) -> str | None:
        """Why it cannot take such clips, if it cannot."""
        if not self.accepts(channels, height, width):
            return f"it cannot take {width}x{height} frames of {channels} channel(s)"
        if self.frames_read > context:
            return f"it reads {self.frames_read} frames, and the protocol gives {context}"
        return None


def in_blocks(
    predict: Callable[[Tensor], Tensor], context: Tensor, past: int, steps: int
) -> Tensor:
    """Reach any horizon with a model of fixed horizon, by feeding its output back."""
    sequence = context[:, -past:]
    while sequence.shape[1] < past + steps:
        sequence = torch.cat([sequence, predict(sequence[:, -past:])], 1)
    return sequence[:, past : past + steps]
