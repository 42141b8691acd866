"""The Python interface. Keyword arguments are the commands' options, with underscores."""

from collections.abc import Callable
from dataclasses import replace
from os import PathLike
from typing import Any, TypeVar

from benchmark.config import validate
from benchmark.errors import Refusal
from benchmark.isolation import as_guest
from benchmark.models.registry import find_model
from benchmark.protocols import default_protocol, find_protocol
from benchmark.results.schema import Result
from benchmark.settings import EvaluateSettings, ModelSettings, ScoreSettings, Settings

Location = str | PathLike[str]
Chosen = TypeVar("Chosen", bound=Settings)


def evaluate(
    model: Location | Callable[..., Any], protocol: Location | None = None, **settings: Any
) -> Result:
    """Evaluate a model's name, its folder or a live callable. Only `out` makes it write a run."""
    with as_guest() as callers:
        from benchmark.running.evaluation import evaluate_models

        chosen = _one_convention(validate(EvaluateSettings, settings, "evaluate"))
        subject = model if callable(model) else find_model(model)
        task = "prediction" if callable(subject) else subject.declared.task
        found = find_protocol(protocol or default_protocol(task).name)
        return evaluate_models([subject], found, chosen, callers=callers)[0].result


def score(
    predictions: Location | Any,
    protocol: Location | None = None,
    targets: Location | Any | None = None,
    **settings: Any,
) -> Result:
    """Score predictions against a protocol or targets. Both may be paths, tensors or arrays."""
    settings |= {"predictions": predictions, "protocol": protocol, "targets": targets}
    with as_guest():
        from benchmark.running.scoring import score_files

        return score_files(_one_convention(validate(ScoreSettings, settings, "score")))[0].result


def load_model(
    name: Location,
    protocol: Location | None = None,
    weights: Location | None = None,
    *,
    device: str = "cpu",
    seed: int = 0,
    options: dict[str, Any] | None = None,
    python: Location | None = None,
    yes: bool = False,
) -> Callable[..., Any]:
    """A model's callable, built for a protocol. `weights` is a key or a reference.

    Without a protocol it is built for the first of its task that asks for that key, or else for
    the default one's shapes.
    """
    entry = find_model(name)
    chosen = find_protocol(protocol) if protocol else default_protocol(entry.declared.task, weights)
    if protocol is None and weights not in (None, chosen.weights):
        chosen = replace(chosen, weights="unknown")
    with as_guest():
        from benchmark.devices import choose_device
        from benchmark.models.loader import load

        settings = validate(ModelSettings, {"python": python, "yes": yes}, "load_model")
        return load(entry, chosen, choose_device(device), seed, weights, options, settings).call


def _one_convention(settings: Chosen) -> Chosen:
    if len(set(settings.convention)) > 1 or "all" in settings.convention:
        raise Refusal("a call returns one result, so it takes one convention")
    return settings
