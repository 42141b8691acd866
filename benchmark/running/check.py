"""Tries a model on a few clips, for the faults that would make its scores meaningless."""

from collections.abc import Iterator
from contextlib import ExitStack, closing

import numpy as np
from numpy.typing import NDArray

from benchmark.devices import choose_device
from benchmark.errors import Refusal
from benchmark.models.arrays import calls_of
from benchmark.models.loader import LoadedModel, load
from benchmark.models.manifest import ModelEntry
from benchmark.protocols import Protocol, default_protocol
from benchmark.running.loop import predict
from benchmark.settings import ModelSettings
from benchmark.tasks import task_of
from benchmark.tasks.task import Batch

# The mean difference that rounding explains, as between batch sizes: a fortieth of a level.
ROUNDING = 1e-4


def check_entry(
    entry: ModelEntry, protocol: Protocol | None, settings: ModelSettings
) -> Iterator[str]:
    """Yield each thing found right, and refuse at the first that is not."""
    declared, weights = entry.declared, None
    if declared.predictions:
        yield f"the manifest is valid; it gives predictions for {', '.join(declared.predictions)}"
        return
    if protocol is None:
        protocol = default_protocol(declared.task)
        if declared.weights and not entry.weights_key(protocol.weights):
            weights = next(iter(declared.weights))
    try:
        with ExitStack() as built:
            yield from _checks(entry, protocol, settings, weights, built)
    except Refusal as fault:
        if weights is None:
            raise
        advice = f"its {weights} weights were tried on {protocol.name}; see --protocol"
        raise Refusal(f"{fault} ({advice})") from fault


def _checks(
    entry: ModelEntry,
    protocol: Protocol,
    settings: ModelSettings,
    weights: str | None,
    built: ExitStack,
) -> Iterator[str]:
    entry.check_task(protocol)
    name, task = entry.name, task_of(protocol).serving(entry.name, entry.declared.uses)
    recording = settings.record
    settings = settings.model_copy(update={"metrics": [protocol.primary], "record": False})
    device = choose_device(settings.device)
    clips = task.open_clips(settings.data, partial=True)
    rounding = ROUNDING * task.unit(clips)

    def build(seed: int = 0) -> LoadedModel:
        """It takes the place of the one before."""
        built.close()
        model = load(entry, protocol, device, seed, weights, None, settings)
        return built.enter_context(closing(model))

    def output_of(model: LoadedModel, batch: Batch[object], seed: int = 0) -> NDArray:
        return task.to_array(predict(task, model, batch, seed))

    def require_same(first: NDArray, second: NDArray, fault: str) -> None:
        if not (distance := _distance(first, second)) <= rounding:
            raise Refusal(f"{name} {fault} (outputs differ by {distance:.2g} on average)")

    # The first clip alone, and after or beside each of two others.
    count = min(3, len(clips.names))
    together = len(task.plan(clips, count, 3)[0]) == 3
    alone, first, second = (
        task.cost_batch(clips, [index % count, *[0] * (together and index > 0)])[0]
        for index in range(3)
    )
    model = build()
    yield f"the manifest is valid, and the model builds for {protocol.name}"

    arguments = task.arguments(first, model.device)
    collected = predict(task, model, first, 0, arguments)
    fresh = task.arguments(first, model.device)
    unchanged = model.left_as(calls_of(task.run, arguments), calls_of(task.run, fresh))
    output, then_alone = task.to_array(collected), output_of(model, alone)
    yield "its outputs have the right shape"
    size = len(first.indices)
    scorer = task.scorer(clips, [name], size, settings, device)
    scorer.check_range(first, collected)
    yield "their values are in range"
    if not unchanged:
        raise Refusal(f"{name} changes its inputs in place; work on a copy")
    yield "it leaves its inputs unchanged"

    require_same(
        output,
        output_of(build(), first),
        "is not repeatable under the seed; draw from torch's generator, or use setup.seed",
    )
    yield "it is repeatable under the seed"

    # Each clip keeps its place in the batch, so that a stochastic model draws the same for it.
    model = build()
    mixes = "lets one clip's output depend on the other clips"
    beside = output_of(model, second)
    require_same(output[1:], beside[1:], f"{mixes} in its batch; is it in eval mode?")
    require_same(then_alone, output_of(model, alone), f"{mixes} that came before")
    model = build(seed=1)
    if _distance(output, output_of(model, first, seed=1)) <= rounding:
        require_same(
            then_alone,
            output[1:] if together else output_of(model := build(), alone),
            "ignores the seed, yet its output for a clip changes with the batch size or "
            "from call to call",
        )
    yield "a clip's output does not depend on the other clips"
    if not recording or task.needs_own_checks(clips):
        yield from task.own_checks(
            clips, name, lambda batch, own: predict(task, model, batch, 0, own), model.device
        )


def _distance(first: NDArray, second: NDArray) -> float:
    # A model may leave NaN where the truth of physical values is missing.
    gaps = np.abs(first.astype(float) - second)[~(np.isnan(first) & np.isnan(second))]
    return float(gaps.sum() / max(first.size, 1))
