"""Repeats the given mask."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from torch import Tensor

from benchmark.models.manifest import Setup


def copy_mask(frames: Sequence[Tensor], given: Mapping[int, Tensor]) -> Iterator[Tensor]:
    labels = given[min(given)]
    for index in range(len(frames)):
        labels = given.get(index, labels)
        yield labels


def build(setup: Setup) -> Callable[..., Iterator[Tensor]]:
    setup.check_options()
    return copy_mask
