"""The Moving MNIST generator: two digits bouncing on a black canvas."""

import numpy as np
from numpy.typing import NDArray

CANVAS, DIGIT, SPEED = 64, 28, 0.1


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
    draws = random.random_sample((clips, 2, 4))
    chosen = digits[(draws[..., 0] * len(digits)).astype(np.int64)]
    corners = trajectories(draws[..., 1:3], 2 * np.pi * draws[..., 3], frames)
    canvas = np.zeros((clips, frames, CANVAS, CANVAS), np.uint8)
    windows = np.lib.stride_tricks.sliding_window_view(
        canvas, (DIGIT, DIGIT), axis=(2, 3), writeable=True
    )
    clip, frame = np.ogrid[:clips, :frames]
    for layer in range(2):
        place = clip, frame, corners[:, layer, :, 1], corners[:, layer, :, 0]
        windows[place] = np.maximum(windows[place], chosen[:, layer, None])
    return canvas[:, :, None]
