"""The loop of a mask model that reads a video once, from its first frame to its last."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence

from torch import Tensor, nn

Step = Callable[[Tensor], Tensor]


class Tracker(nn.Module, ABC):
    @abstractmethod
    def start(self, frame: Tensor, labels: Tensor) -> Step:
        """From a labelled frame, the function that labels each later one in turn."""

    def forward(self, frames: Sequence[Tensor], given: Mapping[int, Tensor]) -> Iterator[Tensor]:
        """Tracking starts afresh at each given frame. Before the first, all is background."""
        step = None
        for index in range(len(frames)):
            if index in given:
                step = self.start(frames[index], given[index])
                yield given[index]
            else:
                yield step(frames[index]) if step else 0 * given[min(given)]
