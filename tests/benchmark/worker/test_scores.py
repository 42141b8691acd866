"""A model gives in a worker what it gives in our own process."""

import json
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest

import benchmark
from benchmark import Refusal
from benchmark.models.arrays import Lazy
from benchmark.models.registry import find_model
from benchmark.running.check import check_entry
from benchmark.settings import ModelSettings
from benchmark.worker.channel import Channel
from tests.support import ROOT, write_protocol

IN_NUMPY = {
    "prediction": """
import numpy as np
from benchmark import Setup

def build(setup: Setup):
    assert (setup.device, setup.height, setup.options) == ("cpu", 64, {"noise": [0.1]})
    def model(context, steps):
        assert type(context) is np.ndarray and context.dtype == np.float32
        frames = context[:, -1:].repeat(steps, 1)
        return (frames + setup.options["noise"][0] * np.random.rand(*frames.shape)).clip(0, 1)
    return model
""",
    "interpolation": """
import numpy as np

def build(setup):
    def model(frames, times, queries):
        nearest = np.abs(queries[:, :, None] - times[:, None]).argmin(-1)
        return np.take_along_axis(frames, nearest[..., None, None, None], 1)
    return model
""",
    "masks": """
from concurrent.futures import ThreadPoolExecutor
import numpy as np

def build(setup):
    def model(frames, given):
        assert np.array_equal(frames[2:][-1], frames[len(frames) - 1])
        with ThreadPoolExecutor(2) as pool:
            for frame in pool.map(frames.__getitem__, range(len(frames))):
                yield np.where(frame[0] > 0.3, given[0], 0)
    return model
""",
}
IN_TORCH = """
import sys, torch
from pathlib import Path
sys.path.insert(0, str(Path(__file__).parents[2] / "elsewhere"))
from layers import Noisy

def build(setup):
    return Noisy()
"""
LAYERS = """
import torch

class Noisy(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.mix, self.drop = torch.nn.Conv2d(10, 10, 3, padding=1), torch.nn.Dropout()

    def forward(self, context, steps):
        assert not torch.is_grad_enabled()
        return self.drop(self.mix(context[:, :, 0]))[:, :, None].add(torch.randn(1)).sigmoid()
"""
FOLLOWING = """
import numpy as np

def model(frames, given):
    labels = 0 * given[min(given)]
    for index in range(len(frames)):
        new = given.get(index, 0 * labels)
        labels = np.where((new > 0) | np.isin(labels, new), new, labels)
        yield labels

build = lambda setup: model
"""
COPY = "def build(setup):\n    def model(context, steps):\n        {}\n    return model"
SMALL = {"limit": 3, "batch_size": 2, "device": "cpu"}


@pytest.fixture(autouse=True)
def quick_cost(monkeypatch):
    monkeypatch.setattr("benchmark.cost.measure.MOST_CALLS", 3)


def test_the_bare_interpreter_has_numpy_1_alone(bare):
    for module, status in (("numpy", 0), ("torch", 1), ("benchmark", 1), ("pydantic", 1)):
        ended = subprocess.run([bare, "-c", f"import {module}"], capture_output=True)
        assert ended.returncode == status


@pytest.mark.parametrize("task", IN_NUMPY)
def test_each_task_without_torch(task, bare, submit):
    submit(IN_NUMPY[task], task, 'arrays = "numpy"\noptions.noise = [0.1]')
    settings = SMALL | {"samples": 2, "seed": 5, "metrics": "j" if task == "masks" else "mse"}
    ours, theirs = (benchmark.evaluate("mine", python=each, **settings) for each in (None, bare))
    assert theirs.per_clip == ours.per_clip
    assert theirs.best_of_samples == ours.best_of_samples
    assert theirs.provenance.code_sha256 == ours.provenance.code_sha256
    for cost in (ours.cost, theirs.cost):
        assert (cost.parameters, cost.flops_per_clip) == (None, None)
        assert cost.ms_per_clip > 0
    assert "worker_versions" not in ours.to_file_text()
    assert theirs.provenance.worker_versions.keys() == {"python", "numpy"}
    assert theirs.provenance.worker_versions["numpy"].startswith("1.")
    assert str(bare.parent) not in theirs.to_file_text()


def test_a_network_keeps_its_scores_cost_and_hash(submit):
    submit(IN_TORCH, manifest="")
    Path("elsewhere").mkdir()
    Path("elsewhere/layers.py").write_text(LAYERS)
    ours, theirs = (
        benchmark.evaluate("mine", python=each, metrics="mse", samples=2, **SMALL)
        for each in (None, sys.executable)
    )
    assert theirs.per_clip == ours.per_clip
    assert theirs.provenance.code_sha256 == ours.provenance.code_sha256
    assert (theirs.cost.parameters, theirs.cost.flops_per_clip) == (910, 2 * 900 * 64 * 64)
    assert theirs.notices == []


@pytest.mark.parametrize("model", ["blend", "copy_mask"])
def test_the_baselines_of_the_other_tasks(model):
    metrics = "mse" if model == "blend" else "jf"
    ours, theirs = (
        benchmark.evaluate(model, python=each, metrics=metrics, **SMALL)
        for each in (None, sys.executable)
    )
    assert theirs.per_clip == ours.per_clip
    assert theirs.cost.flops_per_clip == ours.cost.flops_per_clip is not None


def test_masks_stream_both_ways(bare, submit):
    code = "build = lambda setup: lambda frames, given: (each + given[0] for each in frames)"
    model = benchmark.load_model(submit(code, "masks"), python=bare)
    read = []
    frames = Lazy(lambda index: read.append(index) or np.full((2, 2), index), range(10**9))
    masks = model(frames, {0: np.ones((2, 2), int)})
    assert [next(masks)[0, 0] for _ in range(3)] == [1, 2, 3]
    assert read == [0, 1, 2]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return list(context)", "returned a list, not a tensor of frames"),
        ("return {'frames': context}", "returned a dict"),
        ("return None", "returned a NoneType"),
        ("return context[0]", "returned the shape"),
        ("context *= 0.5; return context", "changes its inputs in place"),
    ],
)
def test_a_fault_is_found_in_both_places(body, message, bare, submit):
    entry = find_model(submit(COPY.format(body)))
    for python in (None, bare):
        with pytest.raises(Refusal, match=message):
            list(check_entry(entry, None, ModelSettings(python=python)))


def test_the_truth_never_crosses(bare, submit, monkeypatch):
    sent, send = [], Channel.send
    monkeypatch.setattr(Channel, "send", lambda *args: sent.append(args[1:]) or send(*args))
    protocol = write_protocol()
    benchmark.evaluate(
        submit(COPY.format("return context")), protocol, python=bare, cost=False, metrics="mse"
    )
    assert [each[0] for each in sent] == ["build", "begin", "call"]
    (context, steps), _ = sent[-1][1]
    assert (context.shape, steps) == ((6, 2, 3, 16, 24), 2)


def test_a_repositorys_own_benchmark_folder_is_found(bare, submit):
    Path("checkout/benchmark").mkdir(parents=True)
    Path("checkout/benchmark/padder.py").write_text("SIZE = 32")
    code = "import sys; sys.path.insert(0, 'checkout')\nfrom benchmark.padder import SIZE\n"
    code += "import numpy\nbuild = lambda setup: lambda: numpy.array(SIZE)"
    assert benchmark.load_model(submit(code), python=bare)() == 32


def test_check_record_and_verify(bare, submit, vidbench):
    submit(IN_NUMPY["interpolation"], "interpolation")
    assert vidbench("check", "mine", "--python", bare).status == 0
    submit(FOLLOWING, "masks")
    assert vidbench("evaluate", "--model=mine", "--record", "--python", bare).status == 0
    assert "within 0.2%" in vidbench("verify", "mine", "--limit=2", "--python", bare).out
    assert "within 5%" in vidbench("verify", "mine", "--limit=2").out


def test_a_baseline_beside_it_stays_in_our_process(bare, submit, vidbench):
    submit(IN_NUMPY["interpolation"], "interpolation")
    models = "--model=blend", "--model=mine", "--python", bare
    ran = vidbench("evaluate", *models, "--limit=2", "--metrics=psnr", "--no-cost", "--json")
    made = [json.loads(line)["provenance"] for line in ran.out.splitlines()]
    assert ["worker_versions" in each for each in made] == [False, True]
    assert ["--python" in each["command"] for each in made] == [False, True]


def test_ruff_holds_all_that_a_worker_imports_to_python_3_8(bare, submit):
    code = """import sys
def build(setup):
    for name, module in sys.modules.items():
        if name.startswith("benchmark.") and not hasattr(module, "__path__"):
            print(name, file=open("imported", "a"))
    return print
"""
    benchmark.load_model(submit(code), python=bare)
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["ruff"]
    listed = set()
    for pattern in settings["per-file-target-version"]:
        folder, _, names = pattern.removesuffix(".py").rpartition("/")
        listed |= {f"{folder}/{name}".replace("/", ".") for name in names.strip("{}").split(",")}
    assert {"benchmark.errors"} < set(Path("imported").read_text().split()) <= listed


def test_a_reading_covers_every_call_and_fetches_each_frame_once(bare, submit):
    code = (
        "build = lambda setup: lambda frames, given: open('log', 'a').write(f'{frames[1]}{given}')"
    )
    model, read = benchmark.load_model(submit(code, "masks"), python=bare), []
    frames = Lazy(lambda index: read.append(index) or np.array(index), range(2))
    assert model.measure("seconds", [(frames, "a"), (frames, "b")]) > 0
    assert (read, Path("log").read_text()) == ([0, 1], "1a1b")
