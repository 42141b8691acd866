"""Videos with masks. Their files are read in place, one frame at a time."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from benchmark.data.clips import Frames
from benchmark.errors import Refusal
from benchmark.files.entries import Entry
from benchmark.files.images import read_image
from benchmark.masks.png import VOID, Labels, read_mask


class MaskVideo(ABC):
    """Its first frame is annotated, and the ids there, from 1 to the highest, are its objects."""

    name: str
    # The stem of each frame's file.
    frame_names: list[str]
    # The indices of the frames that have labels.
    annotated: list[int]

    def __len__(self) -> int:
        return len(self.frame_names)

    @abstractmethod
    def frame(self, index: int) -> Frames:
        """uint8 `(C, H, W)`."""

    @abstractmethod
    def labels(self, index: int) -> Labels:
        """uint8 `(H, W)`: 0 for the background, and from 1 for the objects."""

    @property
    def scored(self) -> list[int]:
        return self.annotated[1:-1]


class ArrayVideo(MaskVideo):
    def __init__(self, name: str, frames: Frames, labels: Labels) -> None:
        self.name, self.all_frames, self.all_labels = name, frames, labels
        self.frame_names = [f"{index:05}" for index in range(len(frames))]
        self.annotated = list(range(len(labels)))

    def frame(self, index: int) -> Frames:
        return self.all_frames[index]

    def labels(self, index: int) -> Labels:
        return self.all_labels[index]


class FileVideo(MaskVideo):
    """`masks` and `images` are by frame number. Without images it serves for scoring alone."""

    def __init__(self, name: str, masks: dict[int, Entry], images: dict[int, Entry]) -> None:
        first = min(masks)
        numbers = sorted(number for number in images or masks if number >= first)
        self.name = name
        self.images = [images[number] for number in numbers] if images else []
        self.masks = {index: masks[each] for index, each in enumerate(numbers) if each in masks}
        self.frame_names = [
            (masks.get(number) or images[number]).name.rpartition(".")[0] for number in numbers
        ]
        self.annotated = list(self.masks)

    @cached_property
    def _first(self) -> tuple[tuple[int, ...], bool]:
        """The masks' size, and whether 255 marks the one object, as in DAVIS 2016, or is void."""
        values = read_mask(self.masks[0])
        return values.shape, not ((values > 0) & (values < VOID)).any()

    def frame(self, index: int) -> Frames:
        frame = read_image(self.images[index])
        self._check_size(self.images[index], frame.shape[1:])
        return np.broadcast_to(frame, (3, *frame.shape[1:]))

    def labels(self, index: int) -> Labels:
        values = read_mask(self.masks[index])
        self._check_size(self.masks[index], values.shape)
        return (values > 0).view(np.uint8) if self._first[1] else values * (values != VOID)

    def _check_size(self, entry: Entry, size: tuple[int, ...]) -> None:
        check_size(entry, size, self.masks[0], self._first[0])


def check_size(
    source: object, size: tuple[int, ...], other: object, expected: tuple[int, ...]
) -> None:
    if size != expected:
        found, wanted = ("x".join(map(str, each[::-1])) for each in (size, expected))
        raise Refusal(f"{source} is {found}, but {other} is {wanted}; nothing is resized")
