"""Runs independent pieces of work on all of torch's threads, one piece to a thread.

A piece then stays in one core's cache from start to end, and its NumPy and OpenCV steps run in
parallel too.
"""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from threading import Barrier
from typing import TypeVar

import numpy as np
import torch

Piece, Outcome = TypeVar("Piece"), TypeVar("Outcome")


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

    pieces, threads = list(pieces), torch.get_num_threads()
    spread = _pool(threads, os.getpid()).map if min(len(pieces), threads) > 1 else map
    return list(spread(run, pieces))
