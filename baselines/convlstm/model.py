"""The entry point that `model.toml` names."""

from torch import nn

from baselines.checkpoint import load_predictor, ready_to_predict, required_weights
from baselines.common.openstl import is_foreign, read_saved
from baselines.convlstm.openstl import import_convlstm
from baselines.convlstm.predictor import ConvLstm
from benchmark.models.manifest import Setup


def build(setup: Setup) -> nn.Module:
    path = required_weights(setup)
    if is_foreign(path):
        setup.check_options("cell", "bgr")
        return ready_to_predict(import_convlstm(read_saved(path), setup), setup)
    setup.check_options()
    return ready_to_predict(load_predictor(ConvLstm, path), setup)
