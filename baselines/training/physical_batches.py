"""Batches of physical values, in the form that `Scaling` gives them to a network."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import numpy as np
import torch
from numpy.random import RandomState
from numpy.typing import NDArray

from baselines.common.physical import Scaling
from baselines.training.augmentation import draw_flips, flipped
from baselines.training.batches import ClipBatches
from baselines.training.recipe import Stage
from benchmark.data.series import Moments, PreparedSeries
from benchmark.errors import Refusal

# The usual change within a clip is measured on so many training clips.
SAMPLED_CLIPS = 64


def require_physical_stage(stage: Stage) -> None:
    keys = "jitter", "scenery", "recolour", "reversal", "collage", "frames"
    of_pixels = [key for key in keys if getattr(stage, key)]
    for key in (*of_pixels, *stage.losses.keys() & {"cross_entropy"}):
        raise Refusal(f"{key} is for pixels, and not for physical values")


class PhysicalBatches(ClipBatches):
    _train: PreparedSeries

    def __init__(self, *arguments: Any, cell: int) -> None:
        """The network takes sides that are multiples of `cell`."""
        super().__init__(*arguments)
        self._cell, random, changes = cell, RandomState(0), Moments()
        for _ in range(SAMPLED_CLIPS):
            clip = self._clips(self._train, self.protocol.frames, 1, random)[0]
            changes.add(clip[self.protocol.context :] - clip[self.protocol.context - 1])
        mean, deviation = self._train.moments
        deviation = [each or 1.0 for each in deviation]
        change = [
            x or y
            for x, y in zip(
                np.linalg.norm(changes.stored(), axis=0).tolist(), deviation, strict=True
            )
        ]
        self.scaling = Scaling(mean, deviation, change)

    def record(self) -> dict[str, Any]:
        return {"scaling": asdict(self.scaling)}

    def draw(self, stage: Stage, frames: int, step: int, random: RandomState) -> Callable[[], Any]:
        clips = self._pinned(self._filled(self._clips(self._train, frames, stage.batch, random)))
        flips = draw_flips(stage, random)
        return lambda: self._encoded(flipped(self._sent(clips), flips))

    def _validation_batch(self, indices: list[int]) -> Any:
        clips = np.stack([self._validation.frames(index) for index in indices])
        return self._encoded(self._sent(torch.from_numpy(self._filled(clips))))

    def _filled(self, clips: NDArray) -> NDArray:
        given, targets = np.split(clips, [-self.protocol.steps], 1)
        return np.concatenate([self._train.filled(given), targets], 1, dtype=np.float32)

    def _encoded(self, clips: torch.Tensor) -> torch.Tensor:
        return self.scaling.encode(clips, clips.shape[1] - self.protocol.steps, self._cell)
