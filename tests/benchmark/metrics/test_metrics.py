import pickle
import random
from contextlib import contextmanager

import cv2
import numpy as np
import pytest
import torch
from PIL import Image
from skimage.metrics import mean_squared_error, peak_signal_noise_ratio

from benchmark import Refusal, metrics
from benchmark.metrics import feature_distance, lpips_distance, ssim_maps
from benchmark.metrics.conventions import Measure
from benchmark.metrics.measures import FUNCTIONS, FrameComparison
from tests.oracles import each_frame, lpips_of, scipy_volume_ssim, skimage_ssim
from tests.support import noisy_pair

SHAPES = [(2, 20, 1, 64, 64), (3, 3, 64, 96), (2, 1, 37, 53), (3, 11, 11), (1, 3, 301, 517)]


def flat(level, shape=(1, 1, 64, 64)):
    return torch.full(shape, level, dtype=torch.uint8)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("floats", [False, True])
def test_pixel_metrics_equal_scikit_image(shape, floats):
    x, y = noisy_pair(shape)
    pair = [torch.from_numpy(each) / 255 if floats else torch.from_numpy(each) for each in (x, y)]
    psnr, mse = each_frame(peak_signal_noise_ratio, x, y), each_frame(mean_squared_error, x, y)
    np.testing.assert_allclose(metrics.psnr(*pair), psnr, atol=1e-3, rtol=0)
    np.testing.assert_allclose(metrics.mse(*pair), mse / 255**2, rtol=1e-5)
    np.testing.assert_allclose(metrics.ssim(*pair), skimage_ssim(x, y), atol=1e-5, rtol=0)
    assert metrics.ssim(*pair).shape == shape[:-3]


@pytest.mark.parametrize("seed", range(12))
def test_ssim_is_the_same_however_it_is_cut(seed, monkeypatch):
    random = np.random.default_rng(seed)
    monkeypatch.setattr(ssim_maps, "CPU_CHUNK_PIXELS", int(random.integers(500, 30_000)))
    monkeypatch.setattr(ssim_maps, "THREAD_PIXELS", 100)
    monkeypatch.setattr(torch, "get_num_threads", lambda threads=seed % 5 + 1: threads)
    monkeypatch.setattr(ssim_maps, "in_parallel", lambda work, pieces: list(map(work, pieces)))
    x, y = noisy_pair(tuple(random.integers((1, 1, 11, 11), (8, 2, 300, 60))))
    np.testing.assert_allclose(metrics.ssim(x, y), skimage_ssim(x, y), atol=1e-5, rtol=0)


@pytest.mark.parametrize("width", [11, 64])
@pytest.mark.parametrize("seed", range(20))
def test_ssim_holds_on_flat_regions_where_float32_cancels(seed, width):
    random = np.random.default_rng(seed)
    levels = random.choice([0, 1, 100, 128, 200, 254, 255], (2, 8, 1, 2, 1))
    x, y = levels.repeat(32, -2).repeat(width, -1).astype(np.uint8)
    np.testing.assert_allclose(metrics.ssim(x, y), skimage_ssim(x, y), atol=1e-5, rtol=0)


@pytest.mark.parametrize("shape", [(5, 3, 37, 53), (2, 1, 16, 16), (1, 3, 301, 517), (1, 3, 4, 7)])
def test_the_interpolation_papers_measures(shape):
    x, y = noisy_pair(shape)
    pair = [torch.from_numpy(each) / 255 for each in (x, y)]
    expected = scipy_volume_ssim(x, y)
    np.testing.assert_allclose(FUNCTIONS["volume_ssim"](*pair), expected, atol=1e-5, rtol=0)
    levels = np.abs(x.astype(int) - y).mean((1, 2, 3))
    np.testing.assert_allclose(FUNCTIONS["interpolation_error"](*pair), levels, rtol=1e-5)


@pytest.mark.parametrize("shape", [(5, 3, 37, 53), (1, 1, 400, 300)])
def test_the_ssim_for_other_devices_equals_the_oracles(shape, monkeypatch):
    monkeypatch.setattr(ssim_maps, "CPU_CHUNK_PIXELS", 5000)
    monkeypatch.setattr(ssim_maps, "sums_with_opencv", ssim_maps.sums_with_torch)
    x, y = noisy_pair(shape)
    np.testing.assert_allclose(metrics.ssim(x, y), skimage_ssim(x, y), atol=1e-5, rtol=0)
    volume = ssim_maps.volume_ssim(*(torch.from_numpy(each) / 255 for each in (x, y)))
    np.testing.assert_allclose(volume, scipy_volume_ssim(x, y), atol=1e-5, rtol=0)


@pytest.mark.parametrize("net", ["vgg", "alex"])
@pytest.mark.parametrize(
    "shape", [(2, 3, 1, 64, 64), (1, 3, 64, 96), (5, 3, 37, 53), (1, 1, 31, 31)]
)
def test_lpips_equals_the_package(oracles, net, shape):
    x, y = noisy_pair(shape)
    expected = lpips_of(oracles[net], x / 127.5 - 1, y / 127.5 - 1)
    assert expected.min() > 1e-3
    np.testing.assert_allclose(metrics.lpips(x, y, net), expected, atol=1e-5, rtol=0)


@pytest.mark.parametrize("net", ["vgg", "alex"])
def test_lpips_is_the_same_in_tiles_and_in_small_groups(oracles, net, monkeypatch):
    monkeypatch.setattr(feature_distance, "CPU_TILE_VALUES", 2**14)
    monkeypatch.setattr(feature_distance, "HELD_PIXELS", 3 * 39 * 67)
    target, *predictions = (
        torch.from_numpy(noisy_pair((2, 3, 39, 67), seed)[0]) / 127.5 - 1 for seed in range(4)
    )
    values = FrameComparison(predictions, target, "").measure(
        Measure("lpips", options={"net": net})
    )
    expected = [lpips_of(oracles[net], each, target) for each in predictions]
    np.testing.assert_allclose(values, expected, atol=1e-5, rtol=0)


@pytest.mark.parametrize("floats", [False, True])
@pytest.mark.parametrize("shape", [(1, 3, 1080, 1920), (700, 1, 64, 64), (2, 1, 3, 70_001)])
def test_a_long_sum_of_errors_neither_drifts_nor_overflows(shape, floats):
    for level in (1, 51, 255):
        pair = [each / 255 if floats else each for each in (flat(level, shape), flat(0, shape))]
        np.testing.assert_allclose(metrics.mse(*pair), (level / 255) ** 2, rtol=2e-6)


@pytest.mark.parametrize("floats", [False, True])
@pytest.mark.parametrize("metric", [metrics.psnr, metrics.mse, metrics.ssim])
def test_views_score_as_their_copies(metric, floats):
    x, y = (torch.from_numpy(each) for each in noisy_pair((4, 3, 120, 200)))
    x, y = (x / 255, y / 255) if floats else (x, y)
    for view in (
        lambda frames: frames.contiguous(memory_format=torch.channels_last),
        lambda frames: frames[::2, :, 3:, ::2],
        lambda frames: frames[:1, :1].expand(2, 3, -1, -1),
    ):
        copies = view(x).contiguous(), view(y).contiguous()
        torch.testing.assert_close(metric(view(x), view(y)), metric(*copies))


def test_real_images(oracles, shared):
    x, y = (
        np.stack(
            [
                np.asarray(Image.open(shared / f"data/lpips/ex_{name}.png").convert("RGB"))
                for name in names
            ]
        ).transpose(0, 3, 1, 2)
        for names in (("p0", "p1"), ("ref", "ref"))
    )
    expected = lpips_of(oracles["vgg"], x / 127.5 - 1, y / 127.5 - 1)
    np.testing.assert_allclose(metrics.lpips(x, y), expected, atol=1e-5, rtol=0)
    np.testing.assert_allclose(metrics.ssim(x, y), skimage_ssim(x, y), atol=1e-5, rtol=0)


def test_known_values_without_wrapping_in_uint8():
    assert metrics.psnr(flat(0), flat(255)).item() == pytest.approx(0, abs=1e-5)
    assert metrics.psnr(flat(0), flat(16)).item() == pytest.approx(24.05, abs=0.005)
    assert metrics.mse(flat(151), flat(100)).item() == pytest.approx(0.04)


@pytest.mark.parametrize("frames", [flat(0), torch.from_numpy(noisy_pair((1, 1, 64, 64))[0])])
def test_an_exact_frame_scores_as_one_value_off_by_one_level(frames):
    assert metrics.psnr(frames, frames).item() == pytest.approx(10 * np.log10(4096 * 255**2))
    assert metrics.ssim(frames, frames).item() == 1
    assert metrics.lpips(frames, frames).item() == 0


def test_grey_lpips_is_that_of_three_copies():
    x, y = noisy_pair((2, 1, 32, 32))
    torch.testing.assert_close(metrics.lpips(x, y), metrics.lpips(x.repeat(3, 1), y.repeat(3, 1)))


def every_metric(x, y):
    return [metric(x, y) for metric in (metrics.psnr, metrics.mse, metrics.ssim, metrics.lpips)]


def frames_that_need_float64():
    x, y = noisy_pair((4, 3, 32, 32))
    x[0, :, :16], x[0, :, 16:], y[0] = 255, 0, 100
    return x, y / 255


@contextmanager
def default_dtype(dtype):
    torch.set_default_dtype(dtype)
    try:
        yield
    finally:
        torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize(
    "setting",
    [
        lambda: torch.autocast("cpu", torch.bfloat16),
        lambda: default_dtype(torch.float64),
        lambda: default_dtype(torch.bfloat16),
        lambda: torch.device("meta"),
        torch.inference_mode,
    ],
)
def test_the_callers_settings_reach_no_score_now_or_later(setting):
    x, y = frames_that_need_float64()
    expected, y = every_metric(x, y), torch.from_numpy(y)
    lpips_distance.network.cache_clear()
    with setting():
        inside = every_metric(x, y)
    torch.testing.assert_close([inside, every_metric(x, y)], [expected] * 2, atol=0, rtol=0)


def test_the_callers_generators_and_threads_are_left_alone():
    def state():
        generators = torch.get_rng_state(), np.random.get_state(), random.getstate()
        return pickle.dumps(generators[1:]), generators[0].tolist(), torch.get_num_threads()

    before = state(), cv2.getNumThreads()
    lpips_distance.network.cache_clear()
    every_metric(*frames_that_need_float64())
    assert (state(), cv2.getNumThreads()) == before


class WithoutFloat64(torch.Tensor):
    """Stands in for a tensor on MPS."""

    is_cpu = False

    def cpu(self):
        return self.as_subclass(torch.Tensor)

    @classmethod
    def __torch_function__(cls, func, types, args=(), kwargs=None):
        output = super().__torch_function__(func, types, args, kwargs)
        assert not (isinstance(output, cls) and output.dtype == torch.float64), func
        return output


def test_a_device_needs_no_float64():
    x, y = (torch.from_numpy(each) for each in frames_that_need_float64())
    found = every_metric(x.as_subclass(WithoutFloat64), y.float().as_subclass(WithoutFloat64))
    torch.testing.assert_close([each.cpu() for each in found], every_metric(x, y))


@pytest.mark.parametrize(
    ("metric", "prediction", "target", "message"),
    [
        (metrics.psnr, flat(0, (2, 1, 16, 16)), flat(0, (1, 1, 16, 16)), "must be the same"),
        (metrics.psnr, flat(0, (16, 16, 3)), flat(0, (16, 16, 3)), "1 or 3 channels"),
        (metrics.mse, flat(200).float(), flat(0), "span 200 to 200"),
        (metrics.mse, flat(0), flat(0) - 1.0, "the target: values span -1"),
        (metrics.psnr, flat(0).float().index_fill(-1, torch.arange(3), 9), flat(0), "span 0 to 9"),
        (metrics.ssim, flat(0) * torch.nan, flat(0), "NaN"),
        (metrics.ssim, flat(0, (1, 10, 64)), flat(0, (1, 10, 64)), "11x11"),
        (metrics.lpips, flat(0, (1, 15, 64)), flat(0, (1, 15, 64)), "16x16"),
    ],
)
def test_refusals(metric, prediction, target, message):
    with pytest.raises(Refusal, match=message):
        metric(prediction, target)
