"""The commands that produce results."""

import functools
from itertools import groupby, product
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from benchmark.cli import options as shared
from benchmark.cli.options import flag, option
from benchmark.errors import Refusal
from benchmark.protocols import TASKS, Protocol, default_protocol, find_protocol

if TYPE_CHECKING:
    from benchmark.models.manifest import ModelEntry

RUNS = Path("runs")
SEVERAL = "Repeat it for several."
Name = Annotated[str | None, option("A label. Runs that share one are seeds of a row.", "TEXT")]
Examples = Annotated[
    str | None, option("How many clips' frames to keep, or which: CLIP,CLIP.", "N|CLIPS")
]
Protocols = Annotated[list[str] | None, option(f"{shared.PROTOCOL_HELP} {SEVERAL}", "NAME")]


def evaluate(
    model: Annotated[list[str], option(f"A name or a folder. {SEVERAL}", "NAME")],
    protocol: Protocols = None,
    data: shared.Data = None,
    split: shared.Split = "test",
    weights: Annotated[
        list[str] | None, option(f"A key such as kth, a path or hf://... {SEVERAL}", "REF")
    ] = None,
    option: Annotated[list[str] | None, option("An option of the model.", "KEY=VALUE")] = None,
    metrics: shared.Metrics = None,
    convention: shared.Conventions = None,
    samples: Annotated[
        int, option("Take K random samples a clip, and report the best too.", "K", min=1)
    ] = 1,
    seed: Annotated[int, option("Seeds the model.", "N")] = 0,
    limit: Annotated[int | None, option("Only the first N clips.", "N", min=1)] = None,
    partial: shared.Partial = False,
    allow_overshoot: shared.AllowOvershoot = False,
    no_cost: Annotated[bool, flag("--no-cost", "Skip parameters, FLOPs and time.")] = False,
    name: Name = None,
    examples: Examples = None,
    python: shared.Python = None,
    yes: shared.Yes = False,
    device: shared.Device = None,
    batch_size: shared.BatchSize = None,
    save_predictions: Annotated[
        Path | None, option("A new .npy, .npz, .safetensors, .zip or folder.", "PATH")
    ] = None,
    resume: Annotated[Path | None, option("The folder of an unfinished run.", "RUN")] = None,
    out: shared.Out = RUNS,
    record: shared.Record = False,
    json: shared.Json = False,
) -> None:
    """Run models on protocols, and measure their scores and cost.

    Each combination of model, weights and protocol gives one result. Without --protocol, a model
    runs on the bundled protocol of its task.
    """
    given = _given(locals(), "model", "protocol", "weights", "option", "no_cost", "json")
    from benchmark.config import parse_assignments, validate
    from benchmark.models.code import SHIPPED
    from benchmark.models.registry import find_models
    from benchmark.settings import EvaluateSettings

    given |= {"options": parse_assignments(option or []), "cost": not no_cost}
    settings = validate(EvaluateSettings, given, "evaluate")
    entries = [entry for each in dict.fromkeys(model) for entry in find_models(each)]
    shipped = [entry for entry in entries if entry.folder.parent == SHIPPED]
    matched = _match(entries, protocol or [])
    # Beside a user's models, --python is for those alone: their environment lacks our packages.
    ours = shipped if python and shipped != entries else []
    groups = [(x, [*own]) for x, models in matched for _, own in groupby(models, ours.__contains__)]
    plan = list(product(groups, _each(weights)))
    for (chosen, _), _ in plan:
        settings.conventions(chosen)  # A misspelt name is refused before torch takes seconds.
    if name and len(entries) > 1 and shipped:
        raise Refusal("--name makes its runs seeds of one model, so evaluate a baseline without it")
    if len(plan) > 1 and resume:
        raise Refusal("--resume takes the one protocol and the weights of the unfinished run")
    if save_predictions and len(plan) * len(entries) > 1:
        raise Refusal("--save-predictions takes one model, one protocol and one set of weights")

    from benchmark.cli.study import Job, run_study
    from benchmark.running.distributed import joined
    from benchmark.running.evaluation import evaluate_models

    def job(models: list["ModelEntry"], chosen: Protocol, reference: str | None) -> Job:
        """Models run together, to share the work on the truth, and alone if one of them fails."""
        interpreter = None if models[0] in ours else settings.python
        own = settings.model_copy(update={"weights": reference, "python": interpreter})
        apart = len(models) > 1 and not resume and processes.size == 1
        parts = [job([each], chosen, reference) for each in models if apart]
        label = reference if len(_each(weights)) > 1 else None
        return Job(lambda: evaluate_models([*models], chosen, own, processes), label or "", parts)

    with joined() as processes:
        run_study([job(models, chosen, reference) for (chosen, models), reference in plan], json)


def _match(
    entries: list["ModelEntry"], names: list[str]
) -> list[tuple[Protocol, list["ModelEntry"]]]:
    """Each protocol with the models of its task. None of either may be left over."""
    tasks = dict.fromkeys(entry.declared.task for entry in entries)
    protocols = list(dict.fromkeys(map(find_protocol, names))) or list(map(default_protocol, tasks))
    for entry in entries:
        if all(each.task != entry.declared.task for each in protocols):
            entry.check_task(protocols[0])
    for each in protocols:
        if each.task not in tasks:
            entries[0].check_task(each)
    return [(each, [x for x in entries if x.declared.task == each.task]) for each in protocols]


def score(
    predictions: Annotated[
        list[Path], option(f"An array file, a video, a folder or a zip. {SEVERAL}", "PATH")
    ],
    protocol: Protocols = None,
    data: shared.Data = None,
    split: shared.Split = "test",
    targets: Annotated[Path | None, option("The truth, in place of a protocol.", "PATH")] = None,
    task: Annotated[str | None, option(f"With --targets: {', '.join(TASKS)}.", "NAME")] = None,
    physical: Annotated[
        bool, flag("--physical", "The values are measurements, not pixels.")
    ] = False,
    latitude: Annotated[
        Path | None,
        option("With --physical: an array of each row's latitude, to weight by.", "PATH"),
    ] = None,
    range: Annotated[str | None, option("With --physical: for PSNR and SSIM.", "LOW,HIGH")] = None,
    thresholds: Annotated[str | None, option("With --physical: for CSI.", "LIST")] = None,
    metrics: shared.Metrics = None,
    convention: shared.Conventions = None,
    samples: Annotated[int, option("The files hold K random samples a clip.", "K", min=1)] = 1,
    uses: Annotated[str | None, option("actions, if the model was given them.", "NAME")] = None,
    partial: shared.Partial = False,
    allow_overshoot: shared.AllowOvershoot = False,
    model: Annotated[str | None, option("The model's name. Default: the file's.", "NAME")] = None,
    name: Name = None,
    examples: Examples = None,
    device: shared.Device = None,
    batch_size: shared.BatchSize = None,
    out: shared.Out = RUNS,
    record: shared.Record = False,
    json: shared.Json = False,
) -> None:
    """Score predictions that are already in files. Each combination gives one result."""
    given = _given(locals(), "predictions", "protocol", "json")
    from benchmark.cli.study import Job, run_study
    from benchmark.config import validate
    from benchmark.running.scoring import score_files
    from benchmark.settings import ScoreSettings

    paths, jobs = list(dict.fromkeys(predictions)), []
    for chosen, path in product(_each(protocol), paths):
        named = {"protocol": chosen, "predictions": path}
        settings = validate(ScoreSettings, given | _given(named), "score")
        jobs.append(Job(functools.partial(score_files, settings), str(path) * (len(paths) > 1)))
    run_study(jobs, json)


def _each(values: list[str] | None) -> list[str | None]:
    return list(dict.fromkeys(values or ())) or [None]


def _given(arguments: dict[str, Any], *left_out: str) -> dict[str, Any]:
    return {
        key: value for key, value in arguments.items() if key not in left_out and value is not None
    }
