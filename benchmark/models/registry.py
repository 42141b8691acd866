"""Finds the baselines, and the submissions below the working folder."""

from dataclasses import dataclass, field
from importlib.util import find_spec
from os import PathLike
from pathlib import Path

from benchmark.errors import Refusal, look_up
from benchmark.models.manifest import MANIFEST, ModelEntry, read_manifest

SUBMISSIONS = Path("submissions")


@dataclass
class Registry:
    entries: dict[str, ModelEntry] = field(default_factory=dict)
    # Why a folder could not be read, by its name. One broken manifest never hides the others.
    faults: dict[str, str] = field(default_factory=dict)


def discover() -> Registry:
    baselines = find_spec("baselines")
    roots = [Path(baselines.origin).parent] if baselines and baselines.origin else []
    registry = Registry()
    for root in (*roots, SUBMISSIONS):
        for manifest in sorted(root.glob(f"*/{MANIFEST}")):
            try:
                entries = {entry.name: entry for entry in read_manifest(manifest.parent)}
                if taken := sorted(entries.keys() & registry.entries.keys()):
                    raise Refusal(f"{manifest}: another folder already has a model {taken[0]}")
                registry.entries |= entries
            except Refusal as fault:
                registry.faults[manifest.parent.name] = str(fault)
    return registry


def find_models(name: str | PathLike[str]) -> list[ModelEntry]:
    """The model of that name, or every model that a folder declares."""
    if not isinstance(name, str | PathLike):
        raise Refusal(f"a model is one name or folder, not a {type(name).__name__}")
    registry, path = discover(), Path(name)
    if isinstance(name, str) and name in registry.entries:
        return [registry.entries[name]]
    folder = path.parent if path.name == MANIFEST else path
    if (folder / MANIFEST).is_file():
        return read_manifest(folder)
    if str(name) in registry.faults:
        raise Refusal(registry.faults[str(name)])
    if len(path.parts) > 1:
        raise Refusal(f"{folder} is not a folder with a {MANIFEST}")
    if registry.faults:
        fault = next(iter(registry.faults.values()))
        raise Refusal(f"unknown model {str(name)!r}, unless it is in a faulty manifest: {fault}")
    return [look_up("model", str(name), registry.entries)]


def find_model(name: str | PathLike[str]) -> ModelEntry:
    first, *others = find_models(name)
    if others:
        names = ", ".join(entry.name for entry in (first, *others))
        raise Refusal(f"{name} declares several models; name one of {names}")
    return first
