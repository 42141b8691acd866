"""Imports a model's code from its folder, apart from every other model's."""

import hashlib
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module, invalidate_caches
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from benchmark.errors import Refusal
from benchmark.models.manifest import ModelEntry, Setup

PACKAGE_PREFIX = "_vidbench_model_"
_on_path: list[Path] = []


def import_builder(entry: ModelEntry) -> Callable[[Setup], Any]:
    """Import the entry as part of a package of its own, so that two `model.py` never collide."""
    file, function = entry.declared.entry.rsplit(":", 1)
    folder = entry.folder.resolve()
    if not (folder / file).is_file():
        raise Refusal(f"{entry.name}: its entry {entry.folder / file} does not exist")
    package = f"{PACKAGE_PREFIX}{hashlib.sha256(bytes(folder)).hexdigest()[:12]}"
    _forget_model_modules()
    spec = ModuleSpec(package, None, is_package=True)
    spec.submodule_search_locations = [str(folder)]
    sys.modules[package] = module_from_spec(spec)
    # Research code imports its neighbours by their bare names, so its folder goes on the path.
    sys.path.insert(0, str(folder))
    _on_path.append(folder)
    invalidate_caches()
    module = import_module(".".join([package, *Path(file).with_suffix("").parts]))
    if not hasattr(module, function):
        raise Refusal(f"{entry.name}: {entry.folder / file} has no function {function}")
    builder: Callable[[Setup], Any] = getattr(module, function)
    return builder


def _forget_model_modules() -> None:
    """Drop the last model's neighbours, or the next model's `network.py` would be that one's."""
    while _on_path:
        folder = _on_path.pop()
        with suppress(ValueError):
            sys.path.remove(str(folder))
        neighbours = {path.stem for path in folder.glob("*")}
        neighbours -= {"benchmark", "baselines", "__main__"}
        own = {top for top in neighbours & sys.modules.keys() if _lies_in(sys.modules[top], folder)}
        for name in list(sys.modules):
            if name.startswith(PACKAGE_PREFIX) or name.partition(".")[0] in own:
                del sys.modules[name]


def _lies_in(module: ModuleType, folder: Path) -> bool:
    names = vars(module)
    places = [names["__file__"]] if names.get("__file__") else names.get("__path__", ())
    return any(Path(place).is_relative_to(folder) for place in places)
