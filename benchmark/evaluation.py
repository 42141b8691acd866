"""Runs models over a protocol's clips."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any

import numpy as np
import torch

from benchmark.cost.measure import measure_cost
from benchmark.data.cache import open_clips
from benchmark.devices import choose_device, describe_hardware
from benchmark.errors import Refusal
from benchmark.files.writers import clip_writer
from benchmark.models.loader import LoadedModel, load, running
from benchmark.models.manifest import ModelEntry
from benchmark.protocols import Protocol
from benchmark.results import store
from benchmark.results.admission import check_recordable
from benchmark.runner import Contestant, Outcome, Run, default_batch_size
from benchmark.seeding import derive_seed, seed_everything
from benchmark.settings import EvaluateSettings
from benchmark.storage import require_writable
from benchmark.tasks import task_of
from benchmark.tasks.task import Batch

Model = ModelEntry | Callable[..., Any]


def evaluate_models(
    models: list[Model], protocol: Protocol, settings: EvaluateSettings
) -> list[Outcome]:
    """The models see each batch in turn, so that they share the work on its truth."""
    _check_request(models, protocol, settings)
    evaluation = Evaluation(models, protocol, settings)
    with ExitStack() as stack:
        save = None
        if path := settings.save_predictions:
            names = evaluation.clips.names[: evaluation.count]
            save = stack.enter_context(clip_writer(path, names, "predictions"))
        with torch.no_grad():
            evaluation.run.consume(evaluation.batches(save), evaluation.count)
            contestants = [evaluation.describe(model) for model in evaluation.models]
        hardware = describe_hardware(evaluation.device)
        outcomes = evaluation.run.finish(contestants, evaluation.clips, hardware, settings.out)
    for outcome in outcomes if settings.record else ():
        store.record(outcome.result)
    return outcomes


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
    if settings.out:
        require_writable(settings.out)


class Evaluation:
    def __init__(self, models: list[Model], protocol: Protocol, settings: EvaluateSettings) -> None:
        self.protocol, self.settings, self.task = protocol, settings, task_of(protocol)
        conventions = settings.conventions()
        self.device = choose_device(settings.device)
        self.models = [self._load(model) for model in models]
        self.clips = open_clips(protocol, "test", settings.data, partial=settings.partial)
        self.count = len(self.clips.names[: settings.limit])
        self.batch_size = settings.batch_size or default_batch_size(self.clips.frames(0).size)
        names, outputs = [model.name for model in self.models], self.count * settings.samples
        scorer = self.task.scorer(
            self.task, conventions, names, outputs, self.device, settings.allow_overshoot
        )
        self.run = Run(protocol, conventions, scorer)

    def _load(self, model: Model) -> LoadedModel:
        if not isinstance(model, ModelEntry):
            return LoadedModel(getattr(model, "__name__", type(model).__name__), model)
        chosen = self.settings
        return load(model, self.protocol, self.device, chosen.seed, chosen.weights, chosen.options)

    def _batch(self, start: int, size: int) -> Batch:
        indices = list(range(start, min(start + size, self.count)))
        frames = np.stack([self.clips.frames(index) for index in indices])
        return Batch(indices, [self.clips.names[index] for index in indices], frames)

    def batches(self, save: Callable[[np.ndarray], None] | None) -> Iterator[Batch]:
        for start in range(0, self.count, self.batch_size):
            batch = self._batch(start, self.batch_size)
            for model in self.models:
                # Seeded anew, so that a model's draws do not depend on which others run with it.
                seed_everything(derive_seed([self.settings.seed, start]))
                samples = range(self.settings.samples)
                batch.outputs.append([self._call(model, batch) for _ in samples])
            yield batch
            if save:
                output = batch.outputs[0][0].cpu()
                save((output.float() if output.is_floating_point() else output.byte()).numpy())

    def _call(self, model: LoadedModel, batch: Batch) -> Any:
        arguments = self.task.arguments(batch.frames, self.device)
        with running(model.name, self.task.call):
            output = model.call(*arguments)
        return self.task.collect(output, batch, model.name)

    def describe(self, model: LoadedModel) -> Contestant:
        frames = self._batch(0, self.batch_size).frames
        with running(model.name, self.task.call):
            cost = measure_cost(
                model.call,
                lambda clips: self.task.arguments(frames[:clips], self.device),
                len(frames),
                self.device,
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
