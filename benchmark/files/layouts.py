"""Works out which axis of an array is which, and refuses where it cannot be sure."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from benchmark.errors import Refusal

# Clips, time, channels, height, width. An axis that a layout lacks has the length 1.
CANONICAL = "NTCHW"
LAYOUTS = (CANONICAL, "NTHWC", "NTHW", "TCHW", "THWC", "THW")
CHANNELS = (1, 3, 4)


@dataclass(frozen=True)
class Layout:
    axes: str
    # In the canonical order.
    shape: tuple[int, ...]

    def to_canonical(self, frames: NDArray) -> NDArray:
        """Turn some frames of one clip, as they are stored, into `(T, C, H, W)`."""
        if "C" not in self.axes:
            return frames[:, None]
        return np.moveaxis(frames, -1, 1) if self.axes.endswith("C") else frames


def infer_layout(
    source: object, shape: tuple[int, ...], expected: tuple[int, ...] | None, partial: bool = False
) -> Layout:
    """The one reading of `shape` that fits `expected`, or that makes sense if nothing is."""
    readings = []
    for axes in LAYOUTS:
        if len(axes) == len(shape) and 0 not in shape:
            sizes = dict(zip(axes, shape, strict=True))
            reading = Layout(axes, tuple(sizes.get(axis, 1) for axis in CANONICAL))
            if reading.shape[2] in CHANNELS and _fits(reading.shape, expected, partial):
                readings.append(reading)
    if len({each.shape for each in readings}) > 1 or (len(readings) > 1 and shape[-1] > 1):
        ways = " or ".join(f"{each.axes} {each.shape}" for each in readings)
        raise Refusal(f"{source}: the shape {shape} could be {ways}; save all five axes")
    if not readings:
        wanted = f"{expected}, as " if expected else ""
        fewer = expected and shape[1:] == expected[1:] and 0 < shape[0] < expected[0]
        hint = "; --partial scores them as the first clips" if fewer else ""
        raise Refusal(
            f"{source} has the shape {shape}, where {wanted}"
            f"(clips, time, channels, height, width){',' * bool(expected)} is expected{hint}"
        )
    return readings[0]


def _fits(shape: tuple[int, ...], expected: tuple[int, ...] | None, partial: bool) -> bool:
    if expected is None:
        # No frame is as narrow as a channel axis, and four channels first are more likely time.
        return min(shape[3:]) > max(CHANNELS)
    enough = shape[0] <= expected[0] if partial else shape[0] == expected[0]
    return enough and shape[1] == expected[1] and shape[3:] == expected[3:]
