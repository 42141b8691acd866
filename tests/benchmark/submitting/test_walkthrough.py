"""docs/submitting.md, followed to the letter."""

import gc
import re
import types
from pathlib import Path

import numpy as np
import pytest
import torch

import benchmark
from benchmark.models.registry import find_model
from benchmark.protocols import TASKS, default_protocol
from benchmark.tasks import task_of
from tests.support import ROOT, write_model

PAGE = (ROOT / "docs/submitting.md").read_text(encoding="utf-8")
SCRIPTS, MANIFESTS = (re.findall(rf"```{kind}\n(.*?)```", PAGE, re.S) for kind in ("sh", "toml"))


def follow(vidbench, script):
    for line in script.splitlines():
        ended = vidbench(*line.split()[1:])
        assert ended.status == 0, ended.err
    return ended.out


@pytest.mark.parametrize("task", TASKS)
def test_from_new_to_a_verified_row(vidbench, task):
    protocol = default_protocol(task).name
    assert f"| `{task}` | `{protocol}` |" in PAGE
    script = SCRIPTS[0].replace("prediction", task).replace("mmnist-mini", protocol)
    assert "3 of 3 clips agree" in follow(vidbench, script)
    page = Path("results/LEADERBOARD.md")
    assert f"| 1 | [my_model]({protocol}/my_model.json) |" in page.read_text()
    assert "[entry](../submissions/my_model/model.toml)" in page.read_text()

    strip = f"(figures/{protocol}/my_model.png)"
    assert strip not in page.read_text()
    assert vidbench("leaderboard", "--strips").status == 0
    assert strip in page.read_text()
    assert vidbench("leaderboard", "--check").status == 0


def test_predictions_in_place_of_code(vidbench):
    manifest = Path("submissions/my_files/model.toml")
    manifest.parent.mkdir(parents=True)
    manifest.write_text(MANIFESTS[1] + MANIFESTS[2])
    benchmark.evaluate("copy_last", metrics="mse", save_predictions="predictions.npy")
    record = SCRIPTS[1].splitlines()[0].split()[1:]
    refusal = vidbench(*record)
    assert refusal.refused("predictions.npy has the SHA-256", "example.org")
    assert not Path("results").exists()

    digest = re.search(r"SHA-256 (\w+)", refusal.err)[1]
    manifest.write_text(manifest.read_text().replace("0" * 64, digest.upper()))
    assert vidbench(*record, "--partial").refused("whole protocol")
    assert vidbench(*record, "--metrics", "psnr").refused("every standard metric")
    other = [word.replace("my_files", "copy_last") for word in record]
    assert vidbench(*other).refused("declares no predictions")
    assert "3 of 3 clips agree" in follow(vidbench, SCRIPTS[1])
    assert vidbench("verify", "my_files").refused("--predictions", "example.org")
    assert vidbench("evaluate", "--model", "my_files").refused("gives predictions and no code")
    assert "gives predictions for mmnist-mini" in vidbench("check", "my_files").out

    page = Path("results/LEADERBOARD.md")
    vidbench("leaderboard")
    assert "| 1 | [my_files]" in page.read_text()
    assert re.search(r"Our paper, Table 2.*\| my_files \| 17.2 \| \d", page.read_text(), re.S)
    manifest.write_text(manifest.read_text().replace(digest.upper(), "1" * 64))
    vidbench("leaderboard")
    assert "| stale: the predictions have changed | [my_files]" in page.read_text()


def test_the_documented_comparison(vidbench, monkeypatch):
    monkeypatch.chdir(ROOT)
    assert re.search(r"MSE \(sum\).* simvp\n", follow(vidbench, SCRIPTS[2]))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["mine"], "never overwrites"),
        (["SimVP"], "a model simvp already"),
        (["../up"], "must be up to 64 letters"),
        (["other", "--task", "mask"], "did you mean masks"),
    ],
)
def test_new_refuses_and_leaves_nothing(vidbench, arguments, message):
    write_model("mine")
    assert vidbench("new", *arguments).refused(message)
    assert [path.name for path in Path("submissions").iterdir()] == ["mine"]


def test_a_name_with_a_dot_is_one_name(vidbench):
    vidbench("new", "net-v1.2")
    assert find_model("net-v1.2").declared.task == "prediction"


def reachable_arrays(roots):
    """All of every array's storage that the objects lead to, other than through code."""
    pending, seen = list(roots), {}
    while pending:
        each = pending.pop()
        if id(each) in seen or isinstance(each, type | types.ModuleType):
            continue
        seen[id(each)] = each
        if isinstance(each, torch.Tensor):
            yield torch.empty(0, dtype=each.dtype).set_(each.untyped_storage()).numpy()
        elif isinstance(each, np.ndarray):
            pending.append(each.base)
            yield each
        elif isinstance(each, types.FunctionType):
            pending += each.__closure__ or ()
        else:
            pending += gc.get_referents(each)


def holds(arrays, target):
    kinds = target, target / 255
    return any(
        kind.astype(each.dtype).tobytes() in each.tobytes()
        for each in arrays
        for kind in (kinds if each.dtype.kind == "f" else kinds[:1])
    )


@pytest.mark.parametrize("task", TASKS)
def test_a_model_that_searches_its_inputs_finds_no_target(vidbench, task):
    vidbench("new", "honest", "--task", task)
    protocol, found = default_protocol(task), []
    honest = benchmark.load_model("honest", protocol.name)

    def searching(*arguments):
        found.extend(reachable_arrays(arguments))
        return honest(*arguments)

    benchmark.evaluate(searching, protocol.name, metrics=protocol.primary, limit=1)
    runner = task_of(protocol)
    batch = runner.load(runner.open_clips(None, False), [0])
    target = batch.content.labels(19) if task == "masks" else batch.content.targets[0, -1]
    assert holds(reachable_arrays([batch]), target)
    assert found
    assert not holds(found, target)
