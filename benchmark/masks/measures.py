"""DAVIS's region score J and boundary score F, and their statistics over a video."""

import math
from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from benchmark.masks.labels import surroundings
from benchmark.masks.png import Labels

TOLERANCE = 0.008


def j_and_f(predicted: Labels, true: Labels, objects: int) -> NDArray[np.float64]:
    """J and F, `(2, objects)`, for the ids from 1 in one frame."""
    radius = math.ceil(TOLERANCE * math.sqrt(sum(side**2 for side in true.shape)))
    window = surroundings(predicted | true)
    predicted, true = predicted[window], true[window]
    scores = np.ones((2, objects))
    for index in range(objects):
        masks = [(each == index + 1).view(np.uint8) for each in (predicted, true)]
        either = masks[0] | masks[1]
        if union := np.count_nonzero(either):
            window = surroundings(either)
            guess, truth = (mask[window] for mask in masks)
            scores[0, index] = np.count_nonzero(guess & truth) / union
            scores[1, index] = _f(_boundary(guess), _boundary(truth), radius)
    return scores


def _boundary(mask: Labels) -> Labels:
    """The pixels that differ from their right, lower or lower-right neighbour."""
    edge = np.zeros_like(mask)
    edge[:, :-1] = mask[:, :-1] ^ mask[:, 1:]
    edge[:-1] |= mask[:-1] ^ mask[1:]
    edge[:-1, :-1] |= mask[:-1, :-1] ^ mask[1:, 1:]
    return edge


def _f(guess: Labels, truth: Labels, radius: int) -> float:
    guessed, true = np.count_nonzero(guess), np.count_nonzero(truth)
    if not (guessed and true):
        return float(guessed == true)
    precision = np.count_nonzero(guess & cv2.dilate(truth, _disc(radius))) / guessed
    recall = np.count_nonzero(truth & cv2.dilate(guess, _disc(radius))) / true
    return float(precision and 2 * precision * recall / (precision + recall))


@cache
def _disc(radius: int) -> Labels:
    squares = np.arange(-radius, radius + 1) ** 2
    return (squares[:, None] + squares <= radius**2).astype(np.uint8)


def recall(scores: NDArray) -> float:
    return float(np.mean(scores > 0.5))


def decay(scores: NDArray) -> float:
    """The mean of the first quarter of the frames, less that of the last."""
    second, fourth = ((quarter * (len(scores) - 1) + 2) // 4 for quarter in (1, 3))
    return float(scores[: second + 1].mean() - scores[fourth:].mean())
