"""Builds a model from its entry, and guards every call into its code."""

import shlex
import sys
import sysconfig
import textwrap
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, field
from os import PathLike, sep
from pathlib import Path
from typing import Any

import torch

from benchmark.errors import Refusal, look_up
from benchmark.models.importing import import_builder, searchable
from benchmark.models.manifest import ModelEntry, Setup
from benchmark.models.weights import Weights, choose_weights
from benchmark.protocols import Protocol
from benchmark.seeding import seed_everything
from benchmark.storage import content_digest, files_digest, visible_files

NOT_A_MODELS_CODE = (
    "<frozen",
    f"{Path(__file__).parents[1]}{sep}",
    *(sysconfig.get_path(place) for place in ("stdlib", "purelib", "platlib")),
)


@dataclass(frozen=True)
class LoadedModel:
    name: str
    call: Callable[..., Any]
    entry: ModelEntry | None = None
    options: dict[str, Any] = field(default_factory=dict)
    weights: Weights | None = None
    weights_sha256: str | None = None
    code_sha256: str | None = None


@contextmanager
def running(name: str, call: str, requirements: Sequence[str] = ()) -> Iterator[None]:
    """Send a model's prints to standard error, and turn its failure into one line with a place."""
    try:
        with redirect_stdout(sys.stderr):
            yield
    except Refusal:
        raise
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [each for each in frames if not each.filename.startswith(NOT_A_MODELS_CODE)]
        place = f"at {Path(own[-1].filename).name}:{own[-1].lineno}" if own else f"in {call}"
        cause = textwrap.shorten(f"{type(error).__name__}: {error}", 300)
        if requirements and isinstance(error, ImportError):
            cause += f"; use nox, or pip install {shlex.join(requirements)}"
        raise Refusal(f"{name} failed {place}: {cause} (VIDBENCH_DEBUG=1 shows more)") from error


def load(
    entry: ModelEntry,
    protocol: Protocol,
    device: torch.device,
    seed: int = 0,
    weights: str | PathLike[str] | None = None,
    options: dict[str, Any] | None = None,
) -> LoadedModel:
    entry.check_task(protocol)
    if entry.declared.predictions:
        raise Refusal(
            f"{entry.name} gives predictions and no code; "
            f"see `vidbench score --predictions PATH --model {entry.name}`"
        )
    chosen = choose_weights(entry, protocol.weights, weights)
    path = chosen.locate() if chosen else None
    for key, value in (options or {}).items():
        if entry.declared.options:
            look_up("option", key, entry.declared.options)
        default = entry.declared.options.get(key, "")
        if isinstance(value, str) and not isinstance(default, str):
            raise Refusal(f"the option {key} is the text {value!r}, but its default is {default!r}")
    merged = entry.declared.options | (options or {})
    shapes = protocol.context, protocol.steps, *protocol.frame_shape
    with running(entry.name, "build(setup)", entry.declared.requirements), searchable(entry.folder):
        build = import_builder(entry)
        seed_everything(seed)
        model = build(Setup(path, device, seed, dict(merged), protocol.weights, *shapes))
    if not callable(model):
        raise Refusal(f"{entry.name}: {entry.declared.entry} returned {model!r}, not a callable")
    if isinstance(model, torch.nn.Module):
        model.eval().to(device)
    code = files_digest(entry.folder, (f for f in visible_files(entry.folder) if f.suffix == ".py"))
    digest = content_digest(path) if path else None
    return LoadedModel(entry.name, model, entry, merged, chosen, digest, code)
