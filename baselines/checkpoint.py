"""Checkpoints: one safetensors file with the weights, the configuration and how it was trained."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save
from torch import Tensor, nn

from baselines.common.network import Network
from baselines.common.physical import InUnits, Scaling
from baselines.common.predictor import OnGrey, Predictor
from benchmark.config import validate
from benchmark.errors import Refusal, blaming, check_format_version
from benchmark.models.manifest import Setup
from benchmark.storage import staged

FORMAT_VERSION = 1
Kind = TypeVar("Kind", bound=Network)
Runnable = TypeVar("Runnable", bound=Network | InUnits)


def save_checkpoint(
    model: Network, path: Path, training: dict[str, Any], half: bool, new: bool = False
) -> None:
    """`half` stores parameters in 16 bits, but not batch statistics, which could overflow."""
    tensors = {name: tensor.cpu().contiguous() for name, tensor in model.state_dict().items()}
    if half:
        tensors |= {name: tensors[name].half() for name, _ in model.named_parameters()}
    header = {
        "format_version": FORMAT_VERSION,
        "architecture": model.architecture,
        "config": model.config.model_dump(mode="json"),
        "training": training,
    }
    with staged(path, new) as scratch:
        scratch.write_bytes(save(tensors, {"vidbench": json.dumps(header)}))


def read_header(path: Path) -> dict[str, Any]:
    with blaming(f"{path} is not a whole safetensors checkpoint"):
        metadata = safe_open(path, "pt").metadata() or {}
        if "vidbench" not in metadata:
            raise Refusal(f"{path} is not a vidbench checkpoint: it has no configuration")
        header: dict[str, Any] = json.loads(metadata["vidbench"])
        check_format_version(path, header["format_version"], FORMAT_VERSION)
    return header


def load_checkpoint(kind: type[Kind], path: Path) -> Kind:
    header = read_header(path)
    if header["architecture"] != kind.architecture:
        raise Refusal(f"{path} holds a {header['architecture']}, not a {kind.architecture}")
    model = kind(validate(kind.config_type, header["config"], path))
    load_weights(model, load_file(path), path)
    return model


def load_predictor(kind: type[Predictor], path: Path) -> Predictor | InUnits:
    """One that was trained on physical values takes and returns them."""
    model, scaling = load_checkpoint(kind, path), read_header(path)["training"].get("scaling")
    with blaming(f"{path} has a damaged scaling"):
        return InUnits(model, Scaling(**scaling)) if scaling else model


def load_weights(module: nn.Module, tensors: dict[str, Tensor], source: object) -> None:
    require_like(module.state_dict(), tensors, source)
    module.load_state_dict(tensors)


def require_like(expected: dict[str, Tensor], tensors: dict[str, Tensor], source: object) -> None:
    """Refuse tensors that differ from those expected in a name or a shape."""
    if strange := sorted(expected.keys() ^ tensors.keys()):
        fault = "lacks" if strange[0] in expected else "has the unknown key"
        raise Refusal(f"{source} {fault} {strange[0]} ({len(strange)} keys differ)")
    for name, tensor in tensors.items():
        if tensor.shape != expected[name].shape:
            shapes = f"{tuple(tensor.shape)}, not {tuple(expected[name].shape)}"
            raise Refusal(f"{source}: {name} has the shape {shapes}")


def required_weights(setup: Setup) -> Path:
    if setup.weights is None:
        raise Refusal("this model needs weights; pass --weights")
    return setup.weights


def ready_to_predict(model: Predictor | InUnits, setup: Setup) -> nn.Module:
    """As `ready`. On a user's own videos, a network for colour also takes grey ones."""
    is_grey = setup.weights_key == "natural" and setup.channels == 1
    if is_grey and isinstance(model, Predictor) and model.accepts(3, setup.height, setup.width):
        return OnGrey(ready(model, replace(setup, channels=3))).eval()
    return ready(model, setup)


def ready(model: Runnable, setup: Setup) -> Runnable:
    """The model on its device, once it is known to fit the protocol."""
    if cause := model.misfit(setup.context, setup.channels, setup.height, setup.width):
        raise Refusal(f"{setup.weights} belongs to another data set: {cause}")
    is_in_units = setup.weights_key == "weatherbench-t2m" or any(
        not 0 <= each <= 1 for each in setup.mean or ()
    )
    if is_in_units and not isinstance(model, InUnits):
        raise Refusal(
            f"{setup.weights} does not take physical values in their own units; "
            "train weights for this protocol from a recipe"
        )
    return for_inference(model, setup.device)


def for_inference(model: Runnable, device: torch.device) -> Runnable:
    model.eval().requires_grad_(False)
    return model.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
