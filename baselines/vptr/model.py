"""The entry points that `model.toml` names."""

from functools import partial

from torch import nn

from baselines.checkpoint import load_checkpoint, ready_to_predict, required_weights
from baselines.vptr.config import VptrConfig
from baselines.vptr.official import import_model
from baselines.vptr.predictor import Vptr
from benchmark.config import validate
from benchmark.errors import Refusal
from benchmark.models.manifest import Setup


def build(variant: str, setup: Setup) -> nn.Module:
    setup.check_options("recurrence", "cached", "heads")
    path, options = required_weights(setup), setup.options
    if path.is_dir() or path.suffix == ".tar":
        model = import_model(path, setup.weights_key, setup.context, options.get("heads"), variant)
    else:
        model = load_checkpoint(Vptr, path)
    if (found := model.config.transformer.variant) != variant:
        raise Refusal(f"{path} holds a VPTR-{found.upper()}; evaluate it as vptr_{found}")
    if "recurrence" in options:
        changed = dict(model.config) | {"recurrence": options["recurrence"]}
        model.config = validate(VptrConfig, changed, "--option")
    model.cached = options.get("cached", True)
    if not isinstance(model.cached, bool):
        raise Refusal(f"the option cached is true or false, not {model.cached!r}")
    return ready_to_predict(model, setup)


build_far, build_par, build_nar = (partial(build, variant) for variant in ("far", "par", "nar"))
