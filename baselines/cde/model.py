"""The entry points that `model.toml` names."""

from functools import partial

from baselines.cde.interpolator import Interpolator
from baselines.cde.streaming import Streaming
from baselines.cde.tracker import Tracker
from baselines.checkpoint import load_checkpoint, ready, required_weights
from benchmark.errors import Refusal
from benchmark.models.manifest import Setup


def build_interpolator(name: str, setup: Setup) -> Interpolator:
    setup.check_options()
    model = load_checkpoint(Interpolator, required_weights(setup))
    if (found := "cde_warp" if model.config.output == "warp" else "cde_interp") != name:
        raise Refusal(f"{setup.weights} holds a {found}; evaluate it under that name")
    return ready(model, setup)


def build_masks(setup: Setup) -> Streaming:
    setup.check_options()
    model = ready(load_checkpoint(Tracker, required_weights(setup)), setup)
    return Streaming(model).to(setup.device)


build_interp, build_warp = (
    partial(build_interpolator, each) for each in ("cde_interp", "cde_warp")
)
