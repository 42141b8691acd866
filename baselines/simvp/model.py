"""The entry point that `model.toml` names."""

from baselines.checkpoint import load_checkpoint, ready, required_weights
from baselines.simvp.predictor import SimVp
from benchmark.models.manifest import Setup


def build(setup: Setup) -> SimVp:
    setup.check_options()
    return ready(load_checkpoint(SimVp, required_weights(setup)), setup)
