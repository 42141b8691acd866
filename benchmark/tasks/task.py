"""What the runner needs to know about a task."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from benchmark.conventions import Convention
from benchmark.data.clips import Frames
from benchmark.protocols import Protocol
from benchmark.results.schema import Result


@dataclass
class Batch:
    """Clips of one shape. A long clip may arrive in parts, which follow each other in time."""

    indices: list[int]
    names: list[str]
    frames: Frames  # (B, T, C, H, W)
    # For each contestant, its raw output for each sample.
    outputs: list[list[Any]] = field(default_factory=list)


class Scorer(ABC):
    @abstractmethod
    def __init__(
        self,
        task: "Task",
        conventions: list[Convention],
        contestants: list[str],
        outputs: int | None,
        device: Any,
        allow_overshoot: bool,
    ) -> None:
        """Get ready for `outputs` predicted clips of each contestant, or refuse.

        It is None where the clips need not have the protocol's shape.
        """

    @abstractmethod
    def score(self, batch: Batch) -> dict[tuple[str, str], NDArray[np.float64]]:
        """Values `(contestants, samples, clips, frames)` for each convention and key."""

    @abstractmethod
    def over_clip(self, convention: str, key: str, values: NDArray) -> NDArray:
        """A whole clip's values `(samples, frames)`, as its convention reports them."""

    @abstractmethod
    def clamped_share(self, contestant: int) -> float:
        """Asked once all is scored. It refuses predictions that proved wrongly scaled."""

    @abstractmethod
    def illustrate(self, contestant: int, result: Result, folder: Path) -> None: ...


class Task(ABC):
    scorer: ClassVar[type[Scorer]]
    # How a model is called, for messages.
    call: ClassVar[str]

    def __init__(self, protocol: Protocol) -> None:
        self.protocol = protocol

    @abstractmethod
    def inputs(self, clips: Frames) -> Frames:
        """The frames that a model may see."""

    @abstractmethod
    def targets(self, clips: Frames) -> Frames:
        """The frames that are scored."""

    @abstractmethod
    def arguments(self, clips: Frames, device: Any) -> tuple:
        """What a model is called with: a copy through which no target can be read."""

    @abstractmethod
    def collect(self, output: Any, batch: Batch, model: str) -> Any:
        """Check what a model returned, and take a copy that its next call cannot change."""
