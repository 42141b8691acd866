"""Our CDE solver beside torchcde's `cdeint`, forward and backward, at no greater error."""

from functools import partial

import torch

from tests.baselines.cde.reference import problem, solve, solve_with_torchcde
from tests.speed.timing import best_seconds, report

TIMES, QUERIES = torch.tensor([[0.0, 2, 5, 9]]), torch.tensor([[1.0, 3, 4, 6, 7, 8]])
SIZES = {"clips": 4, "size": 32, "widths": (32,), "latents": (8,), "states": (16,)}
RIVALS = {
    "Default: dopri5, adjoint": {},
    "adjoint=False": {"adjoint": False},
    "adjoint=False, jump_t at the knots": {"adjoint": False, "options": {"jump_t": TIMES[0]}},
}


def there_and_back(solver, steps=1):
    config, field, start, knots = problem(0, steps=steps, time_unit="frame", **SIZES)
    states = solver(config, field, start, knots.requires_grad_(), TIMES, QUERIES)
    if torch.is_grad_enabled():
        states.square().mean().backward()
    return states.detach()


def solver():
    with torch.no_grad():
        fine = {"adjoint": False, "method": "rk4", "options": {"step_size": 1 / 32}}
        exact = there_and_back(partial(solve_with_torchcde, **fine))

    def error(states):
        return (states - exact).norm() / exact.norm()

    rows = []
    for name, options in RIVALS.items():
        theirs = partial(there_and_back, partial(solve_with_torchcde, **options))
        with torch.no_grad():
            allowed = error(theirs())
            steps = next(n for n in range(1, 999) if error(there_and_back(solve, n)) <= allowed)
        ours = partial(there_and_back, solve, steps)
        seconds, outputs = best_seconds({"cdeint": theirs, "Ours": ours}, rounds=2)
        rows.append(
            {"cdeint's settings": name}
            | {each: f"{time:.2f}" for each, time in seconds.items()}
            | {"Ratio": f"{seconds['cdeint'] / seconds['Ours']:.1f}x"}
            | {"Their error": f"{error(outputs['cdeint']):.1e}"}
            | {"Our error": f"{error(outputs['Ours']):.1e}", "Our steps a gap": str(steps)}
        )
    report("The CDE solver, forward and backward, in seconds", rows)
