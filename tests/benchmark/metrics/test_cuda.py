"""Every metric and convention on a GPU. LPIPS has random backbones, so nothing is downloaded."""

import numpy as np
import pytest
import torch

from benchmark import Refusal, metrics
from benchmark.metrics.conventions import CONVENTIONS
from benchmark.metrics.fused import fused_kernels
from benchmark.metrics.lpips_networks import BACKBONES
from benchmark.metrics.measures import FrameComparison
from benchmark.metrics.ranges import to_unit
from tests.oracles import lpips_of, lpips_package, random_backbones, random_features
from tests.support import noisy_pair

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
DEVICE = "cuda"
CLOSE = {"atol": 1e-5, "rtol": 1e-5}


@pytest.fixture(scope="module", autouse=True)
def random_backbones_and_tf32():
    """TF32 is on for products, as a model may leave it, and for convolutions by default."""
    before = torch.backends.cuda.matmul.fp32_precision
    torch.backends.cuda.matmul.fp32_precision = "tf32"
    with random_backbones():
        yield
    torch.backends.cuda.matmul.fp32_precision = before


@pytest.mark.parametrize("shape", [(2, 9, 1, 64, 64), (4, 3, 37, 53), (1, 3, 1080, 1920)])
@pytest.mark.parametrize(
    "metric", [metrics.psnr, metrics.mse, metrics.ssim, metrics.lpips, metrics.dists]
)
def test_a_metric_equals_the_cpus(metric, shape):
    x, y = map(torch.from_numpy, noisy_pair(shape))
    with torch.autocast(DEVICE):
        values = metric(x.to(DEVICE), y)
    assert values.device.type == DEVICE
    torch.testing.assert_close(values.cpu(), metric(x, y), **CLOSE)


@pytest.mark.parametrize("net", BACKBONES)
def test_lpips_equals_the_package_on_the_cpu(net):
    x, y = (torch.from_numpy(each) / 255 for each in noisy_pair((3, 3, 64, 96)))
    expected = lpips_of(lpips_package(net, random_features(net)), 2 * x - 1, 2 * y - 1)
    assert expected.min() > 1e-3
    np.testing.assert_allclose(metrics.lpips(x.to(DEVICE), y, net).cpu(), expected, rtol=2e-5)
    assert not metrics.lpips(x.to(DEVICE), x, net).any()


def test_lpips_of_large_frames_stays_within_its_memory():
    x, y = torch.rand(2, 6, 3, 1080, 1920, device=DEVICE)
    torch.cuda.reset_peak_memory_stats()
    metrics.lpips(x, y)
    assert torch.cuda.max_memory_allocated() < 4e9


def test_the_fused_kernels_are_in_use():
    pytest.importorskip("triton")
    assert fused_kernels(torch.zeros(1, device=DEVICE))


def test_ssim_holds_on_flat_regions_where_float32_cancels():
    levels = np.random.default_rng(0).choice([0, 1, 100, 128, 200, 254, 255], (2, 160, 1, 2, 1))
    x, y = torch.from_numpy(levels.repeat(32, -2).repeat(64, -1).astype(np.uint8))
    torch.testing.assert_close(metrics.ssim(x.to(DEVICE), y).cpu(), metrics.ssim(x, y), **CLOSE)


@pytest.mark.parametrize(("channels", "data_set"), [(1, "mmnist"), (3, "bair")])
@pytest.mark.parametrize("name", CONVENTIONS)
def test_a_convention_equals_the_cpus(name, channels, data_set):
    levels, truth = map(torch.from_numpy, noisy_pair((4, channels, 37, 53)))
    raw = truth / 255 + 0.1 * torch.randn(truth.shape, generator=torch.Generator().manual_seed(0))

    def comparison(device):
        *predictions, target = (to_unit(each.to(device), "") for each in (raw, levels, truth))
        return FrameComparison(predictions, target, data_set)

    there, here = comparison(DEVICE), comparison("cpu")
    for key, measure in CONVENTIONS[name].measures.items():
        if key == "ms_ssim":
            continue  # The frames are too small for it.
        values = there.measure(measure), here.measure(measure)
        np.testing.assert_allclose(*values, **CLOSE, err_msg=key)


@pytest.mark.parametrize(("value", "message"), [(torch.nan, "NaN"), (200.0, "span 200")])
def test_refusals(value, message):
    frames = torch.full((1, 16, 16), value, device=DEVICE)
    with pytest.raises(Refusal, match=message):
        metrics.psnr(frames, torch.zeros_like(frames))
