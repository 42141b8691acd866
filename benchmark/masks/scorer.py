"""Scores predicted masks against true ones, as the DAVIS benchmark does."""

import hashlib
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from benchmark.drawing.masks import Example, draw_curves, draw_overlays, shown_frames, shrink
from benchmark.masks.folders import PredictedMasks
from benchmark.masks.labels import Labels, digest
from benchmark.masks.measures import decay, j_and_f, recall
from benchmark.masks.tables import write_tables
from benchmark.masks.videos import MaskVideo
from benchmark.progress import notice
from benchmark.results.schema import Result, Summary
from benchmark.results.statistics import interval, summarise
from benchmark.tasks.task import Batch, Scored, Scorer

CORES = min(8, os.cpu_count() or 1)
# The videos with the worst objects, of which pictures are kept.
EXAMPLES = 4


class MaskScorer(Scorer):
    """A batch is one video. An output gives a frame's predicted labels by its index."""

    def __init__(self, videos: Sequence[MaskVideo], contestants: int, threads: int = CORES) -> None:
        self.videos, self._threads = videos, threads
        self._digests: dict[int, bytes] = {}
        # By video: J and F, `(2, contestants, objects, frames)`.
        self._scores: dict[int, NDArray] = {}
        self._examples: list[list[Example]] = [[] for _ in range(contestants)]

    def score(self, batch: Batch) -> Scored:
        video: MaskVideo = batch.clips
        outputs = [sample for samples in batch.outputs for sample in samples]
        objects, shown = video.objects, shown_frames(video)
        with ThreadPoolExecutor(self._threads) as pool:
            each_of = pool.map if self._threads > 1 else map
            frames = each_of(partial(_score_frame, video, outputs, shown), video.scored)
            scores, digests, highest, small = zip(*frames, strict=True)
        entries = len(batch.outputs), len(batch.outputs[0])
        j, f = np.stack(scores, -1).swapaxes(0, 1).reshape(2, *entries, objects, -1)
        values = {("standard", key): x for key, x in {"jf": (j + f) / 2, "j": j, "f": f}.items()}
        thumbnails = np.stack([each for each in small if each is not None], 1)
        notes = {
            "digest": np.frombuffer(video.digest(digests), np.uint8),
            "highest id": np.array(max(highest)),
            "truth": thumbnails[0],
            "predictions": thumbnails[1 :: entries[1]],
        }
        return Scored(batch.indices * objects, _object_names(video, objects), values, notes)

    def absorb(self, scored: Scored) -> None:
        index, notes = scored.indices[0], scored.notes
        if (highest := notes["highest id"]) > len(scored.names):
            name = self.videos[index].name
            notice(f"{name}: id {highest} is not in the first mask, and is not scored")
        self._digests[index] = notes["digest"].tobytes()
        scores = np.stack([scored.values["standard", key].mean(1) for key in ("j", "f")])
        self._scores[index] = scores
        for contestant, examples in enumerate(self._examples):
            worst = scores[0, contestant].mean(1).min()
            prediction = notes["predictions"][contestant]
            examples.append(Example(self.videos[index], worst, notes["truth"], prediction))
            examples.sort(key=lambda each: (each.worst_j, each.video.name))
            del examples[EXAMPLES:]

    def data_sha256(self, indices: list[int]) -> str:
        return hashlib.sha256(b"".join(self._digests[index] for index in indices)).hexdigest()

    def summarise(self, rows: list[NDArray], videos: list[str]) -> Summary:
        """Each object counts the same, however long its video."""
        means = np.array([row.mean() for row in rows])
        return Summary(
            mean=means.mean(),
            ci95=interval(means, videos),
            per_step=summarise(rows, videos).per_step,
            recall=fmean(map(recall, rows)),
            decay=fmean(map(decay, rows)),
        )

    def illustrate(self, contestant: int, result: Result, folder: Path) -> None:
        objects, times = {}, {}
        for index, scores in sorted(self._scores.items()):
            video = self.videos[index]
            for place, name in enumerate(_object_names(video, scores.shape[2])):
                objects[name] = scores[:, contestant, place]
                times[name] = [video.numbers[each] for each in video.scored]
        write_tables(objects, folder)
        draw_overlays(self._examples[contestant], folder / "frames.png")
        curves = {name: (times[name], scores[0]) for name, scores in objects.items()}
        draw_curves(f"{result.model} on {result.protocol}", curves, folder / "curves.png")


def _object_names(video: MaskVideo, objects: int) -> list[str]:
    return [f"{video.name}_{each}" for each in range(1, objects + 1)]


def _score_frame(
    video: MaskVideo, outputs: list[Labels | PredictedMasks], shown: list[int], index: int
) -> tuple[NDArray, bytes, int, Labels | None]:
    """The outputs' J and F, the truth's digest and highest id, and thumbnails if it is shown."""
    true, predicted = video.labels(index), [output[index] for output in outputs]
    scores = np.array([j_and_f(each, true, video.objects) for each in predicted])
    small = np.stack([shrink(each) for each in (true, *predicted)]) if index in shown else None
    return scores, digest(true), int(true.max()), small
