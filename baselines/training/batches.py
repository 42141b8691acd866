"""Training and validation batches. A training batch depends on its seed alone."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.random import RandomState
from numpy.typing import NDArray
from torch import Tensor

from baselines.training.augmentation import collaged, draw_flips, flipped, repainted
from baselines.training.recipe import Stage
from benchmark.data.cache import open_clips
from benchmark.data.clips import ClipSet
from benchmark.data.sampling import Sampler
from benchmark.data.source import open_source
from benchmark.errors import Refusal
from benchmark.protocols import Protocol

# A prediction runs for many frames, so its collages drift at a share of interpolation's speed.
COLLAGE_PACE = 0.25


class Batches(ABC):
    """One task's batches. What they hold is between them and that task's objectives."""

    # The keys of a stage that this task reads, and not every task does.
    own_keys: ClassVar[frozenset[str]] = frozenset()
    sha256: str
    missing: list[str]

    def __init__(
        self, protocol: Protocol, data: Path | None, partial: bool, device: torch.device
    ) -> None:
        if protocol.file and data:
            # Both splits would be read from it.
            raise Refusal(f"{protocol.argument} names the data of each split; leave --data out")
        self.protocol, self.device = protocol, device
        self._open(data, partial)

    @abstractmethod
    def _open(self, data: Path | None, partial: bool) -> None: ...

    @abstractmethod
    def draw(self, stage: Stage, frames: int, step: int, random: RandomState) -> Callable[[], Any]:
        """Do the host's part of making a training batch, and return the device's part."""

    @abstractmethod
    def validation(self, clips: int, batch: int) -> Iterator[tuple[Any, int]]:
        """Batches of at most `clips` validation clips in all, each with its number of clips."""

    def record(self) -> dict[str, Any]:
        """What a checkpoint must keep of them."""
        return {}

    def _pinned(self, array: NDArray) -> Tensor:
        """In memory from which a GPU can copy while it computes."""
        tensor = torch.from_numpy(array)
        if self.device.type != "cuda":
            return tensor
        with torch.cuda.device(self.device):
            return tensor.pin_memory()

    def _sent(self, tensor: Tensor) -> Tensor:
        return tensor.to(self.device, non_blocking=True)


def spread(total: int, most: int, batch: int) -> Iterator[list[int]]:
    """Batches of at most `most` indices in all, evenly spaced below `total`."""
    chosen = np.linspace(0, total - 1, min(most, total)).round().astype(int).tolist()
    return (chosen[start : start + batch] for start in range(0, len(chosen), batch))


class ClipBatches(Batches):
    """For prediction: clips `(B, T, C, H, W)` of consecutive frames."""

    own_keys = frozenset({"reversal", "collage"})

    def _open(self, data: Path | None, partial: bool) -> None:
        self._sampler: type[Sampler] = open_source(self.protocol, "train").sampler
        self._train, self._validation = (
            open_clips(self.protocol, split, data, partial=partial, download=True)
            for split in ("train", "validation")
        )
        both = self._train.sha256 + self._validation.sha256
        self.sha256 = hashlib.sha256(both.encode()).hexdigest()
        self.missing = self._train.missing

    def draw(self, stage: Stage, frames: int, step: int, random: RandomState) -> Callable[[], Any]:
        windows = self._clips(self._train, frames, stage.batch, random)
        if stage.reversal:
            backwards = random.random_sample(stage.batch) < 0.5
            windows[backwards] = windows[backwards, ::-1]
        clips, flips = self._pinned(windows), draw_flips(stage, random)

        def finish() -> Tensor:
            pixels = flipped(self._sent(clips), flips) / 255
            if stage.collage:
                pixels = collaged(pixels, np.arange(frames) * COLLAGE_PACE, stage.collage, random)
            return repainted(pixels, stage, random)

        return finish

    def _clips(self, sequences: ClipSet, frames: int, count: int, random: RandomState) -> NDArray:
        return self._sampler(sequences, frames, self.protocol.name).batch(count, random)

    def validation(self, clips: int, batch: int) -> Iterator[tuple[Any, int]]:
        batch = batch if self._validation.are_alike else 1
        for indices in spread(len(self._validation.names), clips, batch):
            yield self._validation_batch(indices), len(indices)

    def _validation_batch(self, indices: list[int]) -> Any:
        frames = np.stack([self._validation.frames(index) for index in indices])
        return self._sent(torch.from_numpy(frames)) / 255
