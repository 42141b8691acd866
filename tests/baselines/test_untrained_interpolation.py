import numpy as np
import pytest
import torch

import benchmark

NAN = float("nan")


def test_blend_is_linear_between_the_nearest_frames():
    random = np.random.default_rng(0)
    times = random.uniform(0.1, 3, (5, 4)).cumsum(1)
    queries = np.hstack([times, random.uniform(times[:, :1], times[:, -1:], (5, 6))])
    levels = random.random((5, 4), np.float32)
    frames = torch.from_numpy(levels)[..., None, None, None]
    blended = benchmark.load_model("blend")(frames, torch.tensor(times), torch.tensor(queries))
    expected = [np.interp(*clip) for clip in zip(queries, times, levels, strict=True)]
    np.testing.assert_allclose(blended.flatten(1), expected, atol=1e-6)


@pytest.mark.parametrize("channels", [1, 3])
def test_flow_warp_follows_a_steady_pan(channels):
    coarse = torch.from_numpy(np.random.default_rng(0).random((1, channels, 12, 16), np.float32))
    scene = torch.nn.functional.interpolate(coarse, scale_factor=8, mode="bilinear")
    clip = torch.stack([scene[..., t : t + 64, t : t + 80] for t in range(7)], 1)
    times, queries = torch.tensor([[0, 2, 6]]), torch.tensor([[5, 1, 3]])
    warped = benchmark.load_model("flow_warp")(clip[:, times[0]], times, queries)
    inside = np.s_[..., 6:-6, 6:-6]
    assert benchmark.metrics.psnr(warped[inside], clip[:, queries[0]][inside]).min() > 40


@pytest.mark.parametrize("model", ["blend", "flow_warp"])
@pytest.mark.parametrize(
    ("times", "query", "message"),
    [
        ([0, 2, 1], 0.5, "not sorted"),
        ([0, 1, 1], 0.5, "repeated"),
        ([0, 1, NAN], 0.5, "finite"),
        ([0, 1, 2], NAN, "finite"),
        ([0, 1, 2], 2.5, "outside"),
        ([0, 1, 2], -1, "outside"),
        ([0], 0, "two input frames"),
    ],
)
def test_bad_times_are_refused(model, times, query, message):
    frames = torch.zeros(1, len(times), 1, 16, 16)
    with pytest.raises(benchmark.Refusal, match=message):
        benchmark.load_model(model)(frames, torch.tensor([times]), torch.tensor([[query]]))


@pytest.mark.parametrize("model", ["blend", "flow_warp", "cde_warp"])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x: x.numpy(), "one is a ndarray"),
        (lambda x: (255 * x).byte(), "not torch.uint8"),
        (lambda x: 255 * x, "up to 255"),
        (lambda x: x.movedim(2, -1), "1 or 3 channels"),
    ],
)
def test_frames_in_another_form_are_refused(model, change, message):
    frames = change(torch.ones(1, 2, 1, 16, 16))
    with pytest.raises(benchmark.Refusal, match=message):
        benchmark.load_model(model)(frames, torch.tensor([[0, 2]]), torch.tensor([[1]]))
