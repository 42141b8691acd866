"""Prepared clips: written once as a `datasets` Arrow file, then memory-mapped."""

import hashlib
import json
import math
import shutil
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
from filelock import FileLock
from numpy.typing import NDArray

from benchmark.data.clips import Frames, Missing, PixelHash
from benchmark.data.download import fetch
from benchmark.data.source import Source, open_source
from benchmark.errors import Refusal, blaming
from benchmark.progress import notice, progress
from benchmark.protocols import Protocol, Split
from benchmark.storage import cache_folder, staged, visible_files, write_text

WRITTEN_BYTES = 2**22


class PreparedClips:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        with blaming(f"the cache at {folder} is damaged; run `vidbench prepare --verify`"):
            record = json.loads((folder / "record.json").read_bytes())
            self.missing: list[str] = record["missing"]
            self.sha256: str = record["sha256"]
            # As `datasets` maps it, without the second or two that importing it takes.
            table = pa.ipc.open_stream(pa.memory_map(str(folder / "clips.arrow"))).read_all()
            if len(table) != record["clips"]:
                raise ValueError(f"it holds {len(table)} of {record['clips']} clips")
        self.names: list[str] = table["name"].to_pylist()
        self.videos: list[str] = table["video"].to_pylist()
        self.shapes: list[tuple[int, ...]] = list(map(tuple, table["shape"].to_pylist()))
        self.are_alike = len(set(self.shapes)) == 1
        self._times = table["times"] if record.get("timed") else None
        self.lengths: list[int] = [shape[0] for shape in self.shapes]
        self._pixels = [row for chunk in table["pixels"].chunks for row in _mapped_rows(chunk)]

    def frames(self, index: int) -> Frames:
        return np.frombuffer(self._pixels[index], np.uint8).reshape(self.shapes[index])

    def times(self, index: int) -> NDArray:
        if self._times is None:
            return np.arange(self.lengths[index])
        return np.array(self._times[index].as_py())

    def digest(self, indices: list[int]) -> str:
        return self.sha256 if len(indices) == len(self.names) else self._hash(indices)

    def is_intact(self) -> bool:
        return self._hash(range(len(self.names))) == self.sha256

    def _hash(self, indices: Iterable[int]) -> str:
        pixels = PixelHash()
        for index in indices:
            pixels.add(self.frames(index))
        return str(pixels)


def _mapped_rows(chunk: pa.LargeBinaryArray) -> list[pa.Buffer]:
    """Views of the mapped file. Arrow's own access to a row copies it."""
    _, offsets, values = chunk.buffers()
    edges = np.frombuffer(offsets, np.int64)[chunk.offset :][: len(chunk) + 1]
    return [values[start:end] for start, end in pairwise(edges.tolist())]


def open_clips(
    protocol: Protocol,
    split: Split = "test",
    data: Path | None = None,
    *,
    partial: bool = False,
    download: bool = False,
) -> PreparedClips:
    """The clips in `data`, or else the protocol's own, or else those that `prepare` stored."""
    source = open_source(protocol, split)
    data = data or source.own_data()
    clips = _read_through_cache(source, data, partial) if data else _default_clips(source)
    if download and not data and (clips is None or (clips.missing and not partial)):
        downloaded = fetch(source.downloads(), source.download_folder)
        clips = _read_through_cache(source, downloaded, partial)
    if clips is None:
        raise source.not_prepared()
    if clips.missing and not partial:
        raise source.incomplete(clips.missing[0])
    return clips


def prepare(
    protocol: Protocol, split: Split, data: Path | None, partial: bool, verify: bool = False
) -> PreparedClips:
    """Prepare the clips, and make them the ones that later runs use without `--data`."""
    source = open_source(protocol, split)
    if verify:
        _discard_damaged(_home(source))
    clips = open_clips(protocol, split, data, partial=partial, download=True)
    write_text(_home(source) / "default", clips.folder.name)
    return clips


def _discard_damaged(home: Path) -> None:
    with FileLock(home / ".lock"):
        for folder in filter(Path.is_dir, home.glob("[!.]*")):
            try:
                intact = PreparedClips(folder).is_intact()
            except ValueError:
                intact = False
            if not intact:
                shutil.rmtree(folder)
                notice(f"{folder} was damaged and is discarded")


def _home(source: Source) -> Path:
    return cache_folder("clips", source.protocol.name, f"v{source.protocol.version}-{source.split}")


def _default_clips(source: Source) -> PreparedClips | None:
    pointer = _home(source) / "default"
    with FileLock(pointer.with_name(".lock")):
        if pointer.exists() and (folder := pointer.with_name(pointer.read_text())).exists():
            return PreparedClips(folder)
    return None


def _read_through_cache(source: Source, data: Path, partial: bool) -> PreparedClips:
    if not data.exists():
        raise Refusal(f"{data} does not exist; {source.protocol.name} needs {source.origin}")
    fingerprint = hashlib.sha256(source.identity().encode())
    for file in visible_files(data.resolve()):
        status = file.stat()
        fingerprint.update(ascii((file, status.st_size, status.st_mtime_ns)).encode())
    # One copy for each place that data is read from, so that changed files replace their old one.
    folder = _home(source) / hashlib.sha256(bytes(data.resolve())).hexdigest()[:16]
    stamp = folder / fingerprint.hexdigest()
    with FileLock(folder.with_name(".lock")):
        if not stamp.exists():
            # Under the lock, any scratch folder is what a killed run left.
            for abandoned in folder.parent.glob(".*.partial"):
                shutil.rmtree(abandoned)
            with staged(folder) as scratch:
                scratch.mkdir()
                _write(source, data, partial, scratch)
                (scratch / stamp.name).touch()
                shutil.rmtree(folder, ignore_errors=True)
        return PreparedClips(folder)


def _write(source: Source, data: Path, partial: bool, folder: Path) -> None:
    from datasets import Features, Value
    from datasets.arrow_writer import ArrowWriter

    text, numbers = Value("string"), [Value("int32")]
    features = Features(
        name=text, video=text, shape=numbers, times=numbers, pixels=Value("large_binary")
    )
    protocol = source.protocol
    expected = protocol.clips if source.split == "test" else None
    missing, pixels, count, timed = [], PixelHash(), 0, False
    path = str(folder / "clips.arrow")
    size = protocol.frames * math.prod(protocol.frame_shape)
    together = max(1, WRITTEN_BYTES // size) if size else 1
    with (
        ArrowWriter(features=features, path=path, writer_batch_size=together) as writer,
        progress(f"Preparing {protocol.name}", expected) as advance,
    ):
        for clip in source.read(data):
            if isinstance(clip, Missing):
                if not partial:
                    raise source.incomplete(clip.cause)
                missing.append(clip.cause)
                continue
            pixels.add(clip.frames)
            values = clip.name, clip.video, clip.frames.shape, clip.times, clip.frames.tobytes()
            writer.write(dict(zip(features, values, strict=True)))
            count, timed = count + 1, bool(clip.times)
            advance(1)
        writer.finalize()
    if count == 0:
        raise Refusal(
            f"{data} has no {source.split} clip for {protocol.name}, which needs {source.origin}"
        )
    if expected and count > expected:
        raise Refusal(f"{data} gives {count:,} clips, but {protocol.name} has {expected:,}")
    if expected and count < expected and not missing:
        missing.append(f"{data.name} gives {count:,} of its {expected:,} clips")
        if not partial:
            raise source.incomplete(missing[0])
    record = {"clips": count, "missing": missing, "sha256": str(pixels), "timed": timed}
    (folder / "record.json").write_text(json.dumps(record))
