"""Whole commands, with warm caches."""

import json

import numpy as np

from tests.speed.processes import run, scratch_folder
from tests.speed.timing import report
from tests.support import QUICK, clips_of, write_model

MODELS = 5


def warm_up():
    run("evaluate", "--model", "copy_last", "--limit", 1)


def commands():
    lines = (
        "--help",
        "list",
        f"evaluate --model vptr_nar --metrics {QUICK}",
        "evaluate --model vptr_nar",
    )
    with scratch_folder():
        warm_up()
        rows = [{"Command": f"`vidbench {line}`"} | run(*line.split()).cells() for line in lines]
    report("Commands", rows)


def scoring():
    """Each model repeats one of the given frames. The script gets the last model's predictions."""
    with scratch_folder():
        warm_up()
        clips = np.stack(list(clips_of("mmnist-mini").values()))
        np.save("truth.npy", clips[:, 10:])
        np.save("predictions.npy", clips[:, [MODELS - 1] * 10])
        models = [
            f"--model={write_model(f'frame_{n}', f'return context[:, [{n}] * steps]')}"
            for n in range(MODELS)
        ]
        script = run("predictions.npy", "truth.npy", module="tests.speed.usual_script")
        one = run("score", "--predictions=predictions.npy", "--targets=truth.npy", "--json")
        several = run("evaluate", *models, "--json")

    def row(work, usage, scripts):
        ours = json.loads(usage.out.splitlines()[-1])["metrics"]
        difference = max(abs(ours[key]["mean"] - x) for key, x in json.loads(script.out).items())
        return {
            "Work": work,
            "vidbench": f"{usage.seconds:.1f}",
            "The usual script": f"{script.seconds:.1f}" + f" x {scripts}" * (scripts > 1),
            "Ratio": f"{scripts * script.seconds / usage.seconds:.1f}x",
            "Largest difference": f"{difference:.0e}",
        }

    rows = [row("`score`", one, 1), row(f"`evaluate` with {MODELS} models", several, MODELS)]
    report(f"All four metrics on {clips[:, 10:, 0, 0, 0].size:,} frames of 64x64, in seconds", rows)
