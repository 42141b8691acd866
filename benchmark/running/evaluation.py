"""Evaluates models on a protocol, from the request to the results."""

import tempfile
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path

from benchmark.cost.measure import measure_cost
from benchmark.devices import choose_device, describe_hardware
from benchmark.errors import Refusal
from benchmark.isolation import State
from benchmark.models.loader import LoadedModel, borrow, load
from benchmark.models.manifest import ModelEntry
from benchmark.progress import keeping_notices
from benchmark.protocols import PROTOCOLS, Protocol
from benchmark.results.eligibility import check_recordable, require_standard_data
from benchmark.results.provenance import git_commit, without_folders
from benchmark.results.schema import Cost
from benchmark.running.aggregate import Aggregator, Contestant, Outcome
from benchmark.running.check import check_entry
from benchmark.running.distributed import ProcessGroup
from benchmark.running.loop import Done, EvaluationLoop
from benchmark.running.resume import ResumeFolder
from benchmark.settings import EvaluateSettings
from benchmark.storage import require_writable, run_name, scratch_space
from benchmark.tasks import task_of
from benchmark.tasks.task import BatchScores, TaskClips

Model = ModelEntry | Callable
Loop = EvaluationLoop[TaskClips, object, object]


def evaluate_models(
    models: list[Model],
    protocol: Protocol,
    settings: EvaluateSettings,
    group: ProcessGroup | None = None,
    callers: State | None = None,
) -> list[Outcome]:
    """The models see each batch in turn, so that they share the work on its truth.

    `callers` are the process's settings under which a live callable runs.
    """
    _check_request(models, protocol, settings)
    # Frames may be read while a model has moved to a folder of its own.
    settings = settings.model_copy(update={"data": settings.data and settings.data.absolute()})
    settings.conventions(protocol)
    device = choose_device(settings.device)
    if settings.record:
        _admit(models, protocol, settings)
    chosen = settings.seed, settings.weights, settings.options
    with keeping_notices() as notices, ExitStack() as stack:
        loaded = [
            stack.enter_context(
                closing(load(model, protocol, device, *chosen, settings))
                if isinstance(model, ModelEntry)
                else borrow(model, device, callers)
            )
            for model in models
        ]
        loop = EvaluationLoop(task_of(protocol, settings.split), loaded, settings, device)
        if group and group.rank > 0:
            loop.run(group, set(), lambda scored: None)
            return []
        return _lead(loop, group or ProcessGroup(), notices)


def _check_request(models: list[Model], protocol: Protocol, settings: EvaluateSettings) -> None:
    entries = [model if isinstance(model, ModelEntry) else None for model in models]
    if settings.record:
        check_recordable(entries, protocol, settings)
    if settings.save_predictions and len(models) > 1:
        raise Refusal("--save-predictions takes one model")
    if None in entries and (settings.weights or settings.options):
        raise Refusal("a live callable takes neither weights nor options")
    if None in entries and settings.python:
        raise Refusal("a live callable cannot run under another interpreter; give it a model.toml")
    if None in entries and settings.resume:
        raise Refusal("a live callable cannot resume, since nothing shows that it is unchanged")
    if settings.out:
        require_writable(settings.out)


def _admit(models: list[Model], protocol: Protocol, settings: EvaluateSettings) -> None:
    """Find out before the run that its data, or a model, could not be recorded."""
    clips = task_of(protocol).open_clips(settings.data, partial=False)
    require_standard_data(protocol, clips.status)
    for entry in models:
        assert isinstance(entry, ModelEntry)
        try:
            list(check_entry(entry, protocol, settings))
        except Refusal as fault:
            raise Refusal(f"--record needs a model that passes `check`: {fault}") from fault


def _lead(loop: Loop, group: ProcessGroup, notices: list[str]) -> list[Outcome]:
    """Score what an earlier run has left to do, and make the results."""
    scores = Aggregator(loop.task.protocol, loop.settings, loop.scorer, loop.clips)
    with ExitStack() as stack:
        folder = _resume_folder(loop, stack)
        if path := loop.settings.save_predictions:
            writer = loop.task.writer(loop.clips, loop.count, loop.settings.samples, path)
            save = stack.enter_context(writer)
        with scores.collecting(loop.count) as add:
            for scored in folder.read() if folder else ():
                add(scored)

            def keep(done: Done) -> None:
                if isinstance(done, BatchScores):
                    add(done)
                if folder:
                    folder.write(done)

            loop.run(group, set(scores.done), keep)
        for clip in folder.predictions() if folder and path else ():
            save(clip)
        shared = list(notices)
        return scores.finish([_describe(loop, model, shared) for model in loop.models])


def _resume_folder(loop: Loop, stack: ExitStack) -> ResumeFolder | None:
    """One to resume from; or else a temporary one, which puts predictions in order; or none."""
    resume, out = loop.settings.resume, loop.settings.out
    if resume or (out and all(model.entry for model in loop.models)):
        path = resume or Path(out or "", run_name(loop.task.protocol.name, "unfinished"))
        return stack.enter_context(ResumeFolder(path, loop.identity).kept(resuming=bool(resume)))
    if loop.settings.save_predictions:
        scratch = stack.enter_context(tempfile.TemporaryDirectory(dir=scratch_space()))
        return stack.enter_context(ResumeFolder(Path(scratch, "run"), {}).kept(resuming=False))
    return None


def _describe(loop: Loop, model: LoadedModel, notices: list[str]) -> Contestant:
    task, settings, code = loop.tasks[model.name], loop.settings, model.code
    cost, indices = Cost(), loop.plan[0][: loop.largest]
    with keeping_notices() as own:
        if settings.cost:
            with model.running(task.call):
                cost = measure_cost(model, task, loop.clips, indices)
    weights = model.weights.label if model.weights else None
    flags = {"model": model.name, "protocol": task.protocol.argument, **settings.flags()}
    if settings.weights and model.weights:
        flags["weights"] = settings.weights if model.weights.declared else weights
    provenance = {
        "model_version": model.entry.declared.version if model.entry else None,
        "options": model.options,
        "uses": task.uses,
        "weights": weights,
        "weights_for": _other_data_set(settings.weights, model, task.protocol),
        "weights_sha256": model.weights_sha256,
        "code_sha256": code and code.sha256,
        "git_commit": git_commit(code.folder, code.files) if code else git_commit(Path()),
        "seed": settings.seed,
        "worker_versions": model.worker_versions,
        "hardware": describe_hardware(loop.device),
    }
    notices = without_folders([*notices, *own], filter(None, [settings.data]))
    return Contestant(model.name, "evaluate", flags, cost, provenance, notices)


def _other_data_set(key: str | None, model: LoadedModel, protocol: Protocol) -> str | None:
    """The key that was asked for, if it is another data set's. Keys such as `seed1` are not."""
    others = {each.weights for each in PROTOCOLS.values()} - {protocol.weights}
    return key if key in others and model.weights and model.weights.declared else None
