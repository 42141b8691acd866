"""A recipe's seed gives the clips that the shipped weights were trained on."""

import hashlib
from pathlib import Path

import numpy as np
import pytest
import torch

import benchmark
from baselines.training.families import BATCHES
from baselines.training.loop import Trainer
from baselines.training.recipe import Stage, load_recipe
from benchmark.protocols import find_protocol
from tests.small_sets import noise, write_davis, write_e3d_splits, write_mnist
from tests.support import write_folders, write_protocol

CROPS = {"crop": (8, 12), "reversal": True, "flips": True}
# From version 0.1.0.
DRAWS = {
    "mmnist-mini": (write_mnist, {"flips": True}, "4ff0524205e114cd"),
    "mmnist-e3d": (write_e3d_splits, {}, "40a4937f7d7684f3"),
    "mmnist-interp": (write_mnist, {"gaps": [[2, 3, 4]]}, "a6fc879c8af1e8ee"),
    "davis-interp": (write_davis, CROPS | {"gaps": [[2, 3]], "queries": 2}, "9c213e62640c1c43"),
    "mmnist-masks": (write_mnist, {}, "d469d45e6cb4ab32"),
    "davis2016": (write_davis, CROPS, "0b73126d6670daa5"),
}


def digest_of_draws(name):
    (write, keys, _), protocol = DRAWS[name], find_protocol(name)
    batches = BATCHES[protocol.task](protocol, write(), True, torch.device("cpu"))
    stage, state = Stage(objective="", steps=3, batch=4, rate=1, **keys), hashlib.sha256()
    for step in range(stage.steps):
        batch = batches.draw(stage, 6, step, np.random.RandomState([0, 0, step, 0]))()
        for part in batch if isinstance(batch, tuple) else [batch]:
            if isinstance(part, torch.Tensor):
                state.update((255 * part.double()).round().long().numpy().tobytes())
    return state.hexdigest()[:16]


@pytest.mark.parametrize("name", DRAWS)
def test_a_seed_gives_the_batches_that_it_gave(name):
    assert digest_of_draws(name) == DRAWS[name][-1]


def test_a_prediction_stage_plays_some_clips_backwards():
    batches = BATCHES["prediction"](
        find_protocol("mmnist-mini"), write_mnist(), True, torch.device("cpu")
    )
    forwards, mixed = (
        batches.draw(
            Stage(objective="", steps=1, batch=8, rate=1, reversal=each),
            4,
            0,
            np.random.RandomState(0),
        )()
        for each in (False, True)
    )
    same, backwards = ((mixed == x).flatten(1).all(1) for x in (forwards, forwards.flip(1)))
    assert same.any() and backwards.any() and (same ^ backwards).all()


def test_a_recipe_trains_on_your_own_videos():
    write_protocol(videos=1, extra='train = "more-videos"\nvalidation = "held-videos"\n')
    for seed, name in enumerate(("more-videos", "held-videos")):
        write_folders(name, noise((2, 8, 3, 16, 24), seed))
    changes = {"protocol": "own.toml", "config.widths": [4], "config.channels": 3}
    changes |= {"config.past": 2}
    recipe = load_recipe("convlstm-mmnist", changes | {"precision": "float32"}, 1)
    with pytest.raises(benchmark.Refusal, match="leave --data out"):
        Trainer(recipe, Path("run"), Path("more-videos"), False, True)
    weights = Trainer(recipe, Path("run"), None, False, True).run()
    assert benchmark.evaluate("convlstm", "own.toml", weights=weights, metrics="mse").clips == 2
