"""Whole commands, start-up included, with warm caches."""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

from tests.speed.timing import report
from tests.support import QUICK, noisy_pair


def run(folder, *arguments):
    """Seconds, and the peak of resident memory that no file backs, in MB."""
    start, peak = time.perf_counter(), 0
    command = [sys.executable, "-m", "benchmark", *map(str, arguments)]
    process = psutil.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            memory = process.memory_info()
            peak = max(peak, memory.rss - getattr(memory, "shared", 0))
        time.sleep(0.01)
    assert process.returncode == 0, command
    return {"Seconds": f"{time.perf_counter() - start:.2f}", "Peak MB": f"{peak / 1e6:,.0f}"}


def commands():
    with tempfile.TemporaryDirectory() as folder:
        run(folder, "evaluate", "--model", "copy_last", "--limit", 1)
        lines = (
            "--help",
            "list",
            f"evaluate --model vptr_nar --metrics {QUICK}",
            "evaluate --model vptr_nar",
        )
        rows = [{"Command": f"`vidbench {line}`"} | run(folder, *line.split()) for line in lines]
    report("Commands", rows)


def scaling():
    rows = []
    for clips in (1_000, 10_000):
        with tempfile.TemporaryDirectory() as folder:
            prediction, truth = noisy_pair((100, 10, 1, 64, 64))
            np.save(
                Path(folder, "p.npy"),
                np.tile(prediction / np.float32(255), (clips // 100, 1, 1, 1, 1)),
            )
            np.save(Path(folder, "t.npy"), np.tile(truth, (clips // 100, 1, 1, 1, 1)))
            flags = "--predictions", "p.npy", "--targets", "t.npy", "--metrics", QUICK
            rows.append({"Clips": f"{clips:,}"} | run(folder, "score", *flags))
    report("`vidbench score` without LPIPS, on clips of ten 64x64 frames", rows)
