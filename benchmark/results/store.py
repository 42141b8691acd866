"""Run folders, and the recorded results that the leaderboard is built from."""

import re
import secrets
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

from benchmark.conventions import STANDARD
from benchmark.results.schema import Result
from benchmark.storage import staged, write_text

RESULTS = Path("results")


def write_run(result: Result, out: Path, illustrate: Callable[[Path], None]) -> Path:
    """Write a new folder below `out`, whole or not at all."""
    convention = [] if result.convention == STANDARD else [result.convention]
    parts = f"{datetime.now():%Y%m%d-%H%M%S}", result.protocol, result.model, *convention
    folder = out / re.sub(r"[^\w.-]", "_", "-".join([*parts, secrets.token_hex(2)]))
    with staged(folder) as scratch:
        scratch.mkdir()
        write_text(scratch / "result.json", result.to_file_text())
        illustrate(scratch)
    return folder


def record(result: Result) -> Path:
    path = RESULTS / result.protocol / f"{result.model}.json"
    write_text(path, result.to_file_text())
    return path
