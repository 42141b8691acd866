"""Cuts work into pieces that fit a core's cache, and gives each piece to one of torch's threads.

Unlike torch's own sharing of each operator, this runs NumPy and OpenCV steps in parallel too.
"""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from threading import Barrier
from typing import TypeVar

import numpy as np
import torch

Piece = TypeVar("Piece")
Outcome = TypeVar("Outcome")


@cache
def keep_freed_memory() -> None:
    """glibc hands freed memory back to the system unless it has once freed a block this large.

    Every piece would then fault its pages in afresh, which takes longer than its arithmetic.
    """
    np.empty(31 * 2**20, np.uint8)


def runs(count: int, longest: int) -> list[slice]:
    return [slice(start, start + longest) for start in range(0, count, longest)]


def even_runs(length: int, count: int) -> list[slice]:
    """So many runs of nearly equal length, but at least one, and none empty."""
    count = max(1, min(count, length))
    return [slice(*ends) for ends in pairwise(length * n // count for n in range(count + 1))]


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """One for each process, because a fork inherits no threads."""
    pool, all_started = ThreadPoolExecutor(threads), Barrier(threads)

    def keep_to_one_core(_: int) -> None:
        # A thread's first question fixes its count, which would undo an earlier setting.
        torch.get_num_threads()
        torch.set_num_threads(1)
        all_started.wait()

    list(pool.map(keep_to_one_core, range(threads)))
    # The last setting is also the default for new threads.
    torch.set_num_threads(threads)
    return pool


def in_parallel(work: Callable[[Piece], Outcome], pieces: Iterable[Piece]) -> list[Outcome]:
    def run(piece: Piece) -> Outcome:
        # Callers report NaN and infinity themselves.
        with torch.inference_mode(), np.errstate(all="ignore"):
            return work(piece)

    keep_freed_memory()
    pieces, threads = list(pieces), torch.get_num_threads()
    spread = _pool(threads, os.getpid()).map if min(len(pieces), threads) > 1 else map
    return list(spread(run, pieces))
