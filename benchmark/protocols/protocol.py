"""What a protocol declares."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

Split = Literal["test", "validation", "train"]


@dataclass(frozen=True)
class Protocol:
    """A fixed list of clips for one task. Any change to its clips raises `version`."""

    name: str
    description: str
    # The `module:Class` below `benchmark.data` that reads it: a name, so that listing stays quick.
    source: str
    # The frames given and scored, and their shape. 0 stands for what differs between clips.
    context: int
    steps: int
    channels: int
    height: int
    width: int
    clips: int | None
    weights: str
    task: str = "prediction"
    primary: str = "psnr"
    version: int = 1
    # The declaration of a protocol on a user's own videos.
    file: Path | None = None

    @classmethod
    def of_targets(cls, path: Path, **fields: Any) -> "Protocol":
        """What stands for a protocol where the truth is a user's own files."""
        return cls(name="targets", description=path.name, source="", weights="natural", **fields)

    @property
    def frames(self) -> int:
        return self.context + self.steps

    @property
    def frame_shape(self) -> tuple[int, int, int]:
        return self.channels, self.height, self.width

    @property
    def cut(self) -> str:
        return f"{self.context}→{self.steps or 'all'}"

    @property
    def size(self) -> str:
        return f"{self.width}x{self.height}" if self.height else "varies"

    @property
    def argument(self) -> str:
        """What `--protocol` is given to choose it."""
        return self.file.name if self.file else self.name
