"""Runs models over a protocol's clips."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any

import torch

from benchmark import __version__
from benchmark.cost.measure import measure_cost
from benchmark.devices import choose_device, describe_hardware, is_out_of_memory
from benchmark.errors import Refusal
from benchmark.models.loader import LoadedModel, load, running
from benchmark.models.manifest import ModelEntry
from benchmark.progress import notice
from benchmark.protocols import Protocol
from benchmark.results import store
from benchmark.results.admission import check_recordable
from benchmark.running.journal import Journal, first_difference
from benchmark.running.prefetch import prefetched
from benchmark.running.runner import Contestant, Outcome, Run
from benchmark.running.team import Team
from benchmark.seeding import derive_seed, seed_everything
from benchmark.settings import EvaluateSettings
from benchmark.storage import cache_folder, require_writable, run_name
from benchmark.tasks import task_of
from benchmark.tasks.task import Batch, Scored

Model = ModelEntry | Callable[..., Any]
SAVED = "saved predictions"


def evaluate_models(
    models: list[Model], protocol: Protocol, settings: EvaluateSettings, team: Team | None = None
) -> list[Outcome]:
    """The models see each batch in turn, so that they share the work on its truth."""
    _check_request(models, protocol, settings)
    evaluation = Evaluation(models, protocol, settings, team or Team())
    if evaluation.team.rank > 0:
        evaluation.share_work(set(), lambda scored: None)
        return []
    return evaluation.lead()


def _check_request(models: list[Model], protocol: Protocol, settings: EvaluateSettings) -> None:
    entries = [model if isinstance(model, ModelEntry) else None for model in models]
    if settings.record:
        check_recordable(entries, protocol, settings)
    if settings.save_predictions and len(models) * settings.samples > 1:
        raise Refusal("--save-predictions takes one model and one sample")
    if settings.weights and len(models) > 1:
        raise Refusal("--weights takes one model")
    if None in entries and (settings.weights or settings.options):
        raise Refusal("a live callable takes neither weights nor options")
    if None in entries and settings.resume:
        raise Refusal("a live callable cannot resume, since nothing shows that it is unchanged")
    if settings.out:
        require_writable(settings.out)


class Evaluation:
    def __init__(
        self, models: list[Model], protocol: Protocol, settings: EvaluateSettings, team: Team
    ) -> None:
        self.protocol, self.settings, self.team = protocol, settings, team
        self.task, self.conventions = task_of(protocol), settings.conventions(protocol.task)
        self.device = choose_device(settings.device)
        self.models = [self._load(model) for model in models]
        self.clips = self.task.open_clips(settings.data, settings.partial)
        self.count = len(self.clips.names[: settings.limit])
        self.plan = self.task.plan(self.clips, self.count, settings.batch_size)
        # The most clips that go together. It falls on running out of memory.
        self.largest = max(map(len, self.plan))
        names, outputs = [model.name for model in self.models], self.count * settings.samples
        self.scorer = self.task.scorer(self.clips, names, outputs, settings, self.device)

    def _load(self, model: Model) -> LoadedModel:
        if not isinstance(model, ModelEntry):
            return LoadedModel(getattr(model, "__name__", type(model).__name__), model)
        chosen = self.settings
        return load(model, self.protocol, self.device, chosen.seed, chosen.weights, chosen.options)

    def lead(self) -> list[Outcome]:
        """Score what an earlier run has left to do, and make the results."""
        settings = self.settings
        run = Run(self.protocol, self.conventions, self.scorer, self.clips)
        with ExitStack() as stack:
            journal = self._journal(stack)
            if path := settings.save_predictions:
                save = stack.enter_context(self.task.writer(self.clips, self.count, path))
            with run.collecting(self.count) as add:
                for scored in journal.read() if journal else ():
                    add(scored)

                def keep(scored: Scored) -> None:
                    add(scored)
                    if journal:
                        journal.write(scored)

                self.share_work(set(run.done), keep)
            for scored in journal.read() if journal and path else ():
                save(scored.notes[SAVED])
            contestants = [self._describe(model) for model in self.models]
            outcomes = run.finish(contestants, describe_hardware(self.device), settings.out)
            for outcome in outcomes if settings.record else ():
                store.record(outcome.result)
        return outcomes

    def _journal(self, stack: ExitStack) -> Journal | None:
        """One to resume from; or else a passing one, which puts predictions in order; or none."""
        settings = self.settings
        if settings.resume or (settings.out and all(model.entry for model in self.models)):
            name = run_name(self.protocol.name, "unfinished")
            journal = Journal(settings.resume or Path(settings.out or "", name), self._identity)
            return stack.enter_context(journal.kept(resuming=bool(settings.resume)))
        if settings.save_predictions:
            scratch = stack.enter_context(tempfile.TemporaryDirectory(dir=cache_folder()))
            return stack.enter_context(Journal(Path(scratch, "run"), {}).kept(resuming=False))
        return None

    @cached_property
    def _identity(self) -> dict[str, Any]:
        settings = self.settings
        identity: dict[str, Any] = {
            "vidbench's version": __version__,
            "the protocol": repr(replace(self.protocol, file=None, description="")),
            "--limit": settings.limit,
            "the data": [self.clips.digest(list(range(self.count))), self.clips.missing],
            "the models": [model.name for model in self.models],
            "the metrics": [[each.name, *each.measures] for each in self.conventions],
            "--samples": settings.samples,
            "--seed": settings.seed,
            "--save-predictions": bool(settings.save_predictions),
        }
        for model in self.models:
            version = model.entry and model.entry.declared.version
            identity[f"the weights of {model.name}"] = model.weights_sha256
            identity[f"the options of {model.name}"] = model.options
            identity[f"the code or version of {model.name}"] = [model.code_sha256, version]
        return identity

    def share_work(self, done: set[int], keep: Callable[[Scored], None]) -> None:
        """The processes take the first one's remaining batches in turn."""
        # Batches stay unbroken runs of clips, which lets saved predictions be put in order.
        runs = (run for batch in self.plan for run in groupby(batch, done.__contains__))
        remaining = [list(indices) for is_done, indices in runs if not is_done]
        if self.team.size > 1:
            identities = self.team.exchange(self._identity)
            for rank, other in enumerate(identities):
                if changed := first_difference(identities[0], other):
                    raise Refusal(f"process {rank} differs from the first in {changed}")
        own = self.team.exchange(remaining)[0][self.team.rank :: self.team.size]
        loaded = prefetched(self.task.load(self.clips, indices) for indices in own)
        with torch.no_grad():
            self.team.pool((each for batch in loaded for each in self._within_memory(batch)), keep)

    def _within_memory(self, batch: Batch) -> Iterator[Scored]:
        if len(batch.indices) <= self.largest:
            try:
                yield self._score(batch)
                return
            except Exception as error:
                if not is_out_of_memory(error):
                    raise
                if len(batch.indices) == 1:
                    raise Refusal(f"{self.device} has too little memory for one clip") from error
            batch.outputs.clear()
            self.largest = len(batch.indices) // 2
            notice(f"Out of memory; going on with batches of {self.largest}")
        size = self.largest
        for start in range(0, len(batch.indices), size):
            yield from self._within_memory(self.task.load(self.clips, batch.indices[start:][:size]))

    def _score(self, batch: Batch) -> Scored:
        for model in self.models:
            # Seeded anew, so that a model's draws do not depend on which others run with it.
            seed_everything(derive_seed([self.settings.seed, batch.indices[0]]))
            batch.outputs.append([self._call(model, batch) for _ in range(self.settings.samples)])
        scored = self.scorer.score(batch)
        if self.settings.save_predictions:
            scored.notes[SAVED] = self.task.to_array(batch.outputs[0][0])
        return scored

    def _call(self, model: LoadedModel, batch: Batch) -> Any:
        arguments = self.task.arguments(batch, self.device)
        with running(model.name, self.task.call):
            output = self.task.run(model.call, arguments)
        return self.task.collect(output, batch, model.name)

    @torch.no_grad()
    def _describe(self, model: LoadedModel) -> Contestant:
        with running(model.name, self.task.call):
            cost = measure_cost(
                model.call, self.task, self.clips, self.plan[0][: self.largest], self.device
            )
        weights = model.weights.label if model.weights else None
        flags = {"model": model.name, "protocol": self.protocol.argument, **self.settings.flags()}
        if self.settings.weights and model.weights:
            flags["weights"] = self.settings.weights if model.weights.declared else weights
        provenance = {
            "model_version": model.entry.declared.version if model.entry else None,
            "options": model.options,
            "weights": weights,
            "weights_sha256": model.weights_sha256,
            "code_sha256": model.code_sha256,
            "seed": self.settings.seed,
        }
        return Contestant(model.name, "evaluate", flags, cost, provenance)
