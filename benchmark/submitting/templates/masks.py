from collections.abc import Callable, Iterator, Sequence

from torch import Tensor

from benchmark.models.manifest import Setup


def build(setup: Setup) -> Callable:
    # Load a network from setup.weights here, in eval mode on setup.device.

    def model(frames: Sequence[Tensor], given: dict[int, Tensor]) -> Iterator[Tensor]:
        """From T frames (C, H, W) on [0, 1] and the labels of some, to labels (H, W) for all T."""
        labels = given[min(given)]
        for index in range(len(frames)):
            labels = given.get(index, labels)
            yield labels

    return model
