"""The entry point that `model.toml` names."""

from baselines.checkpoint import load_checkpoint, ready, required_weights
from baselines.convlstm.predictor import ConvLstm
from benchmark.models.manifest import Setup


def build(setup: Setup) -> ConvLstm:
    setup.check_options()
    return ready(load_checkpoint(ConvLstm, required_weights(setup)), setup)
