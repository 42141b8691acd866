"""For nox: prints the requirements of the models that a command's arguments name, one a line."""

import sys
from contextlib import suppress
from pathlib import Path

from benchmark.errors import Refusal
from benchmark.models.registry import find_models


def requirements_of(arguments: list[str]) -> list[str]:
    found = set()
    for argument in arguments:
        name = Path(argument).stem if argument.endswith(".json") else argument
        # Most arguments name no model, and the command itself explains a broken one.
        with suppress(Refusal, OSError):
            for entry in find_models(name.removeprefix("--model=")):
                found.update(entry.declared.requirements)
    return sorted(found)


if __name__ == "__main__":
    print("\n".join(requirements_of(sys.argv[1:])))
