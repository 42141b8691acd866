"""The commands that prepare and export clips."""

from pathlib import Path
from typing import Annotated

from benchmark.cli import options as shared
from benchmark.cli.options import flag, option
from benchmark.errors import look_up
from benchmark.protocols import DEFAULT_PROTOCOL, Split, find_protocol

SPLITS: dict[str, Split] = {"test": "test", "validation": "validation", "train": "train"}


def prepare(
    protocol: shared.ProtocolName = DEFAULT_PROTOCOL,
    data: shared.Data = None,
    split: Annotated[str, option("test, validation or train.", "NAME")] = "test",
    partial: shared.Partial = False,
    verify: Annotated[bool, flag("--verify", "Hash the cache again; rebuild if damaged.")] = False,
) -> None:
    """Download or read a data set, and cache its clips for later runs.

    The cache is in the folder that VIDBENCH_CACHE names, or else in the user's cache folder.
    """
    chosen, part = find_protocol(protocol), look_up("split", split, SPLITS)
    from benchmark.data import cache
    from benchmark.progress import notice

    for folder in cache.discard_damaged(chosen, part) if verify else ():
        notice(f"{folder} was damaged and is discarded")
    clips = cache.prepare(chosen, part, data, partial)
    print(f"{chosen.name}, {part}: {len(clips.names):,} clips in {clips.folder}")
    print(f"SHA-256 of the pixels{', verified' if verify else ''}: {clips.sha256}")


def export(
    out: Annotated[Path, option("A new .npy, .npz, .safetensors, .zip or folder.", "PATH")],
    protocol: shared.ProtocolName = DEFAULT_PROTOCOL,
    data: shared.Data = None,
    targets: Annotated[bool, flag("--targets", "Write the scored frames instead.")] = False,
    partial: shared.Partial = False,
) -> None:
    """Write a protocol's inputs, for a model in another framework."""
    chosen = find_protocol(protocol)
    from benchmark import exporting

    clips = exporting.export(chosen, out, data, targets, partial)
    print(f"Wrote {clips:,} clips to {out}, as 8-bit levels from 0 to 255")
    if not targets:
        shape = clips, chosen.steps, *chosen.frame_shape
        print(f"`vidbench score` takes predictions of the shape {shape}, in the same order")
