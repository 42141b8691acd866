"""The Moving MNIST generator: two digits bouncing on a black canvas."""

import numpy as np
from numpy.typing import NDArray

CANVAS, DIGIT, SPEED = 64, 28, 0.1
# The level from which a pixel belongs to a digit.
LABELLED = 128


def trajectories(starts: NDArray, headings: NDArray, frames: int) -> NDArray[np.int64]:
    """Top-left pixels `(..., frames, 2)` as (x, y), from starts `(..., 2)` in the unit square."""
    position = starts
    velocity = SPEED * np.stack([np.cos(headings), np.sin(headings)], -1)
    corners = []
    for _ in range(frames):
        position = position + velocity
        velocity = np.where((position <= 0) | (position >= 1), -velocity, velocity)
        position = position.clip(0, 1)
        corners.append(((CANVAS - DIGIT) * position).astype(np.int64))
    return np.stack(corners, -2)


def generate(
    digits: NDArray[np.uint8], clips: int, frames: int, random: np.random.RandomState
) -> NDArray[np.uint8]:
    """Clips `(clips, frames, 1, 64, 64)`; a smaller count gives the first clips of a larger one.

    `RandomState` is the one NumPy generator whose stream is frozen across releases.
    """
    return layers(*_place(digits, clips, frames, random)).max(1)[:, :, None]


def generate_with_masks(
    digits: NDArray[np.uint8], clips: int, frames: int, random: np.random.RandomState
) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """Clips whose two digits start apart, and their labels `(clips, frames, 64, 64)`."""
    chosen, corners = _place(digits, 0, frames, random)
    while len(chosen) < clips:
        more, paths = _place(digits, 3 * clips, frames, random)
        kept = _start_apart(more, paths)
        chosen, corners = np.concat([chosen, more[kept]]), np.concat([corners, paths[kept]])
    first, second = layers(chosen[:clips], corners[:clips]).swapaxes(0, 1)
    pixels = np.maximum(first, second)
    return pixels[:, :, None], (pixels >= LABELLED) * (np.uint8(1) + (second > first))


def _place(
    digits: NDArray[np.uint8], clips: int, frames: int, random: np.random.RandomState
) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    """Two digits for each clip, and their trajectories."""
    draws = random.random_sample((clips, 2, 4))
    chosen = digits[(draws[..., 0] * len(digits)).astype(np.int64)]
    return chosen, trajectories(draws[..., 1:3], 2 * np.pi * draws[..., 3], frames)


def _start_apart(chosen: NDArray[np.uint8], corners: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Whether a black row or column runs between the two digits in the first frame."""
    inked = np.stack([chosen.any(-2), chosen.any(-1)], -2)
    starts = corners[:, :, 0] + inked.argmax(-1)
    ends = corners[:, :, 0] + DIGIT - inked[..., ::-1].argmax(-1)
    return np.any(starts.max(1) > ends.min(1), -1)


def layers(chosen: NDArray[np.uint8], corners: NDArray[np.int64]) -> NDArray[np.uint8]:
    """Each digit on a canvas of its own, `(clips, 2, frames, 64, 64)`."""
    canvas = np.zeros((*corners.shape[:3], CANVAS, CANVAS), np.uint8)
    windows = np.lib.stride_tricks.sliding_window_view(
        canvas, (DIGIT, DIGIT), axis=(3, 4), writeable=True
    )
    place = np.indices(corners.shape[:3], sparse=True)
    windows[*place, corners[..., 1], corners[..., 0]] = chosen[:, :, None]
    return canvas
