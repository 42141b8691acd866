"""Where vidbench keeps things, and how it writes them without leaving halves behind."""

import hashlib
import os
import re
import secrets
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

import platformdirs

from benchmark.errors import Refusal

RUN_FILES = {"result.json", "frames.png"}


def cache_folder(*parts: str) -> Path:
    root = os.environ.get("VIDBENCH_CACHE") or platformdirs.user_cache_dir("vidbench")
    folder = Path(root, *parts).expanduser()
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def run_name(*words: str) -> str:
    """A new name for a run's folder."""
    parts = f"{datetime.now():%Y%m%d-%H%M%S}", *words, secrets.token_hex(2)
    return re.sub(r"[^\w.-]", "_", "-".join(parts))


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Give a scratch name to write a file or folder under; it becomes `path` only on success."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex[:12]}.partial{path.suffix}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        if scratch.is_dir():
            shutil.rmtree(scratch)
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with staged(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")


def holds_text(path: Path, text: str) -> bool:
    return path.exists() and path.read_text(encoding="utf-8", errors="replace") == text


def require_new(path: Path) -> None:
    if path.exists():
        raise Refusal(f"{path} exists already, and vidbench never overwrites; choose another path")


def require_writable(folder: Path) -> None:
    """Find out before a long run that its output could not be kept."""
    existing = next(each for each in (folder, *folder.absolute().parents) if each.exists())
    if not (existing.is_dir() and os.access(existing, os.W_OK)):
        raise Refusal(f"{existing} is not a folder that can be written to")


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def files_digest(root: Path, files: Iterable[Path]) -> str:
    """One SHA-256 over the names and contents of files below `root`."""
    listing = sorted(f"{file.relative_to(root).as_posix()} {file_digest(file)}" for file in files)
    return hashlib.sha256("\n".join(listing).encode()).hexdigest()


def content_digest(path: Path) -> str:
    return file_digest(path) if path.is_file() else files_digest(path, visible_files(path))


def visible_files(root: Path) -> Iterator[Path]:
    """The files below `root` in a fixed order, through links, without clutter or our runs."""
    if root.is_file():
        yield root
    seen = set()
    for folder, folders, names in os.walk(root, followlinks=True):
        seen.add(os.path.realpath(folder))
        folders[:] = sorted(
            name
            for name in folders
            if not is_clutter(name) and os.path.realpath(Path(folder, name)) not in seen
        )
        if not set(names) >= RUN_FILES:
            parent = Path(folder)
            yield from (parent / name for name in sorted(names) if not is_clutter(name))


def is_clutter(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "__pycache__", "Thumbs.db", "@eaDir")
