"""Repeats the last given frame."""

from collections.abc import Callable

from torch import Tensor

from benchmark.models.manifest import Setup


def copy_last(context: Tensor, steps: int) -> Tensor:
    return context[:, -1:].repeat(1, steps, 1, 1, 1)


def build(setup: Setup) -> Callable[[Tensor, int], Tensor]:
    setup.check_options()
    return copy_last
