"""The shipped entries, their checkpoints and their recorded results agree with each other."""

import numpy as np
import pytest
import torch

import benchmark
from baselines.checkpoint import read_header
from baselines.training.recipe import Recipe, load_recipe
from benchmark.results.schema import read_result
from tests.support import QUICK, ROOT

CHECKPOINTS = sorted(ROOT.glob("baselines/*/weights/*.safetensors"))
RECORDED = sorted(ROOT.glob("results/*-mini/*.json"))


def recorded(protocol, model, key):
    return read_result(ROOT / f"results/{protocol}/{model}.json").metrics[key].mean


@pytest.mark.parametrize("path", CHECKPOINTS, ids=lambda path: path.stem)
def test_a_checkpoint_is_compact_and_came_from_its_recipe(path):
    assert path.stat().st_size <= 2_500_000
    assert Recipe(**read_header(path)["training"]["recipe"]) == load_recipe(path.stem, {})


@pytest.mark.parametrize("path", RECORDED, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_recorded_result_is_reproduced_on_its_first_clips(path, request):
    result = read_result(path)
    data = request.getfixturevalue("shared") / "data/kth" if result.protocol == "kth-mini" else None
    again = benchmark.evaluate(result.model, result.protocol, data=data, limit=3, metrics=QUICK)
    # Optical flow is iterative, and magnifies the rounding of one processor against another's.
    tolerance = 0.03 if result.model == "flow_extrapolate" else 2e-3
    for key, scores in again.per_clip.scores.items():
        assert scores == pytest.approx(result.per_clip.scores[key][:3], rel=tolerance)
    assert again.cost.parameters == result.cost.parameters
    assert again.cost.flops_per_clip == result.cost.flops_per_clip


@pytest.mark.parametrize(
    ("model", "most"),
    [("vptr_nar", 75), ("vptr_far", 125), ("vptr_par", 120), ("convlstm", 100), ("simvp", 100)],
)
def test_quality_on_moving_mnist(model, most):
    assert recorded("mmnist-mini", model, "mse_sum") <= most


@pytest.mark.parametrize("model", ["vptr_nar", "vptr_far", "simvp"])
def test_quality_on_kth(model):
    assert recorded("kth-mini", model, "psnr") >= recorded("kth-mini", "copy_last", "psnr") + 0.5


@pytest.mark.parametrize("channels", [1, 3])
def test_flow_extrapolate_continues_a_steady_pan(channels):
    coarse = torch.from_numpy(np.random.default_rng(0).random((1, channels, 12, 16), np.float32))
    scene = torch.nn.functional.interpolate(coarse, scale_factor=8, mode="bilinear")
    clip = torch.stack([scene[..., t : t + 64, 2 * t : 2 * t + 80] for t in range(6)], 1)
    prediction = benchmark.load_model("flow_extrapolate")(clip[:, :2], 4)
    assert benchmark.metrics.psnr(prediction[..., :52, :64], clip[:, 2:, :, :52, :64]).min() > 35
