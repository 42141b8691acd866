"""Reading the TOML files that people write: manifests, protocols and recipes."""

import tomllib
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from benchmark.errors import Refusal, blaming

Model = TypeVar("Model", bound=BaseModel)
PYTHON_SPELLING = {"True": "true", "False": "false"}


class Declaration(BaseModel):
    """A record that refuses unknown keys, so that a misspelt one is never silently ignored."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


def read_toml(path: Path) -> dict[str, Any]:
    with blaming(f"{path} cannot be read as TOML in UTF-8"):
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))


def validate(schema: type[Model], content: object, source: object) -> Model:
    try:
        return schema.model_validate(content)
    except ValidationError as error:
        faults = []
        for fault in error.errors()[:3]:
            cause = "unknown key" if fault["type"] == "extra_forbidden" else fault["msg"]
            place = ".".join(map(str, fault["loc"]))
            faults.append(f"{place}: {cause}".removeprefix(": ").replace("Value error, ", ""))
        raise Refusal(f"{source}: {'; '.join(faults)}") from error


def parse_assignments(assignments: list[str]) -> dict[str, Any]:
    """Read `KEY=VALUE` arguments. A value is TOML where it can be, and text otherwise."""
    parsed = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not (key and equals):
            raise Refusal(f"{assignment!r} is not of the form KEY=VALUE")
        try:
            parsed[key] = tomllib.loads(f"value = {PYTHON_SPELLING.get(text, text)}")["value"]
        except tomllib.TOMLDecodeError:
            parsed[key] = text
    return parsed
