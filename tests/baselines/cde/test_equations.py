"""The paths, fields and solver, against torchcde and against what makes an equation a CDE."""

import pytest
import torch
import torchcde

from baselines.cde.config import CdeConfig
from baselines.cde.fields import Field, GatedField, OfficialField
from baselines.cde.paths import SPLINES, mix, plan_queries
from tests.baselines.cde.reference import problem, solve, solve_with_torchcde

SEEDS = range(3)
FRAMES, TIMES = torch.zeros(1, 4, 1, 1, 1), torch.tensor([[0.0, 1, 3, 4]])
QUERIES = torch.tensor([[0.5, 1, 1.5, 2, 3, 3.5, 4]])


class Identity(Field):
    def drive(self, knots, steps):
        return mix(steps.increment, knots)

    def forward(self, state, drive, duration):
        return drive


def distance(first, second):
    return ((first - second).norm() / second.norm()).item()


def test_the_hermite_path_has_the_known_values_and_slopes():
    config, knots = CdeConfig(time_unit="frame"), torch.tensor([0.0, 1, 0, 2])
    steps = plan_queries(config, FRAMES, TIMES, QUERIES).branches
    assert (steps.end @ knots)[0].tolist() == pytest.approx([0.5, 1, 1.171875, 0.875, 0, 0.6875, 2])
    # The middles of the steps to 2, 3 and 4 are 1.5, 2 and 3.5.
    assert (steps.slope @ knots)[0, [3, 4, 6]].tolist() == pytest.approx([-0.21875, -0.875, 2.625])


@pytest.mark.parametrize(
    ("path", "weights"),
    [
        ("hermite", [-1 / 8, 3 / 4, 3 / 8, 0]),
        ("natural", [-0.075, 0.575, 0.575, -0.075]),
        ("linear", [0, 0.5, 0.5, 0]),
    ],
)
def test_the_weights_midway_between_four_frames(path, weights):
    times, middle = torch.tensor([[10, 12, 14, 16]]), torch.tensor([[13]])
    plan = plan_queries(CdeConfig(path=path), FRAMES, times, middle)
    assert plan.branches.end.flatten().tolist() == pytest.approx(weights)


@pytest.mark.parametrize("method", ["midpoint", "euler"])
@pytest.mark.parametrize("path", SPLINES)
def test_an_identity_field_returns_the_path_without_lag(path, method):
    config, _, start, knots = problem(0, path=path, method=method, steps=2, states=(3,))
    fit, spline = SPLINES[path]
    control = spline(fit(knots.movedim(1, -1)[..., None], TIMES[0]), TIMES[0])
    expected = control.evaluate(QUERIES[0])[..., 0].movedim(-1, 1) - knots[:, :1] + start[:, None]
    torch.testing.assert_close(solve(config, Identity(), start, knots, TIMES, QUERIES), expected)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_still_video_moves_the_state_of_the_official_field_alone(seed):
    config, field, start, knots = problem(seed, time_channel=False)
    still, unmoved = knots[:, :1].expand_as(knots), start[:, None].expand(-1, 7, -1, -1, -1)
    torch.testing.assert_close(solve(config, field, start, still, TIMES, QUERIES), unmoved)
    official = OfficialField(config, 0)
    assert distance(solve(config, official, start, still, TIMES, QUERIES), unmoved) > 0.05


@pytest.mark.parametrize(
    ("variant", "matters"),
    [
        ({"time_channel": False, "time_unit": "frame"}, False),
        ({"time_unit": "mean_gap"}, False),
        ({"time_unit": "frame"}, True),
    ],
)
def test_the_unit_of_time_matters_only_to_a_time_channel_in_frames(variant, matters):
    given = problem(0, **variant)
    first, second = (solve(*given, scale * TIMES + 5, scale * QUERIES + 5) for scale in (1, 2))
    assert distance(first, second) > 0.05 if matters else distance(first, second) < 1e-6


@pytest.mark.parametrize("seed", SEEDS)
def test_the_field_is_linear_in_the_increment_with_time_as_a_channel(seed):
    config, field, state, knots = problem(seed)
    steps = plan_queries(config, FRAMES, TIMES, QUERIES).branches

    def change(first, second):
        step = steps._make(first * each[:, 2:3] + second * each[:, 5:6] for each in steps)
        return field(state, field.drive(knots, step)[:, 0], step.duration[..., None])

    torch.testing.assert_close(change(-1.7, 1), -1.7 * change(1, 0) + change(0, 1))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(("method", "ratio"), [("midpoint", 4), ("euler", 2)])
def test_halving_the_step_cuts_the_error_by_the_methods_order(seed, method, ratio):
    exact, coarse, fine = (
        solve(*problem(seed, method=name, steps=steps), TIMES, QUERIES)
        for name, steps in (("midpoint", 128), (method, 8), (method, 16))
    )
    assert distance(coarse, exact) / distance(fine, exact) == pytest.approx(ratio, rel=0.2)


@pytest.mark.parametrize("path", ["hermite", "natural"])
def test_states_and_gradients_agree_with_cdeint_at_a_fine_step(path):
    config, field, start, knots = problem(1, path=path, steps=64, time_unit="frame")
    knots.requires_grad_()
    fine = {"adjoint": False, "method": "rk4", "options": {"step_size": 1 / 16}}
    ours = solve(config, field, start, knots, TIMES, QUERIES)
    theirs = solve_with_torchcde(config, field, start, knots, TIMES, QUERIES, **fine)
    assert distance(ours, theirs) < 1e-4
    gradients = (
        torch.autograd.grad(each.square().sum(), [knots, *field.parameters()])
        for each in (ours, theirs)
    )
    assert max(distance(*pair) for pair in zip(*gradients, strict=True)) < 1e-3


def test_the_official_field_is_the_ode_that_odeint_solves():
    config, _, start, knots = problem(2, steps=32, time_unit="frame", field_reads_value=True)
    field, flat = OfficialField(config, 0), knots.flatten(2)
    control = torchcde.CubicSpline(SPLINES["hermite"][0](flat, TIMES[0]), TIMES[0])

    def slope(time, state):
        read = (each(time).view_as(knots[:, 0]) for each in (control.derivative, control.evaluate))
        return field.layers(torch.cat([state, *read], 1))

    times = torch.cat([TIMES[0, :1], QUERIES[0]])
    odeint = torchcde.solver.torchdiffeq.odeint
    expected = odeint(slope, start, times, method="rk4", options={"step_size": 1 / 16})
    assert (
        distance(solve(config, field, start, knots, TIMES, QUERIES), expected[1:].movedim(0, 1))
        < 1e-3
    )


def test_an_ode_cannot_react_to_later_frames():
    config, _, start, knots = problem(0, dynamics="ode")
    field = GatedField(config, 0)
    first, second = (solve(config, field, start, x, TIMES, QUERIES) for x in (knots, -knots))
    assert torch.equal(first, second)
    assert distance(first[:, -1], start) > 0.05
