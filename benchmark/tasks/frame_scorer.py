"""Scores predicted frames against true ones."""

import math
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from benchmark.conventions import Convention
from benchmark.data.clips import to_levels
from benchmark.metrics.frames import RangeWatch, to_unit
from benchmark.metrics.measures import OVER_CLIP, Comparison, warm_up
from benchmark.results.schema import Result
from benchmark.scores import SCORES
from benchmark.tasks.task import Batch, Scorer, Task

EXAMPLE_CLIPS, EXAMPLE_FRAMES = 3, 30


class FrameScorer(Scorer):
    def __init__(
        self,
        task: Task,
        conventions: list[Convention],
        contestants: list[str],
        outputs: int | None,
        device: torch.device,
        allow_overshoot: bool,
    ) -> None:
        protocol = task.protocol
        self.task, self.device = task, device
        self.measures = {
            (convention.name, key): measure
            for convention in conventions
            for key, measure in convention.measures.items()
        }
        self._check_size(protocol.height, protocol.width)
        for measure in self.measures.values():
            warm_up(measure, device)
        values = outputs and outputs * protocol.steps * math.prod(protocol.frame_shape)
        self.watches = [RangeWatch(name, values, allow_overshoot) for name in contestants]
        # By clip: its name, its given and true frames, and each contestant's first sample.
        self.examples: dict[int, tuple[str, NDArray, NDArray, list[NDArray]]] = {}

    def _check_size(self, height: int, width: int) -> None:
        for _, key in self.measures:
            SCORES[key].check_size(height, width)

    def score(self, batch: Batch) -> dict[tuple[str, str], NDArray[np.float64]]:
        self._check_size(*batch.frames.shape[-2:])
        target = self._on_device(self.task.targets(batch.frames), "the truth")
        predictions = []
        for watch, samples in zip(self.watches, batch.outputs, strict=True):
            for sample in samples:
                predictions.append(self._on_device(sample, watch.subject))
                watch.add(predictions[-1], batch.names)
        samples_each = len(batch.outputs[0])
        self._keep_examples(batch, predictions[::samples_each])
        flat = [each.flatten(0, 1) for each in predictions]
        comparison = Comparison(flat, target.flatten(0, 1), self.task.protocol.weights)
        shape = len(self.watches), samples_each, *target.shape[:2]
        return {key: comparison.measure(each).reshape(shape) for key, each in self.measures.items()}

    def _on_device(self, frames: Tensor | NDArray, subject: object) -> Tensor:
        return to_unit(torch.as_tensor(frames, device=self.device), subject).contiguous()

    def _keep_examples(self, batch: Batch, predictions: list[Tensor]) -> None:
        for row, index in enumerate(batch.indices):
            if len(self.examples) < EXAMPLE_CLIPS and index not in self.examples:
                clip = batch.frames[row : row + 1]
                given = self.task.inputs(clip)[0, -EXAMPLE_FRAMES:].copy()
                truth = self.task.targets(clip)[0, :EXAMPLE_FRAMES].copy()
                levels = [
                    to_levels(each[row, :EXAMPLE_FRAMES].cpu().numpy()) for each in predictions
                ]
                self.examples[index] = batch.names[row], given, truth, levels

    def over_clip(self, convention: str, key: str, values: NDArray) -> NDArray:
        rule = self.measures[convention, key].over_clip
        return OVER_CLIP[rule](values) if rule else values

    def clamped_share(self, contestant: int) -> float:
        return self.watches[contestant].finish()

    def illustrate(self, contestant: int, result: Result, folder: Path) -> None:
        from benchmark.pictures import Example, draw_animation, draw_curves, draw_frames

        examples = [
            Example(name, given, truth, predictions[contestant])
            for name, given, truth, predictions in self.examples.values()
        ]
        draw_frames(examples, folder / "frames.png")
        draw_animation(examples, folder / "animation.gif")
        draw_curves(result, folder / "curves.png")
