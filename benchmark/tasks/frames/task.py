"""What the tasks whose models return frames have in common.

A clip holds its `protocol.context` given frames first, and then those that are scored.
"""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from itertools import groupby
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from benchmark.data.cache import PreparedClips, open_clips, prepare
from benchmark.errors import Refusal, blaming
from benchmark.files.frames import Frames, to_levels
from benchmark.files.writers import clip_writer
from benchmark.metrics.ranges import on_device
from benchmark.progress import progress
from benchmark.protocols import Protocol, Split
from benchmark.results.examples import examples_of
from benchmark.settings import ScoreSettings, Settings
from benchmark.tasks.frames.batches import FrameBatch, FrameClips, in_batches
from benchmark.tasks.frames.from_files import score_frame_files
from benchmark.tasks.frames.scorer import FrameScorer
from benchmark.tasks.task import Batch, PairedFiles, Scorer, Task


class FrameTask(Task[PreparedClips, FrameClips, Tensor]):
    def open_clips(self, data: Path | None, partial: bool) -> PreparedClips:
        return open_clips(self.protocol, self.split, data, partial=partial)

    def prepare(
        self, split: Split, data: Path | None, partial: bool, verify: bool
    ) -> PreparedClips:
        return prepare(self.protocol, split, data, partial, verify)

    def export(self, clips: PreparedClips, out: Path, targets: bool) -> str:
        count, key = len(clips.names), "targets" if targets else "inputs"
        with (
            clip_writer(out, clips.names, key, clips.are_alike) as write,
            progress("Exporting", count) as advance,
        ):
            for index in range(count):
                clip = self.load(clips, [index]).content
                write(clip.targets if targets else clip.inputs)
                advance(1)
        report = f"Wrote {count:,} clips to {out}, as 8-bit levels from 0 to 255"
        if targets:
            return report
        shape = f"of the shape {(count, *clip.targets.shape[1:])}, in the same order"
        wanted = shape if clips.are_alike else "in a folder or zip, named as these clips are"
        return f"{report}\n`vidbench score` takes predictions {wanted}"

    @classmethod
    def score_files(cls, protocol: Protocol | None, settings: ScoreSettings) -> PairedFiles:
        task = cls(protocol, settings.split) if protocol else None
        clips = task.open_clips(settings.data, settings.partial) if task else None
        return score_frame_files(protocol, clips, settings)

    def scorer(
        self,
        clips: PreparedClips,
        names: list[str],
        outputs: int,
        settings: Settings,
        device: torch.device,
    ) -> Scorer:
        values = outputs * self.protocol.steps * max(math.prod(each[1:]) for each in clips.shapes)
        sizes = {each[2:] for each in clips.shapes}
        kept = examples_of(clips, settings)
        scorer = FrameScorer(
            self.protocol, clips.digest, sizes, names, values, settings, device, kept
        )
        scorer.sets.get_ready(outputs // settings.samples, clips.lengths)
        return scorer

    def plan(self, clips: PreparedClips, count: int, batch_size: int | None) -> list[list[int]]:
        alike = groupby(range(count), clips.shapes.__getitem__)
        return [batch for shape, run in alike for batch in in_batches(run, shape, batch_size)]

    def load(self, clips: PreparedClips, indices: list[int]) -> FrameBatch:
        frames = np.stack([clips.frames(index) for index in indices])
        times = np.stack([clips.times(index) for index in indices])
        names = [clips.names[index] for index in indices]
        actions = np.stack(list(map(clips.actions, indices))) if clips.has_actions else None
        return Batch(indices, names, FrameClips(frames, times, self.protocol.context, actions))

    def given_frames(self, batch: FrameBatch, device: torch.device) -> Tensor:
        return on_device(torch.from_numpy(batch.content.inputs.copy()), device, "the given frames")

    def collect(self, output: object, batch: FrameBatch, model: str) -> Tensor:
        if not isinstance(output, Tensor | np.ndarray):
            raise Refusal(f"{model} returned a {type(output).__name__}, not a tensor of frames")
        with blaming(f"{model} returned frames that cannot be read"):
            shape, expected = tuple(output.shape), batch.content.targets.shape
            if shape != expected:
                raise Refusal(f"{model} returned the shape {shape}, where {expected} was asked for")
            if isinstance(output, np.ndarray):
                # Torch takes neither the other byte order nor the longest floats.
                native = np.float32 if output.dtype.kind == "f" else output.dtype.newbyteorder("=")
                return torch.from_numpy(np.array(output, native))
            frames = output.detach().to_dense().as_subclass(Tensor)
            frames = frames.dequantize() if frames.is_quantized else frames.clone()
            frames[(0,) * 5].item()  # A meta tensor has no values.
            return frames

    def to_array(self, output: Tensor) -> NDArray:
        frames = output.float() if output.is_floating_point() else output.byte()
        return frames.cpu().numpy()

    def picture(self, batch: FrameBatch, output: Tensor | None = None) -> Frames:
        return to_levels((batch.content.targets if output is None else self.to_array(output))[0])

    def writer(
        self, clips: PreparedClips, count: int, samples: int, path: Path
    ) -> AbstractContextManager[Callable]:
        return clip_writer(path, clips.names[:count], "predictions", clips.are_alike, samples)
