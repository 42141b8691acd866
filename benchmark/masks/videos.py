"""Videos with masks. Their files are read in place, one frame at a time."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from benchmark.data.clips import Frames
from benchmark.errors import Refusal
from benchmark.files.entries import Entry
from benchmark.masks.footage import ArrayFootage, Footage
from benchmark.masks.labels import VOID, Labels, as_ids, check_size, digest, is_binary
from benchmark.masks.png import read_mask


class MaskVideo(ABC):
    """Its first frame is annotated, and the ids there, from 1 to the highest, are its objects."""

    name: str
    # None where only the masks were asked for.
    footage: Footage | None
    # Each frame's number, and the stem of its files.
    numbers: list[int]
    frame_names: list[str]
    # The indices of the frames that have labels.
    annotated: list[int]

    def __len__(self) -> int:
        return len(self.numbers)

    def frame(self, index: int) -> Frames:
        """uint8 `(C, H, W)`."""
        assert self.footage is not None
        return self.footage.fitting(index, self.name, self.size)

    @abstractmethod
    def labels(self, index: int) -> Labels:
        """uint8 `(H, W)`: 0 for the background, and from 1 for the objects."""

    @cached_property
    def _first(self) -> tuple[tuple[int, ...], int]:
        labels = self.labels(0)
        return labels.shape, int(labels.max())

    @property
    def size(self) -> tuple[int, ...]:
        return self._first[0]

    @property
    def objects(self) -> int:
        return self._first[1]

    @property
    def scored(self) -> list[int]:
        return self.annotated[1:-1]

    def digest(self, scored: Iterable[bytes] | None = None) -> bytes:
        """Of the truth that decides its scores. `scored` has those frames' digests, if known."""
        scored = scored or (digest(self.labels(index)) for index in self.scored)
        return hashlib.sha256(b"".join([digest(self.labels(0)), *scored])).digest()


class ArrayVideo(MaskVideo):
    footage: ArrayFootage

    def __init__(self, name: str, frames: Frames, labels: Labels) -> None:
        self.name, self.all_frames, self.all_labels = name, frames, labels
        self.footage = ArrayFootage(frames)
        self.numbers, self.annotated = list(range(len(frames))), list(range(len(labels)))
        self.frame_names = [f"{number:05}" for number in self.numbers]

    def labels(self, index: int) -> Labels:
        return self.all_labels[index]


class Opening(MaskVideo):
    """The first frames of a video, decoded beforehand."""

    def __init__(self, video: MaskVideo, length: int) -> None:
        self.name, self._video = video.name, video
        self.numbers, self.frame_names = video.numbers[:length], video.frame_names[:length]
        self.annotated = [index for index in video.annotated if index < length]
        self.footage = ArrayFootage(np.stack([video.frame(index) for index in range(len(self))]))

    def labels(self, index: int) -> Labels:
        return self._video.labels(index)


class FileVideo(MaskVideo):
    """`masks` is by frame number. `numbers` are those of the footage, or else of the masks."""

    def __init__(
        self,
        name: str,
        masks: dict[int, Entry],
        footage: Footage | None = None,
        numbers: Iterable[int] | None = None,
    ) -> None:
        self.name, self.footage, self.numbers = name, footage, sorted(numbers or masks)
        self.masks = {i: masks[number] for i, number in enumerate(self.numbers) if number in masks}
        self.annotated = list(self.masks)
        if not self.scored:
            raise Refusal(
                f"{self.masks[0]} begins a video of fewer than three masks, "
                "and neither the first nor the last is scored"
            )
        self.frame_names = [
            masks[number].name.rpartition(".")[0] if number in masks else f"{number:05}"
            for number in self.numbers
        ]

    @cached_property
    def _stored(self) -> tuple[tuple[int, ...], bool]:
        """The masks' size, and whether 255 marks the one object, as in DAVIS 2016, or is void."""
        values = read_mask(self.masks[0])
        return values.shape, is_binary(values, self.masks[0])

    def labels(self, index: int) -> Labels:
        (size, binary), entry = self._stored, self.masks[index]
        values = read_mask(entry)
        check_size(entry, values.shape, self.masks[0], size)
        return as_ids(values, 1, entry) if binary else values * (values != VOID)
