"""Builds a model from its entry, or takes a caller's own, ready to be called under guard."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any

import torch

from benchmark.data.cache import training_moments
from benchmark.errors import Refusal, look_up
from benchmark.isolation import State
from benchmark.models.arrays import NumpyModel, is_same
from benchmark.models.building import Plan, build_model, seed_everything
from benchmark.models.code import Code
from benchmark.models.guard import Guard
from benchmark.models.importing import OwnModules
from benchmark.models.manifest import ModelEntry
from benchmark.models.networks import borrowed, device_of, networks_of
from benchmark.models.remote import RemoteModel
from benchmark.models.setup import Setup
from benchmark.models.weights import Weights, choose_weights
from benchmark.protocols import Protocol
from benchmark.settings import ModelSettings
from benchmark.storage import content_digest, visible_files
from benchmark.worker.process import find_interpreter


@dataclass(frozen=True)
class LoadedModel:
    name: str
    call: Callable[..., Any]
    guard: Guard
    # Where its inputs go.
    device: torch.device
    entry: ModelEntry | None = None
    options: dict[str, Any] = field(default_factory=dict)
    weights: Weights | None = None
    weights_sha256: str | None = None
    code: Code | None = None

    @contextmanager
    def running(self, call: str, seed: int | None = None) -> Iterator[None]:
        """Without a seed, its generators go on from where its last call left them."""
        with self.guard.running(call), torch.no_grad():
            if isinstance(self.call, RemoteModel):
                self.call.begin(call, seed)
            elif seed is not None:
                seed_everything(seed)
            yield

    @property
    def worker_versions(self) -> dict[str, str] | None:
        return self.call.versions if isinstance(self.call, RemoteModel) else None

    def left_as(self, calls: list[tuple], fresh: list[tuple]) -> bool:
        """Whether the calls just made have left their arguments equal to `fresh` ones."""
        # These two were given arguments of their own, and keep those of the last call.
        if isinstance(self.call, RemoteModel):
            return self.call.left_as(fresh[-1])
        if isinstance(self.call, NumpyModel):
            return is_same(self.call.arguments, fresh[-1])
        return is_same(calls, fresh)

    def close(self) -> None:
        if isinstance(self.call, RemoteModel):
            self.call.close()


@contextmanager
def borrow(
    model: Callable[..., Any], device: torch.device, callers: State | None
) -> Iterator[LoadedModel]:
    """A live callable runs where its networks are, and under its caller's own settings."""
    name, networks = getattr(model, "__name__", type(model).__name__), networks_of(model)
    with borrowed(networks):
        yield LoadedModel(name, model, Guard(name, state=callers), device_of(networks) or device)


def load(
    entry: ModelEntry,
    protocol: Protocol,
    device: torch.device,
    seed: int = 0,
    weights: str | PathLike[str] | None = None,
    options: dict[str, Any] | None = None,
    settings: ModelSettings | None = None,
) -> LoadedModel:
    settings = settings or ModelSettings.model_validate({})
    entry.check_task(protocol)
    if entry.declared.predictions:
        raise Refusal(
            f"{entry.name} gives predictions and no code; "
            f"see `vidbench score --predictions PATH --model {entry.name}`"
        )
    chosen = choose_weights(entry, protocol.weights, weights)
    path = chosen.locate().absolute() if chosen else None
    for key, value in (options or {}).items():
        if entry.declared.options:
            look_up("option", key, entry.declared.options)
        default = entry.declared.options.get(key, "")
        if isinstance(value, str) and not isinstance(default, str):
            raise Refusal(f"the option {key} is the text {value!r}, but its default is {default!r}")
    merged = entry.declared.options | (options or {})
    shapes = protocol.context, protocol.steps, *protocol.frame_shape
    digest = content_digest(path) if path else None
    declared, folder = entry.declared, entry.folder.resolve()
    code = Code(folder, visible_files(folder))
    setup = Setup(path, device, seed, dict(merged), protocol.weights, *shapes)
    if moments := training_moments(protocol, settings.data):
        setup = replace(setup, mean=moments[0], std=moments[1])
    plan = Plan(entry.name, folder, declared.entry, declared.arrays)
    if interpreter := _interpreter(entry, settings.python, settings.yes):
        guard, device = Guard(entry.name), torch.device("cpu")
        model: Callable[..., Any] = RemoteModel(
            interpreter, plan, setup, code, declared.requirements
        )
    else:
        guard = Guard(entry.name, OwnModules(code))
        with guard.running("build(setup)"):
            model = build_model(plan, setup)
    return LoadedModel(entry.name, model, guard, device, entry, merged, chosen, digest, code)


def _interpreter(entry: ModelEntry, given: Path | None, yes: bool) -> Path | None:
    """None for our own process."""
    if given:
        return find_interpreter(given)
    if not (entry.declared.python or entry.declared.requirements):
        return None
    from benchmark.worker.environments import interpreter_for

    return interpreter_for(entry.name, entry.declared.python, entry.declared.requirements, yes)
