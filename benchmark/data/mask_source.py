"""Opens the videos of a mask protocol. They are not copied: `prepare` remembers where they are."""

import hashlib
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from benchmark.data.clips import Missing
from benchmark.data.source import DataFiles, open_source
from benchmark.errors import Refusal
from benchmark.masks.videos import MaskVideo
from benchmark.protocols import Protocol, Split
from benchmark.storage import cache_folder, staged


class MaskSource(DataFiles, ABC):
    @abstractmethod
    def read(self, data: Path, frames: bool) -> Iterator[MaskVideo | Missing]:
        """Without `frames`, the masks alone are needed."""


class MaskVideos(Sequence[MaskVideo]):
    """An ordered set of videos, with the causes for which any are absent from it."""

    def __init__(self, found: Sequence[MaskVideo | Missing], folder: Path, frames: bool) -> None:
        self.folder, self._frames = folder, frames
        self._videos = [each for each in found if isinstance(each, MaskVideo)]
        self.missing = [each.cause for each in found if isinstance(each, Missing)]
        self.names = self.videos = [video.name for video in self._videos]

    def __len__(self) -> int:
        return len(self._videos)

    def __getitem__(self, index: int) -> MaskVideo:  # type: ignore[override]
        return self._videos[index]

    @cached_property
    def sha256(self) -> str:
        return self.digest(range(len(self)))

    def digest(self, indices: Iterable[int]) -> str:
        """Of the scored masks, each of which it reads, and of the frames if they were asked for."""
        state = hashlib.sha256()
        for video in map(self.__getitem__, indices):
            state.update(video.digest() if video.annotated else b"")
            state.update(video.footage.digest() if self._frames and video.footage else b"")
        return state.hexdigest()


def open_videos(
    protocol: Protocol,
    split: Split = "test",
    data: Path | None = None,
    *,
    partial: bool = False,
    frames: bool = True,
) -> MaskVideos:
    """The videos in `data`, or else the protocol's own, or else those that `prepare` found."""
    source: MaskSource = open_source(protocol, split)
    data = data or source.own_data() or _prepared(source)
    if data is None:
        raise source.not_prepared()
    videos = MaskVideos(list(source.read(data, frames)), data, frames)
    if not videos:
        cause = f": {videos.missing[0]}" if videos.missing else f", which needs {source.origin}"
        raise Refusal(f"{data} has no {split} video for {protocol.name}{cause}")
    if videos.missing and not partial:
        raise source.incomplete(videos.missing[0])
    return videos


def prepare_videos(
    protocol: Protocol, split: Split, data: Path | None, partial: bool
) -> MaskVideos:
    """Check the videos, and make them the ones that later runs use without `--data`."""
    from benchmark.data.download import fetch

    source: MaskSource = open_source(protocol, split)
    data = data or source.own_data() or _prepared(source)
    if data is None:
        (download,) = source.downloads()
        data = fetch((download,), source.download_folder) / download.name
    videos = open_videos(protocol, split, data, partial=partial, frames=split != "test")
    _ = videos.sha256  # Reads every mask, so that a damaged copy is not remembered.
    with staged(_pointer(source)) as scratch:
        scratch.write_bytes(bytes(data.resolve()))
    return videos


def _pointer(source: MaskSource) -> Path:
    return cache_folder("masks", source.protocol.name) / source.split


def _prepared(source: MaskSource) -> Path | None:
    pointer = _pointer(source)
    data = Path(os.fsdecode(pointer.read_bytes())) if pointer.exists() else None
    return data if data and data.exists() else None
