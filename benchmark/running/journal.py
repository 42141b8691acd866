"""The finished batches of an unfinished evaluation, from which it can go on."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from filelock import FileLock, Timeout

from benchmark.errors import Refusal, blaming
from benchmark.storage import staged
from benchmark.tasks.task import Scored

IDENTITY, PART = "unfinished.json", "[0-9]" * 9 + ".npz"


def first_difference(before: dict[str, Any], now: dict[str, Any]) -> str | None:
    return next((key for key in now | before if before.get(key) != now.get(key)), None)


class Journal:
    """A folder with one file for each batch. It appears with the first of them."""

    def __init__(self, folder: Path, identity: dict[str, Any]) -> None:
        """`identity` holds all that decides the scores, under the words that a message uses."""
        self.folder, self.identity = folder, identity
        self._held = ExitStack()

    @contextmanager
    def kept(self, resuming: bool) -> Iterator["Journal"]:
        """The folder is deleted if the block ends well. Otherwise the error says how to go on."""
        with self._held:
            if resuming:
                self._reopen()
            try:
                yield self
            except BaseException as error:
                if self.folder.exists():
                    error.add_note(f"add --resume {self.folder} to go on")
                raise
        # Its own files alone, since a user may have sent the results here too.
        for pattern in (IDENTITY, PART, ".lock", ".*.partial.npz"):
            for path in self.folder.glob(pattern):
                path.unlink()
        with suppress(OSError):
            self.folder.rmdir()

    def _reopen(self) -> None:
        if not (self.folder / IDENTITY).is_file():
            raise Refusal(f"{self.folder} is not an unfinished run: it has no {IDENTITY}")
        with blaming(self.folder / IDENTITY):
            stored = json.loads((self.folder / IDENTITY).read_bytes())
        if changed := first_difference(stored, self.identity):
            raise Refusal(f"{self.folder} cannot be resumed, after a change of {changed}")
        self._lock()

    def _lock(self) -> None:
        try:
            self._held.enter_context(FileLock(self.folder / ".lock", 0, thread_local=False))
        except Timeout as error:
            raise Refusal(f"{self.folder} belongs to a run that is still going") from error

    def write(self, scored: Scored) -> None:
        if not self.folder.exists():
            with staged(self.folder) as scratch:
                scratch.mkdir()
                (scratch / IDENTITY).write_text(json.dumps(self.identity, indent=1))
            self._lock()
        arrays: dict[str, Any] = {
            **{"/".join(("values", *key)): each for key, each in scored.values.items()},
            **{f"notes/{key}": each for key, each in scored.notes.items()},
        }
        with staged(self.folder / f"{scored.indices[0]:09}.npz") as scratch:
            np.savez(scratch, indices=scored.indices, names=scored.names, **arrays)

    def read(self) -> Iterator[Scored]:
        """In the order of the clips."""
        for path in sorted(self.folder.glob(PART)):
            try:
                with path.open("rb") as file:
                    arrays = {tuple(key.split("/", 2)): x for key, x in np.load(file).items()}
            except (BadZipFile, EOFError, ValueError):
                path.unlink()  # A power cut can leave one short. Its clips are scored again.
                continue
            yield Scored(
                arrays["indices",].tolist(),
                arrays["names",].tolist(),
                {(key[1], key[2]): x for key, x in arrays.items() if key[0] == "values"},
                {"/".join(key[1:]): x for key, x in arrays.items() if key[0] == "notes"},
            )
