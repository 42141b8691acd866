"""One scale's equation, solved by us and by torchcde. The speed benchmark uses it too."""

import torch
import torchcde

from baselines.cde.config import CdeConfig
from baselines.cde.fields import GatedField
from baselines.cde.paths import SPLINES, plan_queries
from baselines.cde.solver import branch, march


def problem(seed, clips=2, size=5, **changes):
    """A configuration, a random field, the first state, and four knots."""
    torch.manual_seed(seed)
    config = CdeConfig(**{"widths": (6,), "latents": (3,), "states": (4,)} | changes)
    start = torch.randn(clips, config.state_widths[0], size, size)
    return config, GatedField(config, 0), start, torch.randn(clips, 4, *config.latents, size, size)


def solve(config, field, start, knots, times, queries):
    times, queries = (each.expand(len(start), -1) for each in (times, queries))
    plan = plan_queries(config, knots, times, queries)
    marched = march(field, start, knots, plan.grid, config.method)
    return branch(field, marched, knots, plan, config.method)


class Product(torch.nn.Module):
    """The gated field as `cdeint` takes it: pixels are batch axes, and time is channel 0."""

    def __init__(self, field):
        super().__init__()
        self.field = field

    def prod(self, time, state, slope):
        rate, slope = slope.movedim(-1, 1).tensor_split([1], 1)
        drive = self.field.of_path(slope) + self.field.of_time * rate
        return self.field(state.movedim(-1, 1), drive, rate).movedim(1, -1)


def solve_with_torchcde(config, field, start, knots, times, queries, **options):
    clock = times.view(1, -1, 1, 1, 1).expand_as(knots[:, :, :1])
    data = torch.cat([clock, knots], 2).permute(0, 3, 4, 1, 2)
    fit, spline = SPLINES[config.path]
    coefficients = fit(data, times[0])
    if options.get("adjoint", True):
        options["adjoint_params"] = (*field.parameters(), coefficients)
    control, asked = spline(coefficients, times[0]), torch.cat([times[0, :1], queries[0]])
    states = torchcde.cdeint(control, Product(field), start.movedim(1, -1), asked, **options)
    return states.permute(0, 3, 4, 1, 2)[:, 1:]
