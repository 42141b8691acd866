"""Training and validation batches. A training batch depends on its seed alone."""

import hashlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from baselines.training.recipe import Stage
from benchmark.data.cache import open_clips
from benchmark.data.source import open_source
from benchmark.protocols import Protocol


class Batches:
    def __init__(self, protocol: Protocol, data: Path | None, partial: bool) -> None:
        self._source = open_source(protocol, "train")
        self._train = open_clips(protocol, "train", data, partial=partial, download=True)
        self._validation = open_clips(protocol, "validation", data, partial=partial, download=True)
        both = self._train.sha256 + self._validation.sha256
        self.sha256 = hashlib.sha256(both.encode()).hexdigest()
        self.missing = self._train.missing

    def training(self, stage: Stage, frames: int, seed: list[int]) -> Tensor:
        clips = stage.batch
        random = np.random.RandomState(seed)
        batch = self._source.draw(self._train, clips, frames, random)
        for axis in (-1, -2) if stage.flips else ():
            chosen = random.random_sample(clips) < 0.5
            batch[chosen] = np.flip(batch[chosen], axis)
        pixels = torch.from_numpy(batch) / 255
        if stage.scenery:
            pixels = (pixels + stage.scenery * _scenery(pixels, random)).clamp_(0, 1)
        if stage.jitter:
            draws = random.uniform(-stage.jitter, stage.jitter, (2, clips, 1, 1, 1, 1))
            contrast, brightness = torch.from_numpy(draws).float()
            pixels = ((pixels - 0.5) * (1 + contrast) + 0.5 + brightness / 2).clamp_(0, 1)
        return pixels

    def validation(self, clips: int, batch: int) -> Iterator[Tensor]:
        """At most `clips` validation clips, spread evenly over the split."""
        total = len(self._validation.names)
        chosen = np.linspace(0, total - 1, min(clips, total)).round().astype(int).tolist()
        for start in range(0, len(chosen), batch):
            frames = [self._validation.frames(index) for index in chosen[start : start + batch]]
            yield torch.from_numpy(np.stack(frames)) / 255


def _scenery(clips: Tensor, random: np.random.RandomState) -> Tensor:
    """For each clip, another's first frame, shifted to give it edges, plus smooth shading."""
    count, _, _, height, width = clips.shape
    shifts = random.randint((height, width), size=(count, 2)).tolist()
    others = zip(clips[:, 0].roll(1, 0), shifts, strict=True)
    stills = torch.stack([frame.roll(shift, (1, 2)) for frame, shift in others])
    shading = torch.from_numpy(random.uniform(-0.3, 0.3, (count, 1, 4, 4))).float()
    stills = stills + F.interpolate(shading, (height, width), mode="bilinear")
    strength = torch.from_numpy(random.uniform(-1, 1, (count, 1, 1, 1))).float()
    return (strength * (stills - stills.mean((1, 2, 3), keepdim=True)))[:, None]
