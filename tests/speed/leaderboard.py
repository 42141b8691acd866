"""The whole `leaderboard` command, on the recorded results and on a thousand made-up ones."""

import shutil
import tempfile
from contextlib import chdir

import numpy as np

from benchmark.results.schema import read_result
from benchmark.results.statistics import summarise
from benchmark.results.store import record
from tests.speed.processes import run
from tests.speed.timing import report
from tests.support import ROOT, write_model


def copy_recorded():
    shutil.copytree(ROOT / "submissions", "submissions")
    shutil.copytree(ROOT / "results", "results", ignore=shutil.ignore_patterns("*.png", "*.md"))


def make_up_a_thousand():
    result = read_result(ROOT / "results/mmnist-mini/copy_last.json")
    random = np.random.default_rng(0)
    for index in range(1000):
        errors = random.normal(random.uniform(50, 150), 30, (result.clips, 10))
        result.model = write_model(f"model{index}").name
        result.metrics["mse_sum"] = summarise(list(errors), result.per_clip.videos)
        result.per_clip.scores["mse_sum"] = errors.mean(1).tolist()
        result.cost.flops_per_clip = int(10 ** random.uniform(6, 11))
        record(result)


def leaderboard():
    rows = []
    for name, fill in (("The recorded ones", copy_recorded), ("1,000", make_up_a_thousand)):
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            fill()
            for figures, flags in (("no", ["--no-figures"]), ("yes", [])):
                rows.append(
                    {"Results": name, "Figures": figures}
                    | run("leaderboard", *flags, folder=folder).cells()
                )
    report("`vidbench leaderboard`", rows)
