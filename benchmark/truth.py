"""What files of predictions are scored against: a protocol's clips, or the user's own files."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch

from benchmark.data.clips import Frames, to_levels
from benchmark.errors import Refusal
from benchmark.files.pairing import has_colour, is_colourless
from benchmark.files.readers import open_clip_files, split_key
from benchmark.metrics.frames import RangeWatch
from benchmark.protocols import Protocol, find_protocol
from benchmark.settings import ScoreSettings


class ProtocolTruth:
    ordered = True

    def __init__(self, protocol: Protocol, settings: ScoreSettings) -> None:
        # Imported here, because scoring against files can do without `datasets`.
        from benchmark.data.cache import open_clips

        self.protocol = protocol
        self.clips = open_clips(protocol, "test", settings.data, partial=settings.partial)
        self.names, self.videos, self.missing = (
            self.clips.names,
            self.clips.videos,
            self.clips.missing,
        )
        expected = len(self.names), protocol.steps, *protocol.frame_shape
        self.predicted = open_clip_files(settings.predictions, expected, settings.partial)

    def parts(self, index: int) -> Iterator[Frames]:
        yield self.clips.frames(index)

    def finish(self) -> None:
        """Prepared clips are 8-bit levels, so there is no scale to judge."""


class FileTruth:
    """Frames from `--targets`. All are scored, and clips may differ in size and length."""

    def __init__(self, path: Path, settings: ScoreSettings) -> None:
        self.files = open_clip_files(path)
        if split_key(path.resolve()) == split_key(settings.predictions.resolve()):
            raise Refusal(f"{path} is given as both the predictions and the targets")
        self.names = self.videos = self.files.names
        self.missing: list[str] = []
        self.ordered = not self.files.is_named
        first = next(self.files.parts(0))
        expected = len(self.names), self.files.length(0), *first.shape[1:]
        self.predicted = open_clip_files(settings.predictions, expected, settings.partial)
        grey = is_colourless(self.files) and (first.shape[1] == 1 or is_colourless(self.predicted))
        self.protocol = Protocol(
            name="targets",
            description=path.name,
            source="",
            context=0,
            steps=expected[1],
            channels=1 if grey else 3,
            height=first.shape[2],
            width=first.shape[3],
            clips=len(self.names),
            weights="natural",
        )
        self._watch = RangeWatch(path, int(np.prod(expected)) if self.ordered else None)

    def parts(self, index: int) -> Iterator[Frames]:
        channels = self.protocol.channels
        for part in self.files.parts(index):
            if part.dtype != np.uint8:
                self._watch.add(torch.tensor(part[None]), [self.names[index]])
                part = to_levels(part)
            if channels == 1 and has_colour(part):
                raise Refusal(
                    f"{self.files.describe(index)} has colour, but the first clip is grey"
                )
            yield part if part.shape[1] == channels else part[:, :1].repeat(channels, 1)

    def finish(self) -> None:
        self._watch.finish()


Truth = ProtocolTruth | FileTruth


def open_truth(settings: ScoreSettings) -> Truth:
    if settings.protocol and not settings.targets:
        return ProtocolTruth(find_protocol(settings.protocol), settings)
    if settings.targets and not (settings.protocol or settings.data):
        return FileTruth(settings.targets, settings)
    raise Refusal("give either --protocol, with --data if it needs any, or --targets")
