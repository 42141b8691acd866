"""Protocols on a user's own videos, declared in a TOML file."""

import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, PositiveInt

from benchmark import limits
from benchmark.declarations import Declaration, read_toml, validate
from benchmark.errors import Refusal
from benchmark.models.manifest import NAME
from benchmark.protocols import PROTOCOLS, Protocol

Size = Annotated[
    tuple[PositiveInt, PositiveInt],
    BeforeValidator(lambda size: (size, size) if isinstance(size, int) else size),
]


class Custom(Declaration):
    task: Literal["prediction"] = "prediction"
    name: str | None = Field(None, pattern=f"^{NAME}$")
    description: str = "Your own videos"
    version: PositiveInt = 1
    data: str = Field(min_length=1)
    context: PositiveInt
    steps: PositiveInt
    size: Size
    channels: Literal[1, 3] = 3
    # Frames from the start of one clip to the start of the next. By default they do not overlap.
    stride: PositiveInt | None = None
    weights: str = "natural"
    # For a `datasets` table: the split, and the column that holds the videos.
    split: str = "test"
    column: str | None = None


def read_custom(path: Path) -> Custom:
    return validate(Custom, read_toml(path), path)


def load_custom(path: Path) -> Protocol:
    declared = read_custom(path)
    name = declared.name or re.sub(r"[^\w-]", "_", path.stem)
    if name.lower() in PROTOCOLS:
        raise Refusal(f"{path}: {name} is a standard protocol; give this one another `name`")
    limits.check_frame(path, *declared.size)
    limits.check_length(path, declared.context + declared.steps)
    return Protocol(
        name=name,
        description=declared.description,
        source="own:OwnVideos",
        context=declared.context,
        steps=declared.steps,
        channels=declared.channels,
        height=declared.size[0],
        width=declared.size[1],
        clips=None,
        weights=declared.weights,
        version=declared.version,
        file=path.absolute(),
    )
