"""Masks that are kept apart for each object, in a folder of its own, so that they may overlap."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from functools import cached_property

import numpy as np

from benchmark.errors import Refusal
from benchmark.files.entries import StoredFile
from benchmark.files.masks.labels import VOID, Contents, Labels, check_size, digest, surroundings
from benchmark.files.masks.png import read_stored

OBJECT_FOLDER = re.compile(r"(?:obj(?:ect)?[-_ ]?)?([0-9]{1,3})", re.IGNORECASE)


class Layers:
    """One frame, read as a `Mask` is. `shown` has 0s and 1s for each object that is in it."""

    def __init__(self, shown: dict[int, Labels], size: tuple[int, ...], source: object) -> None:
        self._shown, self._size = shown, size
        self.contents = Contents(tuple(sorted(shown)), (), source)

    @cached_property
    def values(self) -> Labels:
        """As one label map, in which a smaller object covers a larger."""
        labels = np.zeros(self._size, np.uint8)
        for each, layer in sorted(self._shown.items(), key=lambda x: -np.count_nonzero(x[1])):
            box = surroundings(layer)
            labels[box][layer[box] > 0] = each
        return labels

    def layer(self, each: int) -> Labels:
        return self._shown[each] if each in self._shown else np.zeros(self._size, np.uint8)

    def digest(self) -> bytes:
        parts = (bytes([each]) + digest(self._shown[each]) for each in self.contents.ids)
        return hashlib.sha256(b"".join(parts)).digest()


def read_layers(files: Mapping[int, StoredFile], size: tuple[int, ...], sized: object) -> Layers:
    """One frame's files, by id. `sized` is where `size` is from."""
    shown = {}
    for each, entry in files.items():
        values, contents = read_stored(entry)
        check_size(entry, values.shape, sized, size)
        if len(contents.ids) > 1:
            raise Refusal(
                f"{entry} has the values {contents.ids[0]} and {contents.ids[1]}; "
                "a mask in an object's folder has 0 and one other value"
            )
        if contents.ids:
            shown[each] = (values > 0).view(np.uint8)
    return Layers(shown, size, next(iter(files.values()), None))


def object_number(folder: str) -> int:
    return int(OBJECT_FOLDER.sub(r"\1", folder))


def counts_from_zero(folders: Iterable[str]) -> bool:
    return any(not object_number(name) for name in folders)


def object_ids(folders: Iterable[str], from_zero: bool, video: object) -> dict[int, str]:
    """The folders by id. Counted from 000, each has the next id, since 0 is the background."""
    found: dict[int, str] = {}
    for name in sorted(folders, key=object_number):
        if (each := object_number(name) + from_zero) >= VOID:
            raise Refusal(f"{video} has the object {name}; ids end at {VOID - 1}")
        if found.setdefault(each, name) != name:
            raise Refusal(f"{video} has two folders for one object, {found[each]} and {name}")
    return found
