"""What the values in a mask mean, and which of them are refused."""

import hashlib

import cv2
import numpy as np
from numpy.typing import NDArray

from benchmark.errors import Refusal

Labels = NDArray[np.uint8]
VOID = 255
# Beyond this id, values that look like shades of grey are not taken for objects.
MANY_OBJECTS = 32


def check_size(
    source: object, size: tuple[int, ...], other: object, expected: tuple[int, ...]
) -> None:
    if size != expected:
        found, wanted = ("x".join(map(str, each[::-1])) for each in (size, expected))
        raise Refusal(f"{source} is {found}, but {other} is {wanted}; nothing is resized")


def is_binary(first: Labels, source: object) -> bool:
    """Whether a video's first true mask marks its one object with 255, which is otherwise void."""
    counts = np.bincount(first[surroundings(first)].ravel(), minlength=VOID + 1)
    if not counts[1:].any():
        raise Refusal(f"{source} shows no object, though it is the first mask of its video")
    ids = np.flatnonzero(counts[1:VOID]) + 1
    highest = ids.max(initial=0)
    # Each id that is skipped would count as an object, and earn a perfect score.
    if highest > MANY_OBJECTS and (2 * len(ids) < highest or counts[VOID] > counts[ids].sum()):
        raise Refusal(f"{source} has grey levels such as {highest}; number the objects 1, 2, 3...")
    return not highest


def as_ids(values: Labels, objects: int, source: object) -> Labels:
    """A mask that must hold the ids up to `objects` alone. A single object may be 255."""
    if values.max() <= objects:
        return values
    labels = (values == VOID).view(np.uint8)
    if objects == 1 and np.count_nonzero(labels) == np.count_nonzero(values):
        return labels
    known = f"the objects 1 to {objects}" if objects > 1 else "one object, as 1 or as 255"
    stranger = values[values > objects].min()
    raise Refusal(f"{source} has the id {stranger}, but the video's first mask has {known}")


def surroundings(mask: Labels) -> tuple[slice, slice]:
    """All that is not zero, and the one pixel around it into which a boundary reaches."""
    left, top, width, height = cv2.boundingRect(mask)
    return slice(max(top - 1, 0), top + height + 1), slice(max(left - 1, 0), left + width + 1)


def digest(labels: Labels) -> bytes:
    rows, columns = surroundings(labels)
    place = labels.shape, rows.start, rows.stop, columns.start, columns.stop
    return hashlib.sha256(str(place).encode() + labels[rows, columns].tobytes()).digest()
