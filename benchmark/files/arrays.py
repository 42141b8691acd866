"""Array files, memory-mapped so that they may be larger than memory."""

import shutil
import tempfile
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray
from safetensors import safe_open

from benchmark.errors import Refusal, blaming
from benchmark.files.entries import Entry, list_archive
from benchmark.storage import cache_folder

ARRAY_SUFFIXES = (".npy", ".npz", ".safetensors")


class SafetensorsArray:
    """Reads through torch, because NumPy has no bfloat16."""

    def __init__(self, path: Path, key: str) -> None:
        self._slices = safe_open(path, "pt").get_slice(key)
        self.shape = tuple(self._slices.get_shape())

    def __getitem__(self, index: Any) -> NDArray:
        tensor = self._slices[index]
        return (tensor.float() if tensor.is_floating_point() else tensor).numpy()


def open_array(path: Path, key: str | None = None) -> NDArray | SafetensorsArray:
    """The array in a file. `key` chooses among several."""
    if path.suffix.lower() == ".safetensors":
        with blaming(f"{path} is not a whole safetensors file"):
            return SafetensorsArray(path, _choose(path, safe_open(path, "np").keys(), key))
    if path.suffix.lower() == ".npz":
        members = npz_members(path)
        return map_npy(members[_choose(path, list(members), key)])
    return map_npy(Entry.at(path))


def _choose(path: Path, keys: list[str], key: str | None) -> str:
    if key is None and len(keys) == 1:
        return keys[0]
    if key not in keys:
        raise Refusal(f"{path} holds the arrays {', '.join(keys)}; name one, as {path}:NAME")
    return key


def npz_members(path: Path) -> dict[str, Entry]:
    return {entry.member.removesuffix(".npy"): entry for entry in list_archive(path)}


def map_npy(entry: Entry) -> NDArray:
    with blaming(f"{entry} is not a whole NumPy array"), entry.open() as file:
        if entry.archive is None:
            return _map(file)
        # The mapping outlives the nameless file, and the system frees both afterwards.
        with tempfile.TemporaryFile(dir=cache_folder()) as copy:
            shutil.copyfileobj(file, copy)
            copy.seek(0)
            return _map(copy)


def _map(file: IO[bytes]) -> NDArray:
    first_version = npy.read_magic(file) == (1, 0)
    read_header = npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0
    shape, fortran, dtype = read_header(file)
    if dtype.hasobject:
        raise ValueError("it holds pickled objects; save one array of numbers")
    return np.asarray(np.memmap(file, dtype, "r", file.tell(), shape, "F" if fortran else "C"))
