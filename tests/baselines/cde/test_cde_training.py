from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from safetensors.torch import load_file

import benchmark
from baselines.cde.streaming import Streaming
from baselines.checkpoint import read_header
from baselines.training.augmentation import collaged
from baselines.training.loop import Trainer
from baselines.training.recipe import load_recipe
from benchmark import Refusal
from tests.masks import sliding, write_masks
from tests.support import write_folders

TINY = {"config.widths": [8, 8, 8], "validation_clips": 1, "stages.0.batch": 2}
SMALL = {
    "cde_interp-natural": {"stages.0.crop": [8, 8]},
    "cde_warp-natural": {"stages.0.crop": [8, 8]},
    "cde_masks-natural": {
        "stages.0.crop": [24, 32],
        "config.guide.depth": 1,
        "config.guide.patches": 30,
    },
    "cde_interp-vimeo90k-paper": {
        "protocol": "davis-interp",
        "config.groups": 2,
        "config.field_widths": [8],
        "stages.0.crop": [8, 8],
    },
    "cde_masks-davis2017-paper": {
        "protocol": "davis2016",
        "config.groups": 2,
        "config.field_widths": [8],
        "config.latents": [8, 8, 4],
        "stages.0.crop": [16, 16],
    },
}


@pytest.fixture(scope="module")
def davis(tmp_path_factory):
    """Videos of a sliding box. Their background grows 10 levels brighter with each frame."""
    root, labels = tmp_path_factory.mktemp("DAVIS"), sliding(12, 1)
    frames = np.where(labels, 255, 10 * np.arange(12)[:, None, None]).astype(np.uint8)
    frames = frames[:, None].repeat(3, 1)
    frames[:, 0] //= 2
    write_folders(root / "JPEGImages/480p", [frames] * 7, "video{}", "{:05}.png")
    write_masks(root / "Annotations/480p", {f"video{index}": labels for index in range(7)})
    (root / "ImageSets/480p").mkdir(parents=True)
    (root / "ImageSets/480p/train.txt").write_text("\n".join(f"video{x}" for x in range(6)))
    (root / "ImageSets/480p/val.txt").write_text("video6")
    return root


def trainer(name, data, changes=None, steps=2, folder="run"):
    recipe = load_recipe(name, TINY | SMALL.get(name, {}) | (changes or {}), steps)
    return Trainer(recipe, Path(folder), data, True, True)


def batch_of(trainer, step):
    (objective,) = trainer.objectives
    random = np.random.RandomState(step)
    return trainer.batches.draw(objective.stage, objective.frames, step, random)()


@pytest.mark.parametrize("name", SMALL)
def test_a_recipe_trains_and_its_checkpoint_is_evaluated(davis, name):
    run = trainer(name, davis)
    checkpoint, model = run.run(), name.partition("-")[0]
    settings = {"weights": checkpoint, "data": davis, "partial": True}
    if model != "cde_masks":
        settings["metrics"] = "psnr"
    result = benchmark.evaluate(model, run.protocol.name, **settings)
    assert result.metrics[run.protocol.primary].mean > 0
    assert read_header(checkpoint)["training"]["flops"] > 0
    assert checkpoint.stat().st_size < 100_000


@pytest.mark.parametrize("name", ["cde_warp-natural", "cde_masks-natural"])
def test_a_resumed_run_ends_with_the_weights_of_an_unbroken_one(davis, name, monkeypatch):
    changes = {"stages.0.validations": 2, "precision": "float32"}
    unbroken, stopped = (trainer(name, davis, changes, 4, folder) for folder in ("whole", "run"))
    monkeypatch.setattr(stopped, "_save", lambda x: (Trainer._save(stopped, x), 1 / 0))
    with pytest.raises(ZeroDivisionError):
        stopped.run()
    monkeypatch.setattr("baselines.training.loop.describe_hardware", lambda _: "another")
    resumed = trainer(name, davis, changes, 4).run()
    torch.testing.assert_close(load_file(resumed), load_file(unbroken.run()), atol=0, rtol=0)
    assert read_header(resumed)["training"]["hardware"].endswith("; then another")


def test_each_frame_of_a_training_clip_is_the_one_at_its_time(davis):
    plain = {f"stages.0.{key}": 0 for key in ("collage", "jitter", "recolour")}
    run = trainer(
        "cde_warp-natural", davis, plain | {"stages.0.batch": 8, "stages.0.crop": [20, 24]}
    )
    directions = set()
    for step, gaps in enumerate(run.recipe.stages[0].gaps):
        frames, times, queries, targets = batch_of(run, step)
        assert sorted(times[0].diff().tolist()) == gaps
        assert not torch.isin(queries, times).any()
        clock = torch.cat([frames, targets], 1)[:, :, 1].flatten(2).median(2).values * 25.5
        elapsed = (clock - clock[:, :1]).round()
        assert torch.equal(elapsed.abs(), torch.cat([times, queries], 1))
        directions |= set(elapsed[:, 1].sign().tolist())
    assert directions == {-1, 1}


def test_a_collage_drifts_in_proportion_to_time_and_leaves_other_clips_alone():
    ramp = torch.linspace(0.2, 0.8, 64).expand(16, 3, 1, 64, 64)
    times, random = np.array([0, 4, 1]), np.random.RandomState(0)
    torch.testing.assert_close(collaged(ramp, times, 0, random), ramp)
    first, last, between = collaged(ramp, times, 1, random).unbind(1)
    assert (last - first).abs().mean() > 0.005
    assert (torch.lerp(first, last, 0.25) - between).abs().flatten(1).median(1).values.max() < 1e-3


def test_frames_masks_and_evidence_stay_aligned_when_cropped_flipped_and_reversed(davis):
    changes = {"stages.0.jitter": 0, "stages.0.recolour": False, "stages.0.batch": 16}
    run = trainer("cde_masks-natural", davis, changes)
    (objective,) = run.objectives
    for video in run.batches.train:
        truth = F.avg_pool2d(torch.tensor(video.all_labels).float(), 2)[None, :, None]
        objective._evidence |= {(video.name, False): truth, (video.name, True): truth.flip(1)}
    clips = batch_of(run, 0)
    assert torch.equal(clips.frames[:, :, 1] == 1, clips.labels == 1)
    shrunk = F.avg_pool2d(clips.labels.float(), 2)
    assert (objective._evidence_of(clips)[:, 0, :, 0] - shrunk).abs().max() < 0.6
    assert {place.backwards for place in clips.places} == {False, True}


def test_validation_scores_the_masks_that_streaming_gives(davis):
    run = trainer("cde_masks-natural", davis)
    (objective,) = run.objectives
    objective.eval().prepare(run.batches)
    ((clips, _),) = run.batches.validation(1, 1)
    _, *masks = Streaming(run.model)(clips.frames[0], {0: clips.labels[0, 0]})
    found, truth = torch.stack(masks) == 1, clips.labels[0, 1:] == 1
    j = ((found & truth).sum((1, 2)) / (found | truth).sum((1, 2))).mean().item()
    assert 0.05 < j == pytest.approx(objective.validate(clips), abs=1e-3)


@pytest.mark.parametrize(
    ("name", "measure", "least"), [("cde_warp-mmnist", "psnr", 14), ("cde_masks-mmnist", "j", 0.1)]
)
def test_moving_digits_are_learned(shared, name, measure, least):
    changes = {"stages.0.rate": 0.05, "stages.0.validations": 2, "precision": "float32"}
    changes |= {"stages.0.frames": 3, "stages.0.queries": 1 if measure == "psnr" else None}
    run = trainer(name, shared / "data/mnist", changes | {"validation_clips": 4}, 50)
    run.run()
    early, late = (point[f"validation_{measure}"] for point in run.state.curves)
    assert late > max(early, least)
    assert run.state.picked[0]["step"] == 50


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("cde_interp-mmnist", {"stages.0.losses.coarse": 1}, "warp"),
        ("cde_interp-mmnist", {"stages.0.gaps": [[1, 1]]}, "no frame to score"),
        ("cde_masks-mmnist", {"stages.0.losses.l2": 1}, "unknown loss"),
        ("cde_masks-mmnist", {"stages.0.gaps": [[3]]}, "does not use the key gaps"),
        ("cde_masks-mmnist", {"config.path": "natural"}, "streamed"),
        ("cde_masks-mmnist", {"protocol": "davis2016"}, "does not fit"),
    ],
)
def test_a_mistake_in_a_recipe_is_found_before_training(name, changes, message):
    with pytest.raises(Refusal, match=message):
        trainer(name, Path("unread"), changes)
