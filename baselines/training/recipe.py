"""Recipes: everything that decides a training run, apart from the data's location."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from benchmark.config import StrictConfig, read_toml, validate
from benchmark.errors import blaming, look_up

BASELINES = Path(__file__).parent.parent


class Stage(StrictConfig):
    objective: str
    losses: dict[str, PositiveFloat] = Field({"l2": 1.0}, min_length=1)
    steps: PositiveInt
    # Clips per step and process.
    batch: PositiveInt
    optimiser: Literal["adamw", "muon"] = "adamw"
    rate: PositiveFloat
    # Factors on the rate for the parameters whose names contain a key. 0 freezes them.
    rate_factors: dict[str, NonNegativeFloat] = Field(default_factory=dict)
    betas: tuple[float, float] = (0.9, 0.999)
    weight_decay: NonNegativeFloat = 0.0
    clip_norm: PositiveFloat | None = None
    schedule: Literal["constant", "trapezoid", "one_cycle"] = "constant"
    flips: bool = False
    # Each clip's contrast and brightness change at random, by up to this share.
    jitter: float = Field(0.0, ge=0, lt=1)
    # Up to this much of a still pattern is laid over each clip, as a background never seen before.
    scenery: NonNegativeFloat = 0.0
    # Shuffles each clip's colour channels, and turns a quarter of the clips into negatives.
    recolour: bool = False
    # Plays half of the clips backwards.
    reversal: bool = False
    # The share of the clips that may be frozen, set drifting and laid over each other.
    collage: float = Field(0.0, ge=0, le=1)
    validations: PositiveInt = 10
    # For rollouts, reconstruction and tracking: frames per clip.
    frames: PositiveInt | None = None
    # For reconstruction: the deviation of noise added to the latents.
    latent_noise: NonNegativeFloat = 0.0

    # For interpolation and masks: a window's height and width.
    crop: tuple[PositiveInt, PositiveInt] | None = None
    # For interpolation. Steps take these gaps between the given frames in turn, each shuffled.
    gaps: list[Annotated[list[PositiveInt], Field(min_length=1)]] = Field([[2]], min_length=1)
    # At most this many of the frames between are scored, and the given ones only on request.
    queries: PositiveInt | None = None
    score_given: bool = False
    # Steps shrink the videos by these factors in turn. The crop narrows to what is left of them.
    shrinks: list[Annotated[float, Field(ge=1)]] = Field([1.0], min_length=1)


class Recipe(StrictConfig):
    architecture: str
    protocol: str
    seed: NonNegativeInt = 0
    precision: Literal["float32", "bfloat16"] = "float32"
    validation_clips: PositiveInt = 200
    config: dict[str, Any] = Field(default_factory=dict)
    stages: list[Stage] = Field(min_length=1)


def shipped_recipes() -> dict[str, Path]:
    return {path.stem: path for path in sorted(BASELINES.glob("*/recipes/*.toml"))}


def load_recipe(name: str, changes: dict[str, Any], steps: int | None = None) -> Recipe:
    """A shipped recipe or a file, with changes at dotted keys such as `stages.1.rate`."""
    path = Path(name) if name.endswith(".toml") else look_up("recipe", name, shipped_recipes())
    content = read_toml(path)
    for key, value in changes.items():
        with blaming(f"{key} is not a key of {path.name}"):
            *parents, last = (int(part) if part.isdigit() else part for part in key.split("."))
            table: Any = content
            for part in parents:
                table = table[part] if isinstance(part, int) else table.setdefault(part, {})
            table[last] = value
    if steps:
        for stage in content.get("stages", ()):
            stage["steps"] = steps
    return validate(Recipe, content, path)
