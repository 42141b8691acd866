"""The predictors for colour video: how they move the last frame, and where their weights serve."""

from pathlib import Path

import numpy as np
import pytest
import torch

import benchmark
from baselines.common.background import MOTION_MAPS, PatchConfig
from tests.originals import real_trajectory, write_bair
from tests.support import write_folders

MODELS = "simvp", "vptr_nar"
QUICK = {"metrics": "psnr", "cost": False}


def test_the_last_frame_moves_by_the_sum_of_the_steps():
    last = torch.rand(2, 1, 3, 16, 24, generator=torch.Generator().manual_seed(0))
    maps = torch.zeros(2, 3, MOTION_MAPS, 4, 6)
    maps[:, :, 0], maps[:, :, 1], maps[:, :, 2] = 2, 1, 50
    config = PatchConfig(channels=3, patch=4, background_motion=True)
    frames = config.with_background(torch.rand(2, 3, 3, 16, 24), maps, last)
    for step in (1, 2, 3):
        expected = last[:, 0, :, step:, 2 * step :]
        torch.testing.assert_close(frames[:, step - 1, :, :-step, : -2 * step], expected)


def test_a_blend_of_equal_colours_is_that_colour():
    maps = 3 * torch.randn(1, 2, MOTION_MAPS, 4, 4, generator=torch.Generator().manual_seed(0))
    frames, config = torch.full((1, 2, 3, 16, 16), 0.7), PatchConfig(background_motion=True)
    torch.testing.assert_close(config.with_background(frames, maps, frames[:, :1]), frames)


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("model", MODELS)
def test_they_follow_a_pan_in_a_users_own_videos(model, channels):
    coarse = torch.from_numpy(np.random.default_rng(0).random((1, channels, 12, 16), np.float32))
    scene = torch.nn.functional.interpolate(coarse, scale_factor=6, mode="bilinear")[0]
    clip = torch.stack([scene[:, :64, t : t + 64] for t in range(7)])
    write_folders("videos", [(255 * clip).byte().numpy()])
    Path("my.toml").write_text(
        f'data = "videos"\ncontext = 3\nsteps = 4\nsize = 64\nchannels = {channels}\n'
    )
    ours, copied = (benchmark.evaluate(each, "my.toml", **QUICK) for each in (model, "copy_last"))
    assert ours.metrics["psnr"].mean > copied.metrics["psnr"].mean + 4
    assert ours.provenance.weights_for is None


@pytest.mark.parametrize("model", MODELS)
def test_on_bair_they_are_labelled(model, shared, vidbench):
    data = write_bair(Path("bair"), real_trajectory(shared))
    given = f"--model={model}", "--protocol=bair", f"--data={data}", "--partial", "--limit=2"
    assert vidbench("evaluate", *given).refused("no bair weights", "natural")
    ran = vidbench("evaluate", *given, "--weights=natural", "--metrics=psnr", "--no-cost")
    assert f"{model} with natural weights" in ran.out
    (run,) = Path("runs").glob("*/result.json")
    assert vidbench("report", run.parent, "--out=paper").status == 0
    assert "with natural weights" in next(Path("paper").glob("*.tex")).read_text()
