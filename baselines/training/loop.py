"""The training loop.

Each step seeds itself from (seed, stage, step, process), so a saved state needs no random
generator, and a resumed run repeats the steps that an unbroken one would take.
"""

import copy
import csv
import math
import time
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator
from accelerate.utils import broadcast
from torch import Tensor, nn

from baselines.checkpoint import save_checkpoint
from baselines.training.batches import Batches
from baselines.training.families import ARCHITECTURES, objectives_of
from baselines.training.objective import Objective
from baselines.training.optimisers import build_optimisers, rate_share
from baselines.training.recipe import Recipe, Stage
from benchmark import __version__
from benchmark.cost.flops import count_flops
from benchmark.declarations import validate
from benchmark.devices import describe_hardware
from benchmark.errors import Refusal, blaming, look_up
from benchmark.progress import notice, progress
from benchmark.protocols import find_protocol
from benchmark.seeding import derive_seed
from benchmark.storage import require_new, staged

SAVE_EVERY_SECONDS = 60


@dataclass
class State:
    """All that a run must remember, besides its modules and optimisers."""

    identity: dict[str, Any]
    stage: int = 0
    step: int = 0
    seconds: float = 0.0
    flops_per_step: dict[int, int | None] = field(default_factory=dict)
    best: dict[str, Any] = field(default_factory=dict)
    picked: list[dict[str, float]] = field(default_factory=list)
    losses: dict[str, list[float]] = field(default_factory=dict)
    curves: list[dict[str, float]] = field(default_factory=list)


class Trainer:
    def __init__(
        self, recipe: Recipe, folder: Path, data: Path | None, partial: bool, cpu: bool
    ) -> None:
        self.recipe, self.folder = recipe, folder
        self.accelerator = Accelerator(cpu=cpu or not torch.cuda.is_available())
        self.protocol = find_protocol(recipe.protocol)
        torch.manual_seed(recipe.seed)
        kind = look_up("architecture", recipe.architecture, ARCHITECTURES)
        self.model = kind(validate(kind.config_type, recipe.config, "the recipe's config"))
        if cause := self.model.misfit(self.protocol.context, *self.protocol.frame_shape):
            raise Refusal(f"the recipe's model does not fit {self.protocol.name}: {cause}")
        # All built now, so that a mistake in a late stage does not wait for the early ones.
        self.objectives = [self._build_objective(stage) for stage in recipe.stages]
        self.batches = Batches(self.protocol, data, partial)
        self.state = State(
            {
                "recipe": recipe.model_dump(mode="json"),
                "data_sha256": self.batches.sha256,
                "processes": self.accelerator.num_processes,
            }
        )
        self.optimisers: list[list[torch.optim.Optimizer]] = []

    def _build_objective(self, stage: Stage) -> Objective:
        kind = look_up("objective", stage.objective, objectives_of(self.model))
        for key in stage.rate_factors:
            if not any(key in name for name, _ in self.model.named_parameters()):
                raise Refusal(f"rate_factors: no parameter's name contains {key!r}")
        with blaming(f"the {stage.objective} stage"):
            objective = kind(self.model, stage, self.protocol)
        return objective.to(self.accelerator.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def run(self) -> Path:
        """Train, or go on training, and return the checkpoint."""
        saved = self._load()
        while self.state.stage < len(self.objectives):
            self._run_stage(self.objectives[self.state.stage], saved)
            saved = None
        checkpoint = self.folder / "weights.safetensors"
        if self.accelerator.is_main_process:
            save_checkpoint(self.model, checkpoint, self._record(), half=True)
        self.accelerator.end_training()
        return checkpoint

    def _run_stage(self, objective: Objective, saved: dict[str, Any] | None) -> None:
        state, stage = self.state, objective.stage
        self.optimisers = [build_optimisers(player, stage) for player in objective.players()]
        if saved:
            objective.load_state_dict(saved["objective"])
            for optimiser, stored in zip(self._all_optimisers(), saved["optimisers"], strict=True):
                optimiser.load_state_dict(stored)
        interval = math.ceil(stage.steps / stage.validations)
        last_save = time.monotonic()
        with progress(f"Stage {state.stage + 1}, {stage.objective}", stage.steps) as advance:
            advance(state.step)
            objective.train()
            while state.step < stage.steps:
                start = time.monotonic()
                with count_flops() if state.step == 0 else nullcontext() as counted:
                    self._step(objective)
                if counted:
                    state.flops_per_step[state.stage] = counted.flops
                state.step += 1
                if validating := state.step % interval == 0 or state.step == stage.steps:
                    self._validate(objective)
                state.seconds += time.monotonic() - start
                if validating or time.monotonic() - last_save > SAVE_EVERY_SECONDS:
                    self._save(objective)
                    last_save = time.monotonic()
                advance(1)
        self._adopt_best()
        state.stage, state.step = state.stage + 1, 0

    def _step(self, objective: Objective) -> None:
        state, stage, device = self.state, objective.stage, self.accelerator.device
        seed = [self.recipe.seed, state.stage, state.step, self.accelerator.process_index]
        torch.manual_seed(derive_seed(seed))
        clips = self.batches.training(stage, objective.frames, seed).to(device)
        updates = objective.updates(clips, state.step)
        for optimisers in self.optimisers:
            with torch.autocast(device.type, torch.bfloat16, self.recipe.precision == "bfloat16"):
                terms = next(updates)
            self._update(optimisers, torch.stack(list(terms.values())).sum(), stage)
            for name, term in terms.items():
                state.losses.setdefault(name, []).append(term.item())

    def _update(self, optimisers: list[torch.optim.Optimizer], loss: Tensor, stage: Stage) -> None:
        if not loss.isfinite():
            raise Refusal(f"the loss is not finite at step {self.state.step}; try a lower rate")
        groups = [group for optimiser in optimisers for group in optimiser.param_groups]
        parameters = [parameter for group in groups for parameter in group["params"]]
        loss.backward(inputs=parameters)
        if self.accelerator.num_processes > 1:
            self._average([each.grad for each in parameters if each.grad is not None])
        if stage.clip_norm:
            nn.utils.clip_grad_norm_(parameters, stage.clip_norm, foreach=True)
        for group in groups:
            group["lr"] = group["peak"] * rate_share(stage, self.state.step)
        for optimiser in optimisers:
            optimiser.step()
            optimiser.zero_grad()

    def _average(self, tensors: list[Tensor]) -> None:
        """Replace tensors by their means over the processes, in one exchange."""
        means = self.accelerator.reduce(torch.cat([each.flatten() for each in tensors]), "mean")
        for tensor, mean in zip(
            tensors, means.split([each.numel() for each in tensors]), strict=True
        ):
            tensor.copy_(mean.view(tensor.shape))

    @torch.no_grad()
    def _validate(self, objective: Objective) -> None:
        state, device = self.state, self.accelerator.device
        objective.eval()
        # Each process has its own batch statistics; all validate the first one's.
        broadcast(list(self.model.buffers()))
        total, clips = 0.0, 0
        for batch in self.batches.validation(self.recipe.validation_clips, objective.stage.batch):
            total += objective.validation_error(batch.to(device)).item() * len(batch)
            clips += len(batch)
        objective.train()
        error = total / clips * math.prod(self.protocol.frame_shape)
        point = {"stage": state.stage + 1, "step": state.step, "validation_mse_sum": error}
        if not state.best or error < state.best["point"]["validation_mse_sum"]:
            state.best = {"point": point, "weights": copy.deepcopy(self.model.state_dict())}
        losses = {name: float(np.mean(values)) for name, values in state.losses.items()}
        state.curves.append(point | losses)
        state.losses = {}
        if self.accelerator.is_main_process:
            notice(f"stage {state.stage + 1}, step {state.step}: validation mse_sum {error:.2f}")

    def _adopt_best(self) -> None:
        self.model.load_state_dict(self.state.best["weights"])
        self.state.picked.append(self.state.best["point"])
        self.state.best = {}

    def _all_optimisers(self) -> list[torch.optim.Optimizer]:
        return [optimiser for optimisers in self.optimisers for optimiser in optimisers]

    def _save(self, objective: Objective) -> None:
        if not self.accelerator.is_main_process:
            return
        saved = {
            "state": vars(self.state),
            "objective": objective.state_dict(),
            "optimisers": [optimiser.state_dict() for optimiser in self._all_optimisers()],
        }
        with staged(self.folder / "state.pt") as scratch:
            torch.save(saved, scratch)
        columns = dict.fromkeys(key for point in self.state.curves for key in point)
        with staged(self.folder / "curves.csv") as scratch, scratch.open("w", newline="") as file:
            table = csv.DictWriter(file, columns)
            table.writeheader()
            table.writerows(self.state.curves)

    def _load(self) -> dict[str, Any] | None:
        path = self.folder / "state.pt"
        if not path.exists():
            require_new(self.folder / "weights.safetensors")
            return None
        with blaming(f"{path} is not a whole training state"):
            saved: dict[str, Any] = torch.load(path, map_location="cpu", weights_only=True)
            state = State(**saved["state"])
            # Through the schema, so that a key added since then counts with its default.
            state.identity["recipe"] = Recipe(**state.identity["recipe"]).model_dump(mode="json")
        for key, value in self.state.identity.items():
            if state.identity[key] != value:
                raise Refusal(
                    f"{self.folder} holds a run that differs in {key}; choose another --out"
                )
        self.state = state
        notice(f"Resuming at stage {state.stage + 1}, step {state.step}")
        return saved

    def _record(self) -> dict[str, Any]:
        state, stages = self.state, self.recipe.stages
        per_step = [state.flops_per_step[index] for index in range(len(stages))]
        flops = sum((each or 0) * stage.steps for each, stage in zip(per_step, stages, strict=True))
        return state.identity | {
            "seed": self.recipe.seed,
            "steps": sum(stage.steps for stage in stages),
            "flops": None if None in per_step else flops * self.accelerator.num_processes,
            "seconds": round(state.seconds),
            "hardware": describe_hardware(self.accelerator.device),
            "missing_data": self.batches.missing,
            "picked": state.picked,
            "versions": {"vidbench": __version__, "torch": str(torch.__version__)},
        }
