"""What a worker adds to a run, beyond its own start."""

import sys
from contextlib import closing
from pathlib import Path

import torch

from benchmark.models.loader import load
from benchmark.models.registry import find_model
from benchmark.protocols import find_protocol
from benchmark.running.distributed import ProcessGroup
from benchmark.running.loop import EvaluationLoop
from benchmark.settings import EvaluateSettings, ModelSettings
from benchmark.tasks import task_of
from tests.speed.processes import scratch_folder
from tests.speed.timing import best_seconds, report
from tests.support import QUICK, noisy_pair, write_folders

CPU = torch.device("cpu")


def compared(name, protocol, rounds, **settings):
    """The loop of `evaluate`, from reading the clips to their scores, around a built model."""
    entry, protocol = find_model(name), find_protocol(protocol)

    def run(model):
        loop = EvaluationLoop(task_of(protocol), [model], EvaluateSettings(**settings), CPU)
        loop.run(ProcessGroup(), set(), lambda scored: None)

    ours = load(entry, protocol, CPU)
    with closing(
        load(entry, protocol, CPU, settings=ModelSettings(python=sys.executable))
    ) as theirs:
        best, _ = best_seconds({"ours": lambda: run(ours), "worker": lambda: run(theirs)}, rounds)
    return {
        "In our process": f"{best['ours']:.2f}",
        "In a worker": f"{best['worker']:.2f}",
        "Added": f"{best['worker'] / best['ours'] - 1:+.0%}",
    }


def worker(clips=32, rounds=3):
    with scratch_folder():
        main = compared("vptr_nar", "mmnist-mini", rounds, limit=clips)
        write_folders("videos", noisy_pair((1, 3, 3, 1080, 1920))[1])
        Path("large.toml").write_text('task = "interpolation"\ndata = "videos"\n')
        large = compared("cde_warp", "large.toml", rounds, metrics=QUICK)
    rows = [
        {"Job": f"`vptr_nar` on {clips} clips of `mmnist-mini`, all four metrics"} | main,
        {"Job": "`cde_warp` on a 1920x1080 triplet, without LPIPS"} | large,
    ]
    report("A model in a worker, in seconds", rows)
