"""`nox -s speed`, or some of its parts: `nox -s speed -- lpips vptr`."""

import sys

import torch

from benchmark.devices import describe_hardware
from tests.speed import commands, metrics, rollouts

PARTS = {
    "metrics": metrics.pixel_metrics,
    "lpips": metrics.lpips,
    "vptr": rollouts.vptr,
    "commands": commands.commands,
    "scaling": commands.scaling,
}

chosen = sys.argv[1:] or list(PARTS)
if not set(chosen) <= PARTS.keys():
    sys.exit(f"choose from {', '.join(PARTS)}")
print(f"{describe_hardware(torch.device('cpu'))}; torch {torch.__version__}")
for name in chosen:
    PARTS[name]()
