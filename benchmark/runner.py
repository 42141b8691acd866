"""Scores a stream of batches, whatever made their predictions, and builds the results."""

from array import array
from collections import defaultdict
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from benchmark.conventions import STANDARD, Convention
from benchmark.data.clips import ClipNames, PixelHash
from benchmark.progress import progress
from benchmark.protocols import Protocol
from benchmark.results import provenance, store
from benchmark.results.schema import Cost, PerClip, Provenance, Result, Summary
from benchmark.results.statistics import summarise
from benchmark.scores import SCORES
from benchmark.tasks.task import Batch, Scorer

BATCH_VALUES, LARGEST_BATCH = 2**22, 32


def default_batch_size(clip_values: int) -> int:
    return max(1, min(LARGEST_BATCH, BATCH_VALUES // clip_values))


@dataclass(frozen=True)
class Contestant:
    """Whose predictions are scored, and what a result says about them."""

    name: str
    command: str
    flags: dict[str, Any]
    cost: Cost = field(default_factory=Cost)
    provenance: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Outcome:
    result: Result
    folder: Path | None


class Run:
    def __init__(self, protocol: Protocol, conventions: list[Convention], scorer: Scorer) -> None:
        self.protocol, self.conventions, self.scorer = protocol, conventions, scorer
        self.pixels = PixelHash()
        # By convention and key, flat, as (frames, contestants, samples). Keeping each batch's own
        # small array instead would pin the freed memory around it, which grows to gigabytes.
        self._values: dict[tuple[str, str], array] = defaultdict(lambda: array("d"))
        self._entries: tuple[int, ...] = ()
        self._frames: dict[int, int] = {}

    def consume(self, batches: Iterable[Batch], clips: int) -> None:
        with progress(f"Scoring {self.protocol.name}", clips) as advance:
            for batch in batches:
                seen = len(self._frames)
                for key, values in self.scorer.score(batch).items():
                    self._values[key].frombytes(values.transpose(2, 3, 0, 1).tobytes())
                    self._entries = values.shape[:2]
                for index, frames in zip(batch.indices, batch.frames, strict=True):
                    self._frames[index] = self._frames.get(index, 0) + values.shape[-1]
                    self.pixels.add(frames)
                advance(len(self._frames) - seen)

    def finish(
        self,
        contestants: list[Contestant],
        clips: ClipNames,
        hardware: str,
        out: Path | None,
    ) -> list[Outcome]:
        """One result for each contestant and convention, written below `out` if that is given."""
        outcomes = []
        with ExitStack() as all_or_none:
            for (position, contestant), convention in product(
                enumerate(contestants), self.conventions
            ):
                result = self._result(position, contestant, convention, clips, hardware)
                folder = None
                if out:
                    folder, scratch = all_or_none.enter_context(store.new_run(result, out))
                    self.scorer.illustrate(position, result, scratch)
                outcomes.append(Outcome(result, folder))
        return outcomes

    def _result(
        self,
        position: int,
        contestant: Contestant,
        convention: Convention,
        clips: ClipNames,
        hardware: str,
    ) -> Result:
        videos = [clips.videos[index] for index in self._frames]
        metrics: dict[str, Summary] = {}
        best: dict[str, Summary] = {}
        per_clip = {}
        ends = np.cumsum(list(self._frames.values()))
        for key in convention.measures:
            flat = np.frombuffer(self._values[convention.name, key]).reshape(-1, *self._entries)
            by_clip = [
                self.scorer.over_clip(convention.name, key, values)
                for values in np.split(flat[:, position].T, ends[:-1], axis=1)
            ]
            samples = len(by_clip[0])
            means = [values.mean(0) for values in by_clip]
            metrics[key] = summarise(means, videos)
            per_clip[key] = [float(f"{row.mean():.8g}") for row in means]
            if samples > 1:
                pick = np.argmax if SCORES[key].higher_is_better else np.argmin
                best[key] = summarise([each[pick(each.mean(1))] for each in by_clip], videos)
        named = None if convention.name == STANDARD else convention.name
        return Result(
            task=self.protocol.task,
            protocol=self.protocol.name,
            model=contestant.name,
            convention=convention.name,
            clips=len(videos),
            complete=len(videos) == len(clips.names) and not clips.missing,
            samples=samples,
            primary=self.protocol.primary,
            metrics=metrics,
            best_of_samples=best or None,
            clamped_share=self.scorer.clamped_share(position),
            cost=contestant.cost,
            provenance=Provenance(
                created=provenance.now(),
                command=provenance.command_line(
                    contestant.command, **contestant.flags, convention=named
                ),
                protocol_version=self.protocol.version,
                data_sha256=str(self.pixels),
                weights_key=self.protocol.weights,
                hardware=hardware,
                versions=provenance.versions(),
                **contestant.provenance,
            ),
            per_clip=PerClip(
                names=[clips.names[index] for index in self._frames],
                videos=videos,
                frames=list(self._frames.values()),
                scores=per_clip,
            ),
        )
