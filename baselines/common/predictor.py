"""What the trained prediction baselines have in common."""

from abc import abstractmethod
from collections.abc import Callable

import torch
from torch import Tensor, nn

from baselines.common.network import Network


class Predictor(Network):
    """A network that maps `(context, steps)` to frames."""

    @property
    def takes_physical(self) -> bool:
        """Whether its output is free to leave [0, 1]."""
        return False

    @abstractmethod
    def accepts(self, channels: int, height: int, width: int) -> bool:
        """Whether frames of this shape fit."""

    @property
    @abstractmethod
    def frames_read(self) -> int:
        """How many of the latest context frames it needs."""

    def misfit(self, context: int, channels: int, height: int, width: int) -> str | None:
        if not self.accepts(channels, height, width):
            return f"it cannot take {width}x{height} frames of {channels} channel(s)"
        if self.frames_read > context:
            return f"it reads {self.frames_read} frames, and the protocol gives {context}"
        return None


class OnGrey(nn.Module):
    """A network for colour, which is given grey as three equal channels."""

    def __init__(self, network: Predictor) -> None:
        super().__init__()
        self.network = network

    def forward(self, context: Tensor, steps: int) -> Tensor:
        frames: Tensor = self.network(context.expand(-1, -1, 3, -1, -1), steps)
        return frames.mean(2, keepdim=True)


def in_blocks(
    predict: Callable[[Tensor], Tensor], context: Tensor, past: int, steps: int
) -> Tensor:
    """Reach any horizon with a model of fixed horizon, by feeding its output back."""
    sequence = context[:, -past:]
    while sequence.shape[1] < past + steps:
        sequence = torch.cat([sequence, predict(sequence[:, -past:])], 1)
    return sequence[:, past : past + steps]
