"""`model.toml`, and what a model's `build` function is given. Reading one runs no model code."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BeforeValidator, Field, JsonValue, field_validator

from benchmark.declarations import Declaration, read_toml, validate
from benchmark.errors import Refusal, look_up
from benchmark.tasks import TASKS

if TYPE_CHECKING:
    import torch

MANIFEST = "model.toml"
NAME = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}"

# People write `version = 2` as readily as `version = "2"`.
Version = Annotated[str, BeforeValidator(str)]
# One text for all of a model's weights, or one for each weights key.
ByWeights = str | dict[str, str]


@dataclass(frozen=True)
class Setup:
    weights: Path | None
    device: "torch.device"
    seed: int
    options: dict[str, Any]
    # The protocol's weights key, which names its data set, and its shapes. `context` frames are
    # given and `steps` are scored. A shape that differs from clip to clip is 0.
    weights_key: str
    context: int
    steps: int
    channels: int
    height: int
    width: int

    def check_options(self, *known: str) -> None:
        """Refuse any other option, so that a misspelt one is not silently ignored."""
        if unknown := sorted(self.options.keys() - set(known)):
            raise Refusal(
                f"unknown option {unknown[0]!r}; the model has {', '.join(known) or 'none'}"
            )


class Declared(Declaration):
    task: str
    entry: str
    description: str
    version: Version = "1"
    authors: str | list[str] = ""
    paper: str = ""
    licence: str = ""
    training_data: ByWeights = ""
    training_compute: ByWeights = ""
    options: dict[str, JsonValue] = Field(default_factory=dict)
    weights: dict[str, str] = Field(default_factory=dict)
    # What to tell someone who asks for a weights key that is not there.
    weights_help: str = ""

    @field_validator("task")
    @classmethod
    def _is_known(cls, task: str) -> str:
        look_up("task", task, TASKS)
        return task

    @field_validator("entry")
    @classmethod
    def _names_a_function(cls, entry: str) -> str:
        if not re.fullmatch(r".+\.py:\w+", entry):
            raise ValueError("write a file and a function, as in model.py:build")
        return entry

    def budget(self, key: str | None) -> list[str]:
        """The training data and the training compute of one set of weights."""
        return [
            (text if isinstance(text, str) else text.get(key or "")) or "not stated"
            for text in (self.training_data, self.training_compute)
        ]


class _Manifest(Declaration):
    models: dict[str, Declared] = Field(min_length=1)


@dataclass(frozen=True)
class ModelEntry:
    name: str
    folder: Path
    declared: Declared

    def weights_key(self, wanted: str) -> str | None:
        """The key that serves a protocol which asks for `wanted`."""
        return next((key for key in (wanted, "default") if key in self.declared.weights), None)


def read_manifest(folder: Path) -> list[ModelEntry]:
    path = folder / MANIFEST
    models = validate(_Manifest, read_toml(path), path).models
    for name in models:
        if not re.fullmatch(NAME, name):
            raise Refusal(f"{path}: the name {name!r} must be of letters, digits, '_', '.' and '-'")
    return [ModelEntry(name, folder, declared) for name, declared in models.items()]
