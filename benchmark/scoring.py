"""Scores predictions that are already in files, against a protocol or against other files."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, groupby, islice

import numpy as np
from numpy.typing import NDArray

from benchmark.data.clips import Frames
from benchmark.devices import choose_device, describe_hardware
from benchmark.errors import Refusal
from benchmark.files.pairing import match_channels, pair_clips
from benchmark.files.readers import split_key
from benchmark.runner import Contestant, Outcome, Run, default_batch_size
from benchmark.settings import ScoreSettings
from benchmark.storage import require_writable
from benchmark.tasks import task_of
from benchmark.tasks.task import Batch, Task
from benchmark.truth import Truth, open_truth


@dataclass(frozen=True)
class Pair:
    index: int
    clip: Frames
    prediction: NDArray


def score_files(settings: ScoreSettings) -> list[Outcome]:
    if settings.out:
        require_writable(settings.out)
    conventions, device = settings.conventions(), choose_device(settings.device)
    truth = open_truth(settings)
    path, protocol = settings.predictions, truth.protocol
    pairs = pair_clips(path, truth.predicted, truth.names, truth.ordered, settings.partial)
    task = task_of(protocol)
    # Clips are all of one shape unless both sides are folders.
    outputs = len(pairs) if truth.ordered or not truth.predicted.is_named else None
    scorer = task.scorer(task, conventions, [str(path)], outputs, device, settings.allow_overshoot)
    run = Run(protocol, conventions, scorer)
    parts = chain.from_iterable(_pair_parts(task, truth, *pair) for pair in pairs.items())
    run.consume(_batches(parts, truth.names, settings.batch_size), len(pairs))
    truth.finish()

    against = {"targets": settings.targets} if settings.targets else {"protocol": protocol.argument}
    flags = {"predictions": path, **against, **settings.flags()}
    name = settings.model or split_key(path.resolve())[0].stem
    return run.finish(
        [Contestant(name, "score", flags)], truth, describe_hardware(device), settings.out
    )


def _pair_parts(task: Task, truth: Truth, index: int, position: int) -> Iterator[Pair]:
    source = truth.predicted.describe(position)
    clips, predictions = truth.parts(index), None
    for clip in clips:
        target = task.targets(clip[None])[0]
        predictions = predictions or truth.predicted.parts(position, len(target))
        prediction = next(predictions, target[:0])
        if len(prediction) != len(target):
            raise _wrong_length(task, truth, index, position)
        if prediction.shape[2:] != target.shape[2:]:
            shapes = f"{prediction.shape[1:]}, and the truth of {target.shape[1:]}"
            raise Refusal(f"{source} has frames of {shapes}; they are never resized")
        yield Pair(index, clip, match_channels(prediction, target, source))
    if predictions and next(predictions, None) is not None:
        raise _wrong_length(task, truth, index, position)


def _wrong_length(task: Task, truth: Truth, index: int, position: int) -> Refusal:
    found = truth.predicted.length(position)
    wanted = sum(task.targets(part[None]).shape[1] for part in truth.parts(index))
    source = truth.predicted.describe(position)
    return Refusal(f"{source} has {found} frames, where {wanted} are scored")


def _batches(pairs: Iterable[Pair], names: list[str], size: int | None) -> Iterator[Batch]:
    for (shape, _), alike in groupby(pairs, lambda pair: (pair.clip.shape, pair.prediction.dtype)):
        while group := list(islice(alike, size or default_batch_size(int(np.prod(shape))))):
            indices = [pair.index for pair in group]
            frames = np.stack([pair.clip for pair in group])
            predictions = np.stack([pair.prediction for pair in group])
            yield Batch(indices, [names[index] for index in indices], frames, [[predictions]])
