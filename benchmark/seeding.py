"""Seeding the generators that a model may draw from."""

import random

import numpy as np
import torch


def derive_seed(parts: list[int]) -> int:
    """One seed for a place in a run, unrelated to its neighbours' seeds."""
    return int(np.random.SeedSequence(parts).generate_state(1)[0])


def seed_everything(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)
