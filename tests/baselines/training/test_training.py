import csv
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import benchmark
from baselines.checkpoint import read_header
from baselines.training.families import ARCHITECTURES
from baselines.training.loop import Trainer
from baselines.training.objective import PIXEL_LOSSES
from baselines.training.optimisers import Muon, rate_share
from baselines.training.recipe import Stage, load_recipe, shipped_recipes
from benchmark import Refusal
from benchmark.protocols import PROTOCOLS
from tests.originals import real_trajectory, write_bair, write_e3d

# The paper's recipes, with their losses, dropout and normalisation, at a size that trains at once.
SMALL_VPTR = {
    "config.autoencoder.base_width": 4,
    "config.autoencoder.latent_width": 12,
    "config.autoencoder.residual_blocks": 1,
    "config.transformer.width": 12,
    "config.transformer.heads": 2,
    "config.transformer.encoder_layers": 1,
    "stages.0.batch": 1,
    "stages.0.frames": 2,
    "stages.1.batch": 2,
}
SMALL = {
    "vptr_far": SMALL_VPTR,
    "vptr_nar": SMALL_VPTR | {"config.transformer.decoder_layers": 1},
    "vptr_par": SMALL_VPTR | {"config.transformer.decoder_layers": 1},
    "simvp": {
        "config.frame_width": 4,
        "config.translator_width": 8,
        "config.blocks": 2,
        "stages.0.batch": 2,
    },
    "convlstm": {"config.widths": [4], "stages.0.batch": 2},
}
FEW = {"validation_clips": 2, "stages.0.validations": 2}


@pytest.fixture(scope="module")
def data(shared, tmp_path_factory):
    root = tmp_path_factory.mktemp("data")
    for split in ("train", "valid", "test"):
        write_e3d(
            root / f"e3d/moving-mnist-{split}.npz",
            np.load(shared / "data/mnist/predrnn-excerpt.npy"),
        )
    bair = write_bair(root / "bair", real_trajectory(shared))
    return {
        "mmnist-e3d": root / "e3d",
        "kth": shared / "data/kth",
        "bair": bair,
        "mmnist": shared / "data/mnist",
    }


def train(name, data, changes, steps, folder="run"):
    recipe = load_recipe(name, FEW | changes, steps)
    return Trainer(
        recipe, Path(folder), data[recipe.protocol.removesuffix("-mini")], True, True
    ).run()


@pytest.mark.parametrize("name", shipped_recipes())
def test_every_recipe_builds_a_model_that_fits_its_protocol(name):
    recipe = load_recipe(name, {})
    kind, protocol = ARCHITECTURES[recipe.architecture], PROTOCOLS[recipe.protocol]
    with torch.device("meta"):
        model = kind(kind.config_type(**recipe.config))
    assert model.misfit(protocol.context, *protocol.frame_shape) is None
    published = {
        "vptr_nar-mmnist-paper": 118_368_576 + 48_361_441,
        "vptr_far-kth-paper": 88_012_800 + 48_361_441,
        "simvp-mmnist-paper": 46_769_665,
        "simvp-kth-paper": 15_632_961,
        "convlstm-mmnist-paper": 11_675_648,
    }
    count = sum(each.numel() for each in model.parameters())
    assert count == published.get(name, count)
    assert (count > 1_250_000) == name.endswith("-paper")


@pytest.mark.parametrize(
    ("model", "data_set", "protocol"),
    [
        ("vptr_par", "mmnist", "mmnist-e3d"),
        ("vptr_far", "kth", "kth-20"),
        ("vptr_nar", "bair", "bair"),
        ("simvp", "bair", "bair-28"),
        ("convlstm", "kth", "kth"),
    ],
)
def test_a_paper_recipe_trains_and_is_evaluated(data, model, data_set, protocol):
    checkpoint = train(f"{model}-{data_set}-paper", data, SMALL[model], 2)
    files = data.get(protocol) or data[data_set]
    settings = {"partial": True, "limit": 2, "metrics": "psnr", "allow_overshoot": True}
    result = benchmark.evaluate(model, protocol, weights=checkpoint, data=files, **settings)
    assert len(result.metrics["psnr"].per_step) == PROTOCOLS[protocol].steps
    record = read_header(checkpoint)["training"]
    assert record["steps"] == 2 * len(record["recipe"]["stages"])
    assert record["flops"] > result.cost.flops_per_clip
    assert (record["seed"], len(record["data_sha256"])) == (record["recipe"]["seed"], 64)


@pytest.mark.parametrize("model", ["simvp", "vptr_nar"])
def test_a_compact_recipe_for_bair_trains_and_is_evaluated(data, model):
    checkpoint = train(f"{model}-bair", data, {}, 2)
    settings = {"partial": True, "limit": 1, "metrics": "psnr", "cost": False}
    result = benchmark.evaluate(model, "bair-28", weights=checkpoint, data=data["bair"], **settings)
    assert len(result.metrics["psnr"].per_step) == 28


def test_a_rollout_needs_frames_to_predict(data):
    with pytest.raises(Refusal, match="frames = 2 leaves none to predict"):
        train("simvp-bair", data, {"stages.0.frames": 2}, 1)


def test_training_learns_and_keeps_the_best_validated_weights(data):
    changes = {
        "config.widths": [16],
        "stages.0.batch": 2,
        "stages.0.validations": 4,
        "stages.0.rate": 0.03,
    }
    checkpoint = train("convlstm-mmnist", data, changes | {"precision": "float32"}, 40)
    with Path("run/curves.csv").open() as file:
        curve = {int(row["step"]): float(row["validation_mse_sum"]) for row in csv.DictReader(file)}
    assert list(curve) == [10, 20, 30, 40]
    assert min(curve.values()) < 0.95 * curve[10]
    assert read_header(checkpoint)["training"]["picked"][0]["step"] == min(curve, key=curve.get)


def test_the_checkpoint_is_the_best_and_not_the_last(data, monkeypatch):
    errors, seen = iter([3.0, 1.0, 2.0]), []

    def scripted(objective, clips):
        seen.append(objective.model.head.weight.detach().half())
        return torch.tensor(next(errors))

    monkeypatch.setattr("baselines.training.objective.Objective.validation_error", scripted)
    checkpoint = train(
        "convlstm-mmnist-paper", data, SMALL["convlstm"] | {"stages.0.validations": 3}, 3
    )
    assert [torch.equal(load_file(checkpoint)["head.weight"], each) for each in seen] == [
        False,
        True,
        False,
    ]


def test_a_loss_that_is_not_finite_stops_the_run_before_it_is_saved(data, monkeypatch):
    factors = iter([1, torch.nan, 1])
    monkeypatch.setitem(PIXEL_LOSSES, "l2", lambda x, _: x.mean() * next(factors))
    with pytest.raises(Refusal, match="not finite at step 1"):
        train("convlstm-mmnist-paper", data, SMALL["convlstm"] | {"stages.0.validations": 1}, 3)
    assert not Path("run/state.pt").exists()


def test_a_second_training_cannot_share_a_folder(data, monkeypatch):
    def second(*_):
        monkeypatch.setattr(Trainer, "_step", step)
        with pytest.raises(Refusal, match="still going"):
            train("convlstm-mmnist-paper", data, SMALL["convlstm"] | {"seed": 2}, 2)
        step(*_)

    step = Trainer._step
    monkeypatch.setattr(Trainer, "_step", second)
    checkpoint = train("convlstm-mmnist-paper", data, SMALL["convlstm"] | {"seed": 1}, 2)
    assert read_header(checkpoint)["training"]["seed"] == 1


def test_a_state_with_one_changed_weight_is_refused(data):
    train("convlstm-mmnist-paper", data, SMALL["convlstm"], 2)
    path = Path("run/state.pt")
    moment = torch.load(path)["optimisers"][0]["state"][1]["exp_avg"]
    content = bytearray(path.read_bytes())
    content[content.index(moment.numpy().tobytes())] ^= 1
    path.write_bytes(content)
    with pytest.raises(Refusal, match=r"state\.pt .* damaged"):
        train("convlstm-mmnist-paper", data, SMALL["convlstm"], 2)


def command(name, data, changes, *flags):
    settings = [
        word for key, value in (FEW | changes).items() for word in ("--set", f"{key}={value}")
    ]
    return [
        "-m",
        "baselines.training",
        name,
        "--data",
        str(data),
        "--partial",
        "--cpu",
        *settings,
        *flags,
    ]


def test_training_that_is_killed_and_resumed_ends_with_the_same_weights(data):
    changes = SMALL["vptr_nar"] | {
        "stages.0.validations": 8,
        "stages.1.validations": 8,
        "stages.1.optimiser": "muon",
    }
    unbroken = train("vptr_nar-kth-paper", data, changes, 8, "unbroken")
    arguments = command("vptr_nar-kth-paper", data["kth"], changes, "--steps", "8", "--out", "run")
    for moment in ("stage 1, step 3", "stage 2, step 3"):
        with subprocess.Popen(
            [sys.executable, *arguments], stderr=subprocess.PIPE, text=True
        ) as run:
            assert any(moment in line for line in run.stderr)
            run.kill()
        assert not Path("run/weights.safetensors").exists()
    resumed = train("vptr_nar-kth-paper", data, changes, 8)
    torch.testing.assert_close(load_file(resumed), load_file(unbroken), atol=0, rtol=0)
    assert Path("run/curves.csv").read_text() == Path("unbroken/curves.csv").read_text()
    with pytest.raises(Refusal, match="differs in recipe"):
        train("vptr_nar-kth-paper", data, changes, 9)


def test_two_processes_step_on_the_mean_of_their_gradients(data):
    changes = SMALL["convlstm"] | {"stages.0.objective": "rollout", "stages.0.jitter": 0.5}
    arguments = command(
        "convlstm-bair-paper", data["bair"], changes, "--steps", "1", "--out", "two"
    )
    launch = "-m", "torch.distributed.run", "--nproc-per-node", "2", "--master-addr", "127.0.0.1"
    subprocess.run([sys.executable, *launch, *arguments], check=True, timeout=300)

    recipe = load_recipe("convlstm-bair-paper", changes)
    alone = Trainer(recipe, Path("one"), data["bair"], True, True)
    (objective,) = alone.objectives
    for process in range(2):
        random = np.random.RandomState([0, 0, 0, process])
        clips = alone.batches.draw(objective.stage, objective.frames, 0, random)()
        (next(objective.updates(clips, 0))["l2"] / 2).backward()
    first_moment = torch.load("two/state.pt")["optimisers"][0]["state"][1]["exp_avg"]
    torch.testing.assert_close(
        10 * first_moment, alone.model.head.weight.grad, atol=1e-8, rtol=1e-3
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"stages.1.objective": "teacher"}, "unknown objective"),
        ({"stages.1.losses.l1": 1}, "unknown loss"),
        ({"stages.1.losses.contrastive": 1}, "projector"),
        ({"stages.1.rate_factors.autoencodr": 0}, "autoencodr"),
        ({"stages.5.rate": 1}, "not a key"),
        ({"config.transformer.heads": 3}, "do not divide"),
        ({"protocol": "bair"}, "does not fit"),
        ({"protocol": "mmnist-interp"}, "vptr does prediction"),
        ({"stages.1.crop": [8, 8]}, "does not use the key crop"),
    ],
)
def test_a_mistake_in_a_recipe_is_found_before_training(changes, message):
    with pytest.raises(Refusal, match=message):
        Trainer(load_recipe("vptr_nar-mmnist", changes), Path("run"), Path("unread"), False, True)


@pytest.mark.parametrize("precision", ["bfloat16", "float32"])
def test_muon_steps_as_torchs_does(precision):
    torch.manual_seed(0)
    ours = [torch.nn.Parameter(torch.randn(24, 8)) for _ in range(2)]
    theirs, start = (
        [torch.nn.Parameter(each.detach().clone()) for each in ours],
        ours[1].detach().clone(),
    )
    optimisers = (
        Muon(ours, {"lr": 0.01, "weight_decay": 0.1}, precision),
        torch.optim.Muon(theirs, 0.01, 0.1, adjust_lr_fn="match_rms_adamw"),
    )
    for _ in range(3):
        for first, second in zip(ours, theirs, strict=True):
            first.grad = torch.randn(24, 8)
            second.grad = first.grad.clone()
        for optimiser in optimisers:
            optimiser.step()
    assert (ours[1] - theirs[1]).norm() < 0.05 * (theirs[1] - start).norm()


def test_one_cycle_follows_torchs_curve():
    stage = Stage(objective="", steps=1000, batch=1, rate=1, schedule="one_cycle")
    optimiser = torch.optim.SGD([torch.zeros(1)])
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 1, 1000)
    for step in range(999):
        assert rate_share(stage, step) == pytest.approx(schedule.get_last_lr()[0], abs=0.005)
        optimiser.step()
        schedule.step()
