"""The commands that produce results."""

from pathlib import Path
from typing import Annotated, Any

from benchmark.cli import options as shared
from benchmark.cli.options import flag, option
from benchmark.protocols import DEFAULT_PROTOCOL, find_protocol

RUNS = Path("runs")


def evaluate(
    model: Annotated[list[str], option("A name or a folder. Repeat it for several.", "NAME")],
    protocol: shared.ProtocolName = DEFAULT_PROTOCOL,
    data: shared.Data = None,
    weights: Annotated[str | None, option("Another key, a path or hf://...", "REF")] = None,
    option: Annotated[list[str] | None, option("An option of the model.", "KEY=VALUE")] = None,
    metrics: shared.Metrics = None,
    convention: shared.Conventions = None,
    samples: Annotated[int, option("Also report the best of K calls.", "K", min=1)] = 1,
    seed: Annotated[int, option("Seeds the model.", "N")] = 0,
    limit: Annotated[int | None, option("Only the first N clips.", "N", min=1)] = None,
    partial: shared.Partial = False,
    allow_overshoot: shared.AllowOvershoot = False,
    device: shared.Device = None,
    batch_size: shared.BatchSize = None,
    save_predictions: Annotated[
        Path | None, option("A new .npy, .npz, .safetensors, .zip or folder.", "PATH")
    ] = None,
    out: shared.Out = RUNS,
    record: Annotated[bool, flag("--record", "Also write the result under results/.")] = False,
    json: shared.Json = False,
) -> None:
    """Run models on a protocol, and measure their scores and cost."""
    given = _given(locals(), "model", "protocol", "option", "json")
    from benchmark.declarations import parse_assignments, validate
    from benchmark.models.registry import find_models
    from benchmark.settings import EvaluateSettings

    given["options"] = parse_assignments(option or [])
    settings = validate(EvaluateSettings, given, "evaluate")
    entries = [entry for name in dict.fromkeys(model) for entry in find_models(name)]
    chosen = find_protocol(protocol)
    settings.conventions()  # A misspelt name is refused before torch takes seconds to load.

    from benchmark.cli.display import show
    from benchmark.evaluation import evaluate_models

    show(evaluate_models([*entries], chosen, settings), json)


def score(
    predictions: Annotated[Path, option("An array file, a video, a folder or a zip.", "PATH")],
    protocol: Annotated[str | None, option(shared.PROTOCOL_HELP, "NAME")] = None,
    data: shared.Data = None,
    targets: Annotated[Path | None, option("True frames, in place of a protocol.", "PATH")] = None,
    metrics: shared.Metrics = None,
    convention: shared.Conventions = None,
    partial: shared.Partial = False,
    allow_overshoot: shared.AllowOvershoot = False,
    model: Annotated[str | None, option("The name to put in the result.", "NAME")] = None,
    device: shared.Device = None,
    batch_size: shared.BatchSize = None,
    out: shared.Out = RUNS,
    json: shared.Json = False,
) -> None:
    """Score predictions that are already in files."""
    given = _given(locals(), "json")
    from benchmark.cli.display import show
    from benchmark.declarations import validate
    from benchmark.scoring import score_files
    from benchmark.settings import ScoreSettings

    show(score_files(validate(ScoreSettings, given, "score")), json)


def _given(arguments: dict[str, Any], *left_out: str) -> dict[str, Any]:
    return {
        key: value for key, value in arguments.items() if key not in left_out and value is not None
    }
