"""The equations between encoder and decoder, one for each scale. Both tasks use them."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from baselines.cde.config import CdeConfig
from baselines.cde.fields import GatedField, OfficialField, convolutions
from baselines.cde.paths import Plan, Steps, mix
from baselines.cde.solver import branch, march

# One tensor for each scale, the finest first.
Pyramid = list[Tensor]


class Equation(nn.Module):
    def __init__(self, config: CdeConfig, scale: int, given: int) -> None:
        super().__init__()
        latent, state = config.latent_widths[scale], config.state_widths[scale]
        self.method = config.method
        self.field = (OfficialField if config.dynamics == "official" else GatedField)(config, scale)
        self.initial = (
            convolutions(latent + given, config.widths[scale], state)
            if given
            else nn.Conv2d(latent, state, 1)
        )

    def start(self, knot: Tensor, given: Tensor | None) -> Tensor:
        if given is not None:
            shrunk = F.adaptive_avg_pool2d(given, (knot.shape[2], knot.shape[3]))
            knot = torch.cat([knot, shrunk.to(knot.dtype)], 1)
        return self.initial(knot.contiguous(memory_format=torch.channels_last))

    def march(self, start: Tensor, knots: Tensor, steps: Steps) -> Tensor:
        return march(self.field, start, knots, steps, self.method)

    def branch(self, marched: Tensor, knots: Tensor, plan: Plan) -> Tensor:
        return branch(self.field, marched, knots, plan, self.method)


class PathAlone(nn.Module):
    """In place of an equation: the state is the path."""

    def start(self, knot: Tensor, given: Tensor | None) -> Tensor:
        return knot

    def march(self, start: Tensor, knots: Tensor, steps: Steps) -> Tensor:
        # The first row is never read: `branch` needs no state, and a tracker decodes later ones.
        return mix(F.pad(steps.end, (0, 0, 1, 0)), knots)

    def branch(self, marched: Tensor, knots: Tensor, plan: Plan) -> Tensor:
        return mix(plan.branches.end, knots)


class Core(nn.Module):
    """`given` counts the channels of a map, such as a mask, that shapes the initial state."""

    def __init__(self, config: CdeConfig, given: int = 0) -> None:
        super().__init__()
        self.scales: list[Equation | PathAlone] = nn.ModuleList(  # type: ignore[assignment]
            Equation(config, scale, given) if scale in config.solved else PathAlone()
            for scale in range(len(config.widths))
        )

    def start(self, knots: Pyramid, given: Tensor | None = None) -> Pyramid:
        """The states at the first of the knots, which are `(B, J, C, H, W)`."""
        return [each.start(x[:, 0], given) for each, x in zip(self.scales, knots, strict=True)]

    def march(self, starts: Pyramid, knots: Pyramid, steps: Steps) -> Pyramid:
        parts = zip(self.scales, starts, knots, strict=True)
        return [each.march(start, x, steps) for each, start, x in parts]

    def branch(self, marched: Pyramid, knots: Pyramid, plan: Plan) -> Pyramid:
        parts = zip(self.scales, marched, knots, strict=True)
        return [each.branch(states, x, plan) for each, states, x in parts]
