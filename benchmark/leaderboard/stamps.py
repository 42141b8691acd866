"""Rendered bytes differ between machines, so a picture carries the digest of what it shows."""

import hashlib
from pathlib import Path


def stamp_of(*content: object) -> str:
    return hashlib.sha256(repr(content).encode()).hexdigest()


def bears(path: Path, stamp: str) -> bool:
    return path.exists() and stamp.encode() in path.read_bytes()
