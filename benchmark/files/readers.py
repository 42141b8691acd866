"""Clips in a user's files, read a few frames at a time so that none needs to fit in memory."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from benchmark import limits
from benchmark.errors import Refusal
from benchmark.files.arrays import ARRAY_SUFFIXES, open_array
from benchmark.files.entries import list_entries
from benchmark.files.layouts import infer_layout
from benchmark.files.sequences import find_sequences, frames_per_part


class ClipFiles(ABC):
    names: list[str]
    # Whether the names are the user's own, rather than positions.
    is_named: bool

    @abstractmethod
    def parts(self, index: int, frames: int | None = None) -> Iterator[NDArray]:
        """A clip as `(T, C, H, W)` parts of `frames` frames, with 1 or 3 channels."""

    @abstractmethod
    def describe(self, index: int) -> str: ...

    @abstractmethod
    def length(self, index: int) -> int: ...


class ArrayClips(ClipFiles):
    is_named = False

    def __init__(
        self, path: Path, key: str | None, expected: tuple[int, ...] | None, partial: bool
    ) -> None:
        self.path, self.array = path, open_array(path, key)
        self.layout = infer_layout(path, self.array.shape, expected, partial)
        limits.check_length(path, self.layout.shape[1])
        limits.check_frame(path, *self.layout.shape[3:])
        self.names = [f"{index:05}" for index in range(self.layout.shape[0])]

    def parts(self, index: int, frames: int | None = None) -> Iterator[NDArray]:
        frames = frames or frames_per_part(*self.layout.shape[3:])
        length = self.layout.shape[1]
        for start in range(0, length, frames):
            span = slice(start, min(start + frames, length))
            stored = self.array[index, span] if "N" in self.layout.axes else self.array[span]
            yield self._clean(self.layout.to_canonical(stored))

    def _clean(self, frames: NDArray) -> NDArray:
        if frames.dtype.kind == "f":
            with np.errstate(over="ignore"):
                frames = frames.astype(np.float32, copy=False)
        elif frames.dtype.kind not in "iu":
            raise Refusal(f"{self.path} holds {frames.dtype}, which is neither uint8 nor float")
        elif frames.dtype != np.uint8:
            if frames.min() < 0 or frames.max() > 255:
                span = f"{frames.min()} to {frames.max()}"
                raise Refusal(f"{self.path}: integers must be 8-bit levels, but span {span}")
            frames = frames.astype(np.uint8)
        if (
            frames.shape[1] == 4
            and (frames[:, 3] != (255 if frames.dtype == np.uint8 else 1)).any()
        ):
            shape = self.array.shape
            raise Refusal(f"{self.path}: {shape} reads as 4 channels, and the last is not opaque")
        return frames[:, :3]

    def describe(self, index: int) -> str:
        return f"{self.path}, clip {index},"

    def length(self, index: int) -> int:
        return self.layout.shape[1]


class SequenceClips(ClipFiles):
    is_named = True

    def __init__(self, path: Path) -> None:
        found = find_sequences(list_entries(path))
        if not found:
            kinds = f"an array ({', '.join(ARRAY_SUFFIXES)}), videos or folders of numbered frames"
            raise Refusal(f"{path} is not {kinds}, nor a folder or zip of those")
        self.names, self.sequences = list(found), list(found.values())

    def parts(self, index: int, frames: int | None = None) -> Iterator[NDArray]:
        return self.sequences[index].parts(frames)

    def describe(self, index: int) -> str:
        return str(self.sequences[index])

    def length(self, index: int) -> int:
        return self.sequences[index].length()


def split_key(path: Path) -> tuple[Path, str | None]:
    """`file.npz:name` chooses one of a file's arrays."""
    name, colon, key = path.name.rpartition(":")
    return (path.with_name(name), key) if colon and name and not path.exists() else (path, None)


def open_clip_files(
    path: Path, expected: tuple[int, ...] | None = None, partial: bool = False
) -> ClipFiles:
    """`expected` is the shape that an array should have, where that is known."""
    path, key = split_key(path)
    if path.is_file() and path.suffix.lower() in ARRAY_SUFFIXES:
        return ArrayClips(path, key, expected, partial)
    return SequenceClips(path)
