"""Several runs in one command. One that fails stops neither the others nor their results."""

import sys
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass

from benchmark.cli.app import with_notes
from benchmark.cli.display import show
from benchmark.errors import Refusal
from benchmark.markdown import one_line
from benchmark.progress import notice
from benchmark.running.aggregate import Outcome


@dataclass(frozen=True)
class Job:
    work: Callable[[], list[Outcome]]
    # What tells it from the other jobs on its protocol, such as its weights.
    label: str = ""
    # The same work in parts, to be tried if it fails as a whole.
    parts: Sequence["Job"] = ()


def run_study(jobs: list[Job], as_json: bool) -> None:
    finished: list[tuple[str, Outcome]] = []
    faults: list[Refusal] = []
    waiting = list(jobs)
    try:
        while waiting:
            job = waiting.pop(0)
            try:
                # A model's own threads may print between its calls.
                with redirect_stdout(sys.stderr):
                    outcomes = job.work()
            except Refusal as fault:
                waiting[:0] = job.parts
                if not job.parts:
                    faults.append(fault)
                elif hasattr(fault, "__notes__"):
                    text = one_line(with_notes(str(fault), fault))
                    notice(f"{text}. Meanwhile, each model runs alone.")
                continue
            finished += [(job.label, each) for each in outcomes]
            for outcome in outcomes if as_json else ():
                print(outcome.result.to_line(), flush=True)
    finally:
        if not as_json:
            show(finished)
    if len({str(fault) for fault in faults}) > 1:
        texts = (with_notes(str(fault), fault) for fault in faults)
        raise Refusal(f"{len(faults)} runs failed: {' | '.join(dict.fromkeys(texts))}")
    if faults:
        raise faults[0]
