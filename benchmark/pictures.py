"""The pictures in a run folder."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from PIL import Image, ImageDraw, ImageFont

from benchmark.data.clips import Frames
from benchmark.files.images import to_image
from benchmark.results.schema import Result
from benchmark.scores import SCORES

TILE_SIDE, GAP, MARGIN, LINE = 128, 3, 84, 22
COLUMNS = 10
FONT = ImageFont.load_default(14)

Row = tuple[str, Sequence[Frames | str]]


@dataclass(frozen=True)
class Example:
    name: str
    given: Frames
    truth: Frames
    prediction: Frames

    def error(self, step: int) -> Frames:
        size = np.abs(self.truth[step].astype(np.int16) - self.prediction[step]).mean(0) / 255
        return colormaps["inferno"](size, bytes=True)[..., :3].transpose(2, 0, 1)


def _tile(frame: Frames) -> Image.Image:
    image = to_image(frame)
    scale = TILE_SIDE / max(image.size)
    size = max(1, round(image.width * scale)), max(1, round(image.height * scale))
    return image.resize(size, Image.Resampling.NEAREST if scale >= 1 else Image.Resampling.BILINEAR)


def _sheet(rows: list[Row]) -> Image.Image:
    """Labelled rows, each of frames or of captions."""
    columns = max(len(cells) for _, cells in rows)
    pitch = TILE_SIDE + GAP
    sheet = Image.new("RGB", (MARGIN + columns * pitch, len(rows) * pitch), "white")
    pen, top = ImageDraw.Draw(sheet), GAP
    for label, cells in rows:
        height = LINE
        for column, cell in enumerate(cells):
            if isinstance(cell, str):
                pen.text((MARGIN + column * pitch, top + LINE // 2), cell, "black", FONT, "lm")
            else:
                sheet.paste(tile := _tile(cell), (MARGIN + column * pitch, top))
                height = tile.height
        pen.text((2 * GAP, top + height // 2), label, "black", FONT, "lm")
        top += height + GAP
    return sheet.crop((0, 0, sheet.width, top))


def draw_frames(examples: list[Example], path: Path) -> None:
    rows: list[Row] = []
    for example in examples:
        count = len(example.truth)
        steps = np.linspace(0, count - 1, min(count, COLUMNS)).round().astype(int)
        rows.append(("clip", [example.name]))
        if len(example.given):
            rows.append(("context", list(example.given[-COLUMNS:])))
        rows += [
            ("step", [str(step + 1) for step in steps]),
            ("truth", list(example.truth[steps])),
            ("prediction", list(example.prediction[steps])),
            ("error", [example.error(step) for step in steps]),
        ]
    _sheet(rows).save(path, compress_level=3)


def draw_animation(examples: list[Example], path: Path) -> None:
    given = len(examples[0].given)
    sheets = []
    for time in range(given + min(len(example.truth) for example in examples)):
        step = time - given
        rows: list[Row] = [
            ("", ["context" if step < 0 else f"step {step + 1}"]),
            ("truth", [each.given[time] if step < 0 else each.truth[step] for each in examples]),
            (
                "prediction",
                [each.given[time] if step < 0 else each.prediction[step] for each in examples],
            ),
        ]
        sheets.append(_sheet(rows).quantize(method=Image.Quantize.MAXCOVERAGE))
    sheets[0].save(path, save_all=True, append_images=sheets[1:], duration=200, loop=0)


def draw_curves(result: Result, path: Path) -> None:
    keys = [key for key in result.metrics if key != "mse" or "mse_sum" not in result.metrics]
    figure = Figure(figsize=(3.2 * max(len(keys), 2), 3.2))
    figure.subplots_adjust(0.07, 0.16, 0.98, 0.78, wspace=0.35)
    title = f"{result.model} on {result.protocol}, {result.convention} scores"
    figure.suptitle(title, parse_math=False)
    for axes, key in zip(figure.subplots(1, len(keys), squeeze=False)[0], keys, strict=True):
        values = np.array(result.metrics[key].per_step) * SCORES[key].scale
        axes.plot(np.arange(1, len(values) + 1), values, marker=".")
        axes.set(title=SCORES[key].heading, xlabel="step")
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        axes.grid(alpha=0.3)
    figure.savefig(path, dpi=100)
