"""The loop of a mask model that reads a video once, from its first frame to its last."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence

from torch import Tensor, nn

from benchmark.errors import Refusal

Step = Callable[[Tensor], Tensor]


def check_given(given: object) -> None:
    masks = list(given.values()) if isinstance(given, Mapping) else []
    if not masks or not all(isinstance(each, Tensor) and each.ndim == 2 for each in masks):
        raise Refusal("give the masks as {frame index: labels}, with a tensor (H, W) for each")


class Tracker(nn.Module, ABC):
    @abstractmethod
    def start(self, frame: Tensor, labels: Tensor) -> Step:
        """From a labelled frame, the function that labels each later one in turn."""

    def forward(self, frames: Sequence[Tensor], given: Mapping[int, Tensor]) -> Iterator[Tensor]:
        """Tracking starts afresh at each given frame. Before the first, all is background."""
        check_given(given)
        step = None
        for index in range(len(frames)):
            if index in given:
                step = self.start(frames[index], given[index])
                yield given[index]
            else:
                yield step(frames[index]) if step else 0 * given[min(given)]
