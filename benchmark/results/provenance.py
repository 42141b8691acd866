"""Where a result came from. Options aside, it names none of the user's folders or tokens."""

import json
import platform
import re
import shlex
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from benchmark import __version__

LIBRARIES = ("torch", "numpy", "pillow", "av", "lpips")


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def processor() -> str:
    listing = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.+)", listing.read_text()) if listing.exists() else None
    return found[1].strip() if found else platform.processor() or platform.machine()


def versions() -> dict[str, str]:
    own = {"vidbench": __version__, "python": platform.python_version()}
    return own | {name: version(name) for name in LIBRARIES}


def command_line(command: str, **flags: Any) -> str:
    """The command that repeats a run. None and False are left out, and a path is its name."""
    words = ["vidbench", command]
    for name, value in flags.items():
        flag = f"--{name.replace('_', '-')}"
        if isinstance(value, dict):
            for key, each in value.items():
                words += [flag, f"{key}={each if isinstance(each, str) else json.dumps(each)}"]
        elif value is True:
            words.append(flag)
        elif value is not None and value is not False:
            words += [flag, value.name if isinstance(value, Path) else str(value)]
    return shlex.join(words)
