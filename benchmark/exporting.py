"""Writes a protocol's clips out, for a model that lives in another framework."""

from pathlib import Path

from benchmark.data.cache import open_clips
from benchmark.files.writers import clip_writer
from benchmark.progress import progress
from benchmark.protocols import Protocol
from benchmark.tasks import task_of


def export(protocol: Protocol, out: Path, data: Path | None, targets: bool, partial: bool) -> int:
    """Write the inputs, or the targets, in the protocol's order, and return the number of clips."""
    clips, task = open_clips(protocol, "test", data, partial=partial), task_of(protocol)
    key, cut = ("targets", task.targets) if targets else ("inputs", task.inputs)
    with (
        clip_writer(out, clips.names, key) as write,
        progress("Exporting", len(clips.names)) as advance,
    ):
        for index in range(len(clips.names)):
            write(cut(clips.frames(index)[None]))
            advance(1)
    return len(clips.names)
