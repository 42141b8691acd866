"""Scores the samples of one batch of frames as they come, so that few are ever in memory."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from itertools import product
from typing import TYPE_CHECKING

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from benchmark.devices import to_device
from benchmark.metrics.conventions import STANDARD
from benchmark.metrics.crps import Crps
from benchmark.metrics.measures import FrameComparison
from benchmark.metrics.ranges import tally_range, to_unit
from benchmark.metrics.scores import METRICS
from benchmark.tasks.frames.batches import FrameBatch, FrameClips
from benchmark.tasks.task import BatchScores, Tally

if TYPE_CHECKING:
    from benchmark.tasks.frames.scorer import FrameScorer

OutputFrames = Tensor | NDArray
# Samples that are scored together share the work on the truth, and all take memory.
WAITING_VALUES = 2**23


class BySample:
    """Joins `(contestants, samples, ...)` arrays in one buffer.

    A list of small arrays would pin the freed frames around each, which grows to gigabytes.
    """

    def __init__(self) -> None:
        self._content = bytearray()

    def append(self, part: NDArray) -> None:
        self._dtype, self._shape = part.dtype, part[:, 0].shape
        self._content += part.swapaxes(0, 1).tobytes()

    def joined(self) -> NDArray:
        return np.frombuffer(self._content, self._dtype).reshape(-1, *self._shape).swapaxes(0, 1)


class FrameTally(Tally[FrameClips, OutputFrames]):
    scorer: "FrameScorer"

    def __init__(self, scorer: "FrameScorer", batch: FrameBatch) -> None:
        super().__init__(scorer, batch)
        self._values: dict[tuple[str, str], BySample] = defaultdict(BySample)
        self._by_sample: dict[str, BySample] = defaultdict(BySample)
        self._notes: dict[str, NDArray] = {}
        self._scored, self._files = 0, ExitStack()
        self._crps: list[Crps] = []
        if (STANDARD, "crps") in scorer.of_clips:
            truth = torch.tensor(batch.content.targets)
            self._crps = [self._files.enter_context(Crps(truth)) for _ in scorer.watches]

    def add(self, outputs: Sequence[OutputFrames]) -> None:
        super().add(outputs)
        if (len(self.waiting) + 1) * len(
            outputs
        ) * self.batch.content.targets.size > WAITING_VALUES:
            self._score_waiting()

    def finish(self) -> BatchScores:
        if self.waiting:
            self._score_waiting()
        values = {key: parts.joined() for key, parts in self._values.items()}
        shape = len(self.scorer.watches), self._scored, *self.batch.content.targets.shape[:2]
        for convention, key in self.scorer.of_clips:
            if key == "crps":
                together = np.stack([each.per_frame() for each in self._crps])
                values[convention, key] = together[:, None].repeat(self._scored, 1)
            elif METRICS[key].of_set:
                values[convention, key] = np.zeros(shape)
        notes = {key: parts.joined() for key, parts in self._by_sample.items()}
        notes |= self.scorer.sets.true_notes(self.batch.content)
        return BatchScores(self.batch.indices, self.batch.names, values, self._notes | notes)

    def close(self) -> None:
        super().close()
        self._files.close()

    def _score_waiting(self) -> None:
        scorer, batch, clips = self.scorer, self.batch, self.batch.content
        shape = len(scorer.watches), len(self.waiting)
        target = to_unit(self._on_device(clips.targets), "the truth").contiguous()
        given = {
            (contestant, self._scored + number): self._on_device(self.waiting[number][contestant])
            for contestant, number in product(*map(range, shape))
        }
        self.waiting.clear()
        subjects = [watch.subject for watch in scorer.watches]
        predictions = {key: to_unit(x, subjects[key[0]]).contiguous() for key, x in given.items()}
        levels = [
            clips.targets.dtype == np.uint8,
            *(x.dtype == torch.uint8 for x in given.values()),
        ]
        flat = [each.flatten(0, 1) for each in predictions.values()]
        compared = FrameComparison(
            flat, target.flatten(0, 1), scorer.protocol.data_set or "", levels
        )
        # All the work is queued before anything is read, so that a GPU is never left idle.
        features = scorer.sets.predicted_notes(clips, list(given.values()))
        del given
        compared.start(scorer.measures.values())

        ranges = [tally_range(x, subjects[key[0]], batch.names) for key, x in predictions.items()]
        notes = {key: each.cpu().numpy() for key, each in features.items()}
        for key, parts in ({"ranges": np.array(ranges)} | notes).items():
            self._by_sample[key].append(parts.reshape(*shape, *parts.shape[1:]))
        for (contestant, _), frames in predictions.items() if self._crps else ():
            self._crps[contestant].add(_as_scored(frames, is_coarse=levels[0]))
        if not self._scored:
            self._notes |= scorer.examples.notes(batch, list(predictions.values())[:: shape[1]])
        self._scored += shape[1]
        values = {key: compared.measure(each) for key, each in scorer.measures.items()}
        if (STANDARD, "tof") in scorer.of_clips:
            values[STANDARD, "tof"] = scorer.motion.values(batch, predictions, target)
        for name, each in values.items():
            self._values[name].append(each.reshape(*shape, *target.shape[:2]))

    def _on_device(self, frames: OutputFrames) -> Tensor:
        return to_device(torch.as_tensor(frames), self.scorer.device)


def _as_scored(frames: Tensor, is_coarse: bool) -> Tensor:
    """As the standard scores take a prediction. As levels, it takes a quarter of the room."""
    clamped = frames.clamp(0, 1)
    return clamped.mul_(255).round_().byte() if is_coarse else clamped
