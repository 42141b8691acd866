"""The pictures in a run folder."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray
from PIL import Image

from benchmark.data.clips import Frames
from benchmark.results.schema import Result
from benchmark.scores import SCORES
from benchmark.sheets import Row, draw_sheet

COLUMNS = 10


@dataclass(frozen=True)
class Example:
    name: str
    given: Frames
    truth: Frames
    prediction: Frames
    # Those of the given frames, and then of the others.
    times: NDArray

    @property
    def is_interleaved(self) -> bool:
        return bool((np.diff(self.times) < 0).any())

    def timeline(self) -> list[tuple[str, Frames, Frames, Frames | str]]:
        """Each frame in the order of time: its caption, truth, prediction and error."""
        count = len(self.given)
        known = "time {}, given" if self.is_interleaved else "context"
        moments: list = [
            (known.format(time), x, x, "") for time, x in zip(self.times, self.given, strict=False)
        ]
        for step, pair in enumerate(zip(self.truth, self.prediction, strict=True)):
            time = self.times[count + step]
            caption = f"time {time}" if self.is_interleaved else f"step {step + 1}"
            moments.append((caption, *pair, self.error(step)))
        return [moments[index] for index in np.argsort(self.times)]

    def error(self, step: int) -> Frames:
        size = np.abs(self.truth[step].astype(np.int16) - self.prediction[step]).mean(0) / 255
        return colormaps["inferno"](size, bytes=True)[..., :3].transpose(2, 0, 1)


def draw_frames(examples: list[Example], path: Path) -> None:
    rows: list[Row] = []
    for example in examples:
        rows.append(("clip", [example.name]))
        if example.is_interleaved:
            columns = zip(*example.timeline()[:COLUMNS], strict=True)
            rows += zip(("", "truth", "prediction", "error"), columns, strict=True)
            continue
        count = len(example.truth)
        steps = np.linspace(0, count - 1, min(count, COLUMNS)).round().astype(int)
        if len(example.given):
            rows.append(("context", list(example.given[-COLUMNS:])))
        rows += [
            ("step", [str(step + 1) for step in steps]),
            ("truth", list(example.truth[steps])),
            ("prediction", list(example.prediction[steps])),
            ("error", [example.error(step) for step in steps]),
        ]
    draw_sheet(rows).save(path, compress_level=3)


def draw_animation(examples: list[Example], path: Path) -> None:
    sheets = []
    for moments in zip(*(example.timeline() for example in examples), strict=False):
        captions, truths, predictions, _ = zip(*moments, strict=True)
        rows: list[Row] = [("", captions), ("truth", truths), ("prediction", predictions)]
        sheets.append(draw_sheet(rows).quantize(method=Image.Quantize.MAXCOVERAGE))
    sheets[0].save(path, save_all=True, append_images=sheets[1:], duration=200, loop=0)


def draw_curves(result: Result, path: Path) -> None:
    """Each score against the step or, where a clip has just one, how it is spread over clips."""
    keys = [key for key in result.metrics if key != "mse" or "mse_sum" not in result.metrics]
    figure = Figure(figsize=(3.2 * max(len(keys), 2), 3.2))
    figure.subplots_adjust(0.07, 0.16, 0.98, 0.78, wspace=0.35)
    title = f"{result.model} on {result.protocol}, {result.convention} scores"
    figure.suptitle(title, parse_math=False)
    for axes, key in zip(figure.subplots(1, len(keys), squeeze=False)[0], keys, strict=True):
        score, steps = SCORES[key], result.metrics[key].per_step
        if len(steps) > 1:
            axes.plot(np.arange(1, len(steps) + 1), np.array(steps) * score.scale, marker=".")
            axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
            axes.set(title=score.heading, xlabel="scored frame")
        else:
            values = np.array(result.per_clip.scores[key]) * score.scale
            axes.hist(values[np.isfinite(values)], "sqrt", edgecolor="white")
            axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
            axes.set(title=f"Clips by {score.heading}")
        axes.grid(alpha=0.3)
    figure.savefig(path, dpi=100)
