"""Scores predicted frames that are already in files."""

import math
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import chain, groupby, islice, pairwise

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from benchmark.data.cache import PreparedClips
from benchmark.devices import choose_device, describe_hardware, is_out_of_memory, to_device
from benchmark.errors import Refusal
from benchmark.files.colour import match_channels
from benchmark.files.copied_inputs import CopyWatch
from benchmark.files.pairing import pair_clips
from benchmark.files.readers import ClipFiles
from benchmark.prefetch import prefetched
from benchmark.protocols import Protocol
from benchmark.results.examples import examples_of
from benchmark.settings import ScoreSettings
from benchmark.tasks.frames.batches import FrameBatch, FrameClips, in_batches
from benchmark.tasks.frames.scorer import FrameScorer
from benchmark.tasks.frames.truth import FileTruth, ProtocolTruth
from benchmark.tasks.task import Batch, BatchScores, PairedFiles

Truth = ProtocolTruth | FileTruth


@dataclass(frozen=True)
class ClipPart:
    """Some frames of the true clip `index`, which is at `position` among the predicted ones."""

    index: int
    position: int
    clip: NDArray
    times: NDArray
    is_last: bool


def score_frame_files(
    protocol: Protocol | None, clips: PreparedClips | None, settings: ScoreSettings
) -> PairedFiles:
    device, path = choose_device(settings.device), settings.predictions
    truth = ProtocolTruth(protocol, clips, settings) if protocol and clips else FileTruth(settings)
    first = truth.samples[0]
    pairs = pair_clips(path, first, truth.names, truth.ordered, settings.partial)
    # Clips are no larger than the largest known, unless both sides are folders.
    bounded = truth.ordered or not first.is_named
    values = len(pairs) * settings.samples * max(map(math.prod, truth.shapes)) if bounded else None
    sizes = {shape[2:] for shape in truth.shapes}
    kept = examples_of(truth, settings, pairs)
    scorer = FrameScorer(
        truth.protocol, truth.digest, sizes, [str(path)], values, settings, device, kept
    )
    scorer.sets.get_ready(len(pairs), _lengths(truth, pairs))
    watched = isinstance(truth, FileTruth) and settings.task != "prediction"
    copies = CopyWatch(path, settings.task == "interpolation") if watched else None
    readers = [SampleReader(truth, x, copies if x is first else None) for x in truth.samples]
    batches = _batches(_true_parts(truth, pairs), readers, truth, settings.batch_size)
    # By its index, since the reading thread has a current GPU of its own.
    indexed = torch.empty(0, device=device).device
    sent = ((batch, to_device(torch.from_numpy(sample), indexed)) for batch, sample in batches)
    scored = _scored(scorer, prefetched(sent), settings)
    return PairedFiles(truth.protocol, truth, len(pairs), scorer, scored, describe_hardware(device))


def _scored(
    scorer: FrameScorer, batches: Iterator[tuple[FrameBatch, Tensor]], settings: ScoreSettings
) -> Iterator[BatchScores]:
    try:
        for batch, first in batches:
            with closing(scorer.tally(batch)) as tally:
                tally.add([first])
                for _, sample in islice(batches, settings.samples - 1):
                    tally.add([sample])
                yield tally.finish()
    except Exception as error:
        if not is_out_of_memory(error):
            raise
        raise Refusal(
            f"memory ran out while scoring {settings.predictions}; choose fewer --metrics or a "
            "smaller --batch-size, or score smaller frames"
        ) from error


class SampleReader:
    """Reads one sample of each clip, in step with the parts of the truth."""

    def __init__(self, truth: Truth, files: ClipFiles, copies: CopyWatch | None) -> None:
        self.truth, self.files, self.copies = truth, files, copies
        self._parts: Iterator[NDArray] | None = None

    def read(self, part: ClipPart) -> NDArray:
        target, source = (
            part.clip[self.truth.protocol.context :],
            self.files.describe(part.position),
        )
        parts = self._parts or self.files.parts(part.position, len(target))
        self._parts = None if part.is_last else parts
        prediction = next(parts, target[:0])
        if len(prediction) != len(target):
            raise self._wrong_length(part)
        if prediction.shape[2:] != target.shape[2:]:
            shapes = f"{prediction.shape[1:]}, and the truth of {target.shape[1:]}"
            raise Refusal(f"{source} has frames of {shapes}; they are never resized")
        prediction = match_channels(prediction, target, source, self.files.tint(part.position))
        if part.is_last and next(parts, None) is not None:
            raise self._wrong_length(part)
        if self.copies:
            self.copies.add(prediction, part.clip)
            if part.is_last:
                self.copies.end_clip()
        return prediction

    def _wrong_length(self, part: ClipPart) -> Refusal:
        found, context = self.files.length(part.position), self.truth.protocol.context
        wanted = sum(len(clip) - context for clip, _ in self.truth.parts(part.index))
        hint = "; leave out the given frames" if found == wanted + context else ""
        source = self.files.describe(part.position)
        return Refusal(f"{source} has {found} frames, where {wanted} are scored{hint}")


def _lengths(truth: Truth, pairs: dict[int, int]) -> Iterator[int]:
    for index, position in pairs.items():
        truth.pair_frames(index, truth.samples[0], position)
        yield truth.length(index)


def _true_parts(truth: Truth, pairs: dict[int, int]) -> Iterator[ClipPart]:
    for index, position in pairs.items():
        for files in truth.samples:
            truth.pair_frames(index, files, position)
        for part, following in pairwise(chain(truth.parts(index), [None])):
            assert part
            clip, times = part
            yield ClipPart(index, position, clip, times, following is None)


def _batches(
    parts: Iterable[ClipPart], readers: list[SampleReader], truth: Truth, size: int | None
) -> Iterator[tuple[FrameBatch, NDArray]]:
    """Each batch comes once for each sample, so that only one need be in memory."""
    for (shape, _), alike in groupby(parts, lambda part: (part.clip.shape, part.clip.dtype)):
        for group in in_batches(alike, shape, size):
            indices = [part.index for part in group]
            frames = np.stack([part.clip for part in group])
            times = np.stack([part.times for part in group])
            clips = FrameClips(frames, times, truth.protocol.context)
            batch = Batch(indices, [truth.names[index] for index in indices], clips)
            for reader in readers:
                yield batch, _stack([reader.read(part) for part in group])
    if copies := readers[0].copies:
        copies.finish()
    truth.finish()


def _stack(clips: list[NDArray]) -> NDArray:
    if len({each.dtype for each in clips}) > 1:
        clips = [each / np.float32(255) if each.dtype == np.uint8 else each for each in clips]
    return np.stack(clips)
