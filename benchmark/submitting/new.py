"""Writes a working submission from a task's template."""

import shutil
from pathlib import Path
from string import Template

from benchmark.errors import Refusal, look_up
from benchmark.models.manifest import MANIFEST, check_name
from benchmark.models.registry import SUBMISSIONS, discover
from benchmark.storage import require_new, staged, write_text
from benchmark.tasks import TASKS

TEMPLATES = Path(__file__).with_name("templates")


def create_submission(name: str, task: str) -> Path:
    check_name(name, "new")
    look_up("task", task, TASKS)
    require_new(folder := SUBMISSIONS / name)
    # Their result files would be one file on macOS and Windows.
    if taken := [each for each in discover().entries if each.lower() == name.lower()]:
        raise Refusal(f"there is a model {taken[0]} already; choose another name")
    manifest = Template((TEMPLATES / MANIFEST).read_text(encoding="utf-8"))
    with staged(folder) as scratch:
        write_text(scratch / MANIFEST, manifest.substitute(name=name, task=task))
        shutil.copyfile(TEMPLATES / f"{task}.py", scratch / "model.py")
    return folder
