"""Tasks: what a model is given, what it returns and how that is scored."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from benchmark.protocols import Protocol
    from benchmark.tasks.task import Task

# Named, not imported, so that listing models stays quick.
TASKS = {"prediction": "benchmark.tasks.prediction:Prediction"}


def task_of(protocol: "Protocol") -> "Task":
    module, name = TASKS[protocol.task].split(":")
    task: Task = getattr(import_module(module), name)(protocol)
    return task
