"""The pictures of a run on masks. Importing matplotlib would add a third to its time."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from benchmark.data.clips import Frames
from benchmark.masks.labels import Labels
from benchmark.masks.png import PALETTE
from benchmark.masks.videos import MaskVideo
from benchmark.sheets import FONT, Row, draw_sheet

COLUMNS, THUMBNAIL = 6, 300
# Three quarters of a colour, to which a quarter of the frame is added.
TINTS = (PALETTE.T * 1.5).clip(max=192).astype(np.uint8)
CURVE_COLOURS = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00"
# The plot's area, and the whole picture, which is drawn larger and reduced to smooth its lines.
LEFT, TOP, WIDTH, HEIGHT, PICTURE, SMOOTHING = 50, 45, 560, 300, (900, 400), 2


@dataclass(frozen=True)
class Example:
    """Thumbnails of the labels of a video's shown frames."""

    video: MaskVideo
    worst_j: float
    truth: Labels
    prediction: Labels


def shown_frames(video: MaskVideo) -> list[int]:
    scored = video.scored
    places = np.linspace(0, len(scored) - 1, min(COLUMNS, len(scored)))
    return [scored[round(place)] for place in places]


def shrink(pixels: NDArray) -> NDArray:
    step = math.ceil(max(pixels.shape) / THUMBNAIL)
    return pixels[..., ::step, ::step]


def overlay(frame: Frames, labels: Labels) -> Frames:
    """Each object in its colour from the DAVIS palette, over the dimmed frame."""
    return TINTS.take(labels, 1) + (frame >> 1 + (labels > 0).view(np.uint8))


def draw_overlays(examples: list[Example], path: Path) -> None:
    rows: list[Row] = []
    for example in examples:
        video, shown = example.video, shown_frames(example.video)
        blank = np.full((1, 1, 1), 96, np.uint8)
        frames = [shrink(video.frame(index)) if video.footage else blank for index in shown]
        rows += [
            ("video", [f"{video.name}, whose worst object has J {100 * example.worst_j:.1f}"]),
            ("frame", [video.frame_names[index] for index in shown]),
            ("truth", list(map(overlay, frames, example.truth))),
            ("prediction", list(map(overlay, frames, example.prediction))),
        ]
    draw_sheet(rows).save(path, compress_level=1)


def draw_curves(title: str, curves: dict[str, tuple[list[int], NDArray]], path: Path) -> None:
    """J against the frame number, for the objects whose mean J is the lowest."""
    worst = sorted(curves, key=lambda name: curves[name][1].mean())[: len(CURVE_COLOURS)]
    first = min(curves[name][0][0] for name in worst) - 1
    last = max(curves[name][0][-1] for name in worst) + 1

    def at(frame: float, j: float) -> tuple[float, float]:
        return LEFT + WIDTH * (frame - first) / (last - first), TOP + HEIGHT * (1 - j)

    large = Image.new("RGB", (PICTURE[0] * SMOOTHING, PICTURE[1] * SMOOTHING), "white")
    pen = ImageDraw.Draw(large)
    labels = [((LEFT, 20), f"J x100 over time, worst objects: {title}", "black", "lm")]
    for j in np.linspace(0, 1, 5):
        pen.line(_enlarged([at(first, j), at(last, j)]), "#dddddd", SMOOTHING)
        labels.append(((LEFT - 8, round(at(first, j)[1])), f"{100 * j:.0f}", "black", "rm"))
    for frame in range(first, last + 1, math.ceil((last - first) / 8)):
        labels.append(((round(at(frame, 0)[0]), TOP + HEIGHT + 15), str(frame), "black", "mm"))
    labels.append(((LEFT + WIDTH // 2, TOP + HEIGHT + 38), "frame", "black", "mm"))
    for place, (name, colour) in enumerate(zip(worst, CURVE_COLOURS, strict=False)):
        points = _enlarged(list(map(at, *curves[name])))
        pen.line(points, colour, 2 * SMOOTHING, "curve")
        pen.circle(points[0], 3 * SMOOTHING, colour)
        legend = f"{100 * curves[name][1].mean():.1f}  {name}"
        labels.append(((LEFT + WIDTH + 20, TOP + 22 * place), legend, colour, "lm"))
    picture = large.reduce(SMOOTHING)
    for position, text, colour, anchor in labels:
        ImageDraw.Draw(picture).text(position, text, colour, FONT, anchor)
    picture.save(path, compress_level=1)


def _enlarged(points: list[tuple[float, float]]) -> list[tuple[float, float]]:
    return [(x * SMOOTHING, y * SMOOTHING) for x, y in points]
