"""Run folders, and the recorded results that the leaderboard is built from."""

import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from benchmark.conventions import STANDARD
from benchmark.results.schema import Result
from benchmark.storage import staged, write_text

RESULTS = Path("results")


@contextmanager
def new_run(result: Result, out: Path) -> Iterator[tuple[Path, Path]]:
    """Give a new run folder's name, and the scratch folder that takes it if the block ends well."""
    convention = [] if result.convention == STANDARD else [result.convention]
    parts = f"{datetime.now():%Y%m%d-%H%M%S}", result.protocol, result.model, *convention
    folder = out / re.sub(r"[^\w.-]", "_", "-".join([*parts, secrets.token_hex(2)]))
    with staged(folder) as scratch:
        write_text(scratch / "result.json", result.to_file_text())
        yield folder, scratch


def record(result: Result) -> None:
    write_text(RESULTS / result.protocol / f"{result.model}.json", result.to_file_text())
