"""The code for other devices, on torch's meta device: any wait for a value there is an error."""

import numpy as np
import pytest
import torch

import benchmark
from benchmark import metrics
from benchmark.devices import to_device
from benchmark.metrics import dists_distance, fvd_features, pixel
from benchmark.metrics.i3d import I3d
from benchmark.metrics.measures import STEPS, FrameComparison
from benchmark.metrics.ranges import on_device
from benchmark.tasks.frames import tally
from tests.oracles import random_backbones
from tests.plain_i3d import PlainI3d
from tests.support import noisy_pair

META = torch.device("meta")


@pytest.mark.parametrize("shape", [(3, 1, 37, 53), (1, 3, 1080, 1920)])
@pytest.mark.parametrize("name", ["psnr", "mse", "lpips", "dists"])
def test_levels_are_scored_without_waiting_for_the_device(name, shape, monkeypatch):
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: torch.no_grad())  # Meta has none.
    monkeypatch.setattr(dists_distance, "has_float64", lambda _: True)
    levels = torch.zeros(shape, dtype=torch.uint8)
    with random_backbones():
        values = getattr(metrics, name)(levels.to(META), levels)
    assert (values.device, values.shape) == (META, shape[:1])


def test_fvds_features_and_the_conventions_steps_wait_for_nothing(monkeypatch):
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: torch.no_grad())
    network = I3d(PlainI3d().state_dict(), 1e-3, META)
    monkeypatch.setattr(fvd_features, "network", lambda *_: network)
    clips = torch.zeros(2, 10, 3, 37, 53, device=META)
    assert fvd_features.features(clips).shape == (2, 400)
    for name in STEPS.keys() - {"grey", "resize_128"}:  # Those two are Pillow's.
        assert STEPS[name](clips[0], "bair").is_meta


def test_a_batchs_work_is_queued_before_any_of_it_is_read(monkeypatch):
    events = []

    def noting(owner, name):
        function = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *x: events.append(name) or function(*x))

    noting(FrameComparison, "_compute"), noting(FrameComparison, "measure")
    noting(tally, "tally_range")
    x, y = noisy_pair((2, 3, 1, 16, 16))
    benchmark.score(x, targets=y, metrics="psnr,ssim")
    assert events == [*["_compute"] * 3, "tally_range", "measure", "measure"]


def test_the_squared_error_for_other_devices(monkeypatch):
    x, y = noisy_pair((4, 3, 9, 11))
    pair = [torch.from_numpy(each) / 255 for each in (x, y)]
    monkeypatch.setattr(torch.Tensor, "is_cpu", False)
    expected = (((x.astype(int) - y) / 255) ** 2).sum((1, 2, 3))
    np.testing.assert_allclose(pixel.squared_error(*pair), expected, rtol=1e-5)


def test_levels_cross_to_a_gpu_from_a_pinned_copy(monkeypatch):
    levels, crossed, empty = torch.arange(6, dtype=torch.uint8), [], torch.empty

    def pinned(*shape, pin_memory, **options):
        crossed.append(pin_memory)
        return empty(*shape, **options)

    def to(tensor, device, non_blocking):
        crossed.append((tensor.dtype, device.type, non_blocking))
        return tensor

    monkeypatch.setattr(torch, "empty", pinned)
    monkeypatch.setattr(torch.Tensor, "to", to)
    assert torch.equal(on_device(levels, torch.device("cuda"), "frames"), levels / 255)
    assert crossed == [True, (torch.uint8, "cuda", True)]
    assert to_device(levels, torch.device("cuda")).data_ptr() != levels.data_ptr()


def test_squared_error_of_floats_on_torchs_threads(monkeypatch):
    x, y = noisy_pair((5, 3, 107, 289))
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    monkeypatch.delattr(pixel, "_sums")
    expected = (((x.astype(int) - y) / 255) ** 2).mean((1, 2, 3))
    np.testing.assert_allclose(metrics.mse(x / 255, y / 255), expected, rtol=2e-6)


def test_squared_error_is_the_same_on_several_threads(monkeypatch):
    x, y = map(torch.from_numpy, noisy_pair((7, 1, 20, 30)))
    alone, before = metrics.mse(x, y), torch.get_num_threads()
    monkeypatch.setattr(pixel, "THREAD_VALUES", 100)
    monkeypatch.setattr(pixel, "PIECE_VALUES", 1200)
    torch.set_num_threads(2)
    try:
        assert torch.equal(metrics.mse(x, y), alone)
    finally:
        torch.set_num_threads(before)
