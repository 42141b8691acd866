"""The training runs of the ablations: each is a recipe, with changes."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from baselines.training.recipe import Recipe, load_recipe

COMPACT = Path(__file__).with_name("compact")
SEEDS = 3
COMPACT_CAVEAT = (
    "**The trained models are compact, and their [training runs](#the-runs) are short.** A verdict "
    "on them applies to that size only. It neither confirms nor refutes the authors' own results."
)
# The authors' interpolation model, as a true CDE on the ablations' data.
PAPER_CDE = {
    "protocol": "mmnist-interp",
    "config.channels": 1,
    "config.dynamics": "cde",
    "config.path": "hermite",
    "config.method": "midpoint",
    "config.steps": 2,
    "stages.0.gaps": [[2, 3, 4]],
    "stages.0.crop": None,
    "stages.0.batch": 6,
}


@dataclass(frozen=True)
class Run:
    # The entry that loads its checkpoint.
    entry: str
    source: str
    changes: dict[str, Any] = field(default_factory=dict)
    # The one stage of the recipe that it trains.
    stage: int = -1
    # The run that it starts from, and the part of that model which it takes ("" is the whole).
    start: tuple[str, str] | None = None

    def but(self, changes: dict[str, Any], **fields: Any) -> "Run":
        return replace(self, changes=self.changes | changes, **fields)

    def recipe(self) -> Recipe:
        whole = load_recipe(self.source, self.changes)
        return whole.model_copy(update={"stages": [whole.stages[self.stage]]})


def seeds_of(name: str) -> list[str]:
    return [name, *(f"{name}-seed{seed}" for seed in range(1, SEEDS))]


def _seeded(name: str, run: Run) -> dict[str, Run]:
    return {each: run.but({"seed": seed}) for seed, each in enumerate(seeds_of(name))}


def _transformer(**changes: Any) -> dict[str, Any]:
    return {f"config.transformer.{key}": value for key, value in changes.items()}


def _without_contrastive(run: Run) -> Run:
    losses = run.recipe().stages[0].losses
    return run.but(
        {"stages.1.losses": {key: losses[key] for key in losses if key != "contrastive"}}
    )


def _variants(data: str, source: str, blocks: int) -> dict[str, Run]:
    """The three variants at the same depth and steps, on one frozen autoencoder."""
    changes = {"seed": 0, "config.recurrence": "pixel"} | _transformer(relative_positions=False)
    nar = Run("vptr_nar", source, changes, start=(f"{data}-autoencoder", "autoencoder"))
    stepwise = _without_contrastive(nar).but(_transformer(projector=False, encoder_norm="layer"))
    far = _transformer(variant="far", encoder_layers=blocks, decoder_layers=0)
    return {
        f"{data}-autoencoder": replace(nar, stage=0, start=None),
        **_seeded(f"{data}-nar", nar),
        f"{data}-par": stepwise.but(_transformer(variant="par"), entry="vptr_par"),
        f"{data}-far": stepwise.but(far, entry="vptr_far"),
    }


def _ablations(nar: Run, rival: str) -> dict[str, Run]:
    stage = nar.recipe().stages[0]
    joint: dict[str, Any] = {"stages.1.rate_factors": {}}
    tuned = nar.but(
        {"stages.1.steps": stage.steps // 5, "stages.1.rate": stage.rate / 3, "seed": SEEDS},
        start=("mmnist-nar", ""),
    )
    return {
        "mmnist-nar-rpe": nar.but(_transformer(relative_positions=True)),
        "mmnist-nar-fsta": nar.but(_transformer(fsta=True)),
        "mmnist-nar-no-contrastive": _without_contrastive(nar),
        "mmnist-nar-joint": nar.but(joint | {"stages.1.losses.reconstruction": 1}, start=None),
        "mmnist-nar-tuned-frozen": tuned,
        "mmnist-nar-tuned-jointly": tuned.but(joint),
        "mmnist-simvp": Run(
            "simvp", rival, {"stages.0.steps": stage.steps, "stages.0.batch": stage.batch}
        ),
    }


def _equations(cde: Run) -> dict[str, Run]:
    return _seeded("cde", cde) | {
        "cde-no-equation": cde.but({"config.dynamics": "spline"}),
        "cde-ode": cde.but({"config.dynamics": "ode"}),
        "cde-one-scale": cde.but({"config.solved_scales": 1}),
        "cde-linear": cde.but({"config.path": "linear"}),
        "cde-natural": cde.but({"config.path": "natural"}),
        "cde-midpoints": cde.but({"stages.0.gaps": [[2, 2, 2]]}),
    }


@dataclass(frozen=True)
class Scale:
    name: str
    # The test protocol for each data set.
    protocols: dict[str, str]
    runs: dict[str, Run]
    # LPIPS is the slow metric, so it may score the first clips only.
    lpips_clips: int | None = None
    caveat: str = ""

    @property
    def suffix(self) -> str:
        return "" if self.name == "compact" else f"-{self.name}"

    @property
    def page(self) -> str:
        return f"REPRODUCTION{self.suffix}.md"

    @property
    def findings(self) -> str:
        return f"FINDINGS{self.suffix}.md"

    @property
    def command(self) -> str:
        return "nox -s reproduce" + (f" -- --scale {self.name}" if self.suffix else "")


def compact() -> Scale:
    runs = _variants("mmnist", str(COMPACT / "vptr-mmnist.toml"), blocks=5)
    runs |= _ablations(runs["mmnist-nar"], str(COMPACT / "simvp-mmnist.toml"))
    runs |= _variants("kth", str(COMPACT / "vptr-kth.toml"), blocks=3)
    runs |= _equations(Run("cde_interp", str(COMPACT / "cde.toml")))
    protocols = {"mmnist": "mmnist-mini", "kth": "kth-mini"}
    return Scale("compact", protocols, runs, lpips_clips=100, caveat=COMPACT_CAVEAT)


def paper() -> Scale:
    runs = _variants("mmnist", "vptr_nar-mmnist-paper", blocks=12)
    runs |= _ablations(runs["mmnist-nar"], "simvp-mmnist-paper")
    runs |= _variants("kth", "vptr_nar-kth-paper", blocks=12)
    runs |= _equations(Run("cde_interp", "cde_interp-vimeo90k-paper", PAPER_CDE))
    return Scale("paper", {"mmnist": "mmnist-e3d", "kth": "kth-20"}, runs)


SCALES = {"compact": compact, "paper": paper}
