"""Tasks: what a model is given, what it returns and how that is scored."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from benchmark.protocols import Protocol
    from benchmark.tasks.task import Task

# Named, not imported, so that listing models stays quick.
TASKS = {"prediction": "benchmark.tasks.prediction:Prediction"}


def task_of(protocol: "Protocol") -> "Task":
    task: Task = resolve_name(TASKS[protocol.task])(protocol)
    return task
