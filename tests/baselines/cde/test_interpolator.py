import pytest
import torch

from baselines.cde.config import InterpolatorConfig
from baselines.cde.interpolator import Interpolator
from baselines.cde.warping import resample
from benchmark import Refusal
from benchmark.config import validate

VARIANTS = [
    {},
    {"output": "warp"},
    {"output": "pixels", "dynamics": "spline"},
    {"dynamics": "ode"},
    {"solved_scales": 1, "path": "linear"},
    {"path": "natural", "steps": 2, "output": "warp"},
    {"dynamics": "official", "method": "euler", "latents": (4, 4), "states": (4, 4), "groups": 4},
]
TIMES = torch.tensor([[0, 2, 5, 9], [-3, 0.5, 1, 4]])
QUERIES = torch.tensor([[8, 0.25, 5, 3], [-3, 4, 0.75, -1]])


def clips(*shape):
    return torch.rand(shape, generator=torch.Generator().manual_seed(1))


@pytest.mark.parametrize("variant", VARIANTS, ids=str)
def test_an_answer_depends_on_neither_other_clips_nor_other_queries(untrained, variant):
    model, frames = untrained(Interpolator, **variant), clips(2, 4, 3, 13, 18)
    together = model(frames, TIMES, QUERIES)
    assert together.shape == frames.shape
    for clip, query in torch.ones(2, 4).nonzero().tolist():
        alone = model(frames[[clip]], TIMES[[clip]], QUERIES[clip, query].view(1, 1))
        torch.testing.assert_close(alone[0, 0], together[clip, query])


def test_a_large_pair_is_its_own_neighbours(untrained, monkeypatch):
    model, frames = untrained(Interpolator, output="warp"), clips(2, 2, 3, 8, 8)
    times, queries = TIMES[:, ::3], QUERIES
    whole = model(frames, times, queries)
    monkeypatch.setattr("baselines.cde.interpolator.PIXELS_AT_ONCE", 1)
    torch.testing.assert_close(model(frames, times, queries), whole)


def test_queries_that_are_decoded_in_groups_give_the_same_frames(untrained, monkeypatch):
    model, frames = untrained(Interpolator, output="warp"), clips(2, 4, 3, 8, 8)
    whole = model(frames, TIMES, QUERIES)
    monkeypatch.setattr("baselines.cde.interpolator.PIXELS_AT_ONCE", 3 * 2 * 64)
    torch.testing.assert_close(model(frames, TIMES, QUERIES), whole)


@pytest.mark.parametrize("variant", [*VARIANTS, {"output": "warp", "decoder_blocks": 3}], ids=str)
def test_frames_that_are_worked_on_in_bands_are_the_same(untrained, monkeypatch, variant):
    model, frames = untrained(Interpolator, **variant), clips(2, 4, 3, 150, 10)
    whole = model(frames, TIMES, QUERIES)
    monkeypatch.setattr("baselines.cde.bands.BAND_CELLS", 60)
    # A band's convolutions may sum in another order, and warping magnifies that.
    torch.testing.assert_close(model(frames, TIMES, QUERIES), whole, atol=5e-5, rtol=0)


@pytest.mark.parametrize("dynamics", ["cde", "official"])
@pytest.mark.parametrize(("query", "read"), [(0.5, 2), (2, 2), (2.5, 3), (5, 3), (8, 4), (9, 4)])
def test_every_frame_up_to_the_end_of_the_querys_interval_gets_a_gradient(
    untrained, dynamics, query, read
):
    model = untrained(Interpolator, output="pixels", dynamics=dynamics)
    frames = clips(1, 4, 3, 8, 8).requires_grad_()
    model(frames, TIMES[:1], torch.tensor([[query]])).square().sum().backward()
    assert frames.grad[0].flatten(1).any(1).tolist() == [True] * read + [False] * (4 - read)
    assert all(each.grad.any() for each in model.parameters())


@pytest.mark.parametrize("output", ["residual", "warp"])
def test_a_query_at_an_inputs_time_returns_that_input(untrained, output):
    frames = clips(2, 4, 3, 9, 11)
    torch.testing.assert_close(untrained(Interpolator, output=output)(frames, TIMES, TIMES), frames)


def test_a_diverged_latent_is_not_filled_in(untrained):
    frames = clips(1, 4, 3, 8, 8)
    frames[0, 1] = torch.nan
    states = untrained(Interpolator).states(frames, TIMES[:1], torch.tensor([[3.0]]))
    assert all(each.isnan().all() for each in states)


@pytest.mark.parametrize("shape", [(3, 1, 1), (1, 37, 53), (3, 2, 70)])
def test_frames_of_any_size_and_grey_ones(untrained, shape):
    model = untrained(Interpolator, output="warp")
    output = model(clips(1, 2, *shape), torch.tensor([[0, 2]]), torch.tensor([[1]]))
    assert output.shape == (1, 1, *shape)
    assert output.isfinite().all()


def test_resampling_meets_a_moving_pattern_at_the_query():
    scene = clips(1, 3, 20, 30)
    earlier, between, later = (scene.roll((shift, 2 * shift), (2, 3)) for shift in (0, 1, 4))
    motion = torch.tensor([8.0, 4, 0, 0]).view(1, 4, 1, 1).expand(1, 4, 20, 30)
    moved = resample(torch.stack([earlier, later], 1), motion, torch.full((1, 1, 1, 1), 0.25))
    for each in moved.unbind(1):
        torch.testing.assert_close(each[..., 4:-4, 8:-8], between[..., 4:-4, 8:-8])


@pytest.mark.parametrize(
    ("times", "query", "cause"),
    [
        ([0, 2, 1], 0.5, "not sorted"),
        ([0, 1, 1], 0.5, "repeated"),
        ([0, 1, torch.inf], 0.5, "finite"),
        ([0, 1], torch.nan, "finite"),
        ([0], 0, "two input frames"),
        ([0, 1], 1.5, "outside"),
        ([0, 1], -0.1, "outside"),
    ],
)
def test_bad_times_are_refused(untrained, times, query, cause):
    frames = clips(1, len(times), 3, 8, 8)
    with pytest.raises(Refusal, match=cause):
        untrained(Interpolator)(frames, torch.tensor([times]), torch.tensor([[query]]))


def test_colour_is_refused_by_a_grey_model(untrained):
    with pytest.raises(Refusal, match="3 channels"):
        untrained(Interpolator, channels=1)(clips(2, 4, 3, 8, 8), TIMES, QUERIES)


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"latents": [4]}, "one number for each"),
        ({"solved_scales": 5}, "4 scales"),
        ({"groups": 7}, "do not divide"),
        ({"dynamics": "ode", "time_channel": False}, "time channel"),
    ],
)
def test_a_contradictory_configuration_is_refused(config, cause):
    with pytest.raises(Refusal, match=cause):
        validate(InterpolatorConfig, config, "config")
