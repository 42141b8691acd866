"""The Python interface. Keyword arguments are the commands' options, with underscores."""

from collections.abc import Callable
from dataclasses import replace
from os import PathLike
from typing import Any, TypeVar

from benchmark.declarations import validate
from benchmark.errors import Refusal
from benchmark.models.registry import find_model
from benchmark.protocols import DEFAULT_PROTOCOL, PROTOCOLS, find_protocol
from benchmark.results.schema import Result
from benchmark.settings import EvaluateSettings, ScoreSettings, Settings

Location = str | PathLike[str]
Chosen = TypeVar("Chosen", bound=Settings)


def evaluate(
    model: Location | Callable[..., Any], protocol: Location = DEFAULT_PROTOCOL, **settings: Any
) -> Result:
    """Evaluate a model's name, its folder or a live callable. Only `out` makes it write a run."""
    from benchmark.evaluation import evaluate_models

    chosen = _one_convention(validate(EvaluateSettings, settings, "evaluate"))
    subject = model if callable(model) else find_model(model)
    return evaluate_models([subject], find_protocol(protocol), chosen)[0].result


def score(
    predictions: Location,
    protocol: Location | None = None,
    targets: Location | None = None,
    **settings: Any,
) -> Result:
    """Score a file or folder of predictions against either a protocol or targets."""
    from benchmark.scoring import score_files

    settings |= {"predictions": predictions, "protocol": protocol, "targets": targets}
    return score_files(_one_convention(validate(ScoreSettings, settings, "score")))[0].result


def load_model(
    name: Location,
    protocol: Location | None = None,
    weights: Location | None = None,
    *,
    device: str = "cpu",
    seed: int = 0,
    options: dict[str, Any] | None = None,
) -> Callable[..., Any]:
    """A model's callable, built for a protocol. `weights` is a key or a reference.

    Without a protocol it is built for the first one that asks for that key, or else for the
    default one's shapes.
    """
    from benchmark.devices import choose_device
    from benchmark.models.loader import load

    entry = find_model(name)
    if protocol is None:
        protocol = next((each.name for each in PROTOCOLS.values() if each.weights == weights), None)
    chosen = find_protocol(protocol or DEFAULT_PROTOCOL)
    if protocol is None and weights is not None:
        chosen = replace(chosen, weights="unknown")
    return load(entry, chosen, choose_device(device), seed, weights, options).call


def _one_convention(settings: Chosen) -> Chosen:
    if len(settings.conventions()) > 1:
        raise Refusal("a call returns one result, so it takes one convention")
    return settings
