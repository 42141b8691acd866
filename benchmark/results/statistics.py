"""Means over frames, with intervals that respect which frames share a video."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from benchmark.results.schema import Summary


def summarise(rows: list[NDArray[np.float64]], videos: list[str]) -> Summary:
    """`rows` holds each clip's per-frame values."""
    lengths = np.array([len(row) for row in rows])
    values = np.concatenate(rows)
    steps = np.arange(len(values)) - np.repeat(lengths.cumsum() - lengths, lengths)
    per_step = np.bincount(steps, values) / np.bincount(steps)
    clusters = np.repeat(np.unique(videos, return_inverse=True)[1], lengths)
    return Summary(mean=values.mean(), ci95=interval(values, clusters), per_step=per_step.tolist())


def interval(values: NDArray[np.float64], clusters: NDArray[np.intp]) -> tuple[float, float] | None:
    """The 95% t interval of the mean, from the bias-corrected (CR2) cluster variance."""
    sizes = np.bincount(clusters)
    mean = values.mean()
    if len(sizes) < 2 or not np.isfinite(mean):
        return None
    residuals = np.bincount(clusters, values - mean)
    error = np.sqrt((residuals**2 / (1 - sizes / len(values))).sum()) / len(values)
    half = stdtrit(len(sizes) - 1, 0.975) * error
    return float(mean - half), float(mean + half)
