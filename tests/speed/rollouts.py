"""VPTR at the paper's size, with random weights: cached decoding beside recomputation."""

from functools import partial

import torch

from baselines.checkpoint import for_inference
from baselines.training.recipe import load_recipe
from baselines.vptr.config import VptrConfig
from baselines.vptr.predictor import Vptr
from tests.speed.timing import best_seconds, report


def roll_out(model, context, cached):
    model.cached = cached
    return model(context, 10)


@torch.no_grad()
def vptr():
    torch.manual_seed(0)
    context, rows = torch.rand(1, 10, 1, 64, 64), []
    for variant in ("far", "par"):
        config = VptrConfig(**load_recipe(f"vptr_{variant}-kth-paper", {}).config)
        model = for_inference(Vptr(config), torch.device("cpu"))
        rivals = {
            name: partial(roll_out, model, context, name == "Cached")
            for name in ("Cached", "Recomputed")
        }
        seconds, outputs = best_seconds(rivals, rounds=1)
        difference = (outputs["Cached"] - outputs["Recomputed"]).abs().max()
        rows.append(
            {"Model": variant.upper()}
            | {name: f"{time:.2f}" for name, time in seconds.items()}
            | {
                "Ratio": f"{seconds['Recomputed'] / seconds['Cached']:.1f}x",
                "Largest difference": f"{difference:.0e}",
            }
        )
    report("VPTR at the paper's size, one 10→10 clip, in seconds", rows)
