"""The GPU's fused kernels without a GPU: in Triton's interpreter, and through its compiler."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from skimage.metrics import mean_squared_error

from benchmark import metrics
from benchmark.metrics import fused, pixel, ssim_maps
from tests.oracles import each_frame, skimage_ssim
from tests.support import ROOT, noisy_pair

triton = pytest.importorskip("triton")
INTERPRETED = bool(os.environ.get("TRITON_INTERPRET"))
CPU = torch.device("cpu")


def test_in_the_interpreter():
    """In another process, since Triton chooses its mode as it is imported."""
    command = sys.executable, "-m", "pytest", "--disable-plugin-autoload", "-q"
    environment = os.environ | {"TRITON_INTERPRET": "1"}
    done = subprocess.run(
        [*command, f"{__file__}::TestInterpreted"],
        cwd=ROOT,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout


class TestInterpreted:
    __test__ = INTERPRETED

    @pytest.fixture
    def kernels(self, monkeypatch):
        kernels = fused.working_kernels(CPU)
        assert kernels
        for module in (pixel, ssim_maps):
            monkeypatch.setattr(module, "fused_kernels", lambda _: kernels)
        monkeypatch.delattr(ssim_maps, "sums_with_opencv")
        return kernels

    @pytest.mark.parametrize("shape", [(1, 3, 24, 37), (2, 1, 11, 11)])
    def test_ssim_equals_scikit_image(self, kernels, shape):
        x, y = noisy_pair(shape)
        np.testing.assert_allclose(metrics.ssim(x, y), skimage_ssim(x, y), atol=1e-6, rtol=0)

    def test_ssim_holds_on_flat_regions_where_float32_cancels(self, kernels):
        levels = np.random.default_rng(0).choice([0, 1, 128, 254, 255], (2, 6, 1, 2, 1))
        x, y = levels.repeat(16, -2).repeat(16, -1).astype(np.uint8)
        np.testing.assert_allclose(metrics.ssim(x, y), skimage_ssim(x, y), atol=1e-6, rtol=0)

    def test_the_box_window_and_the_term_of_ms_ssim_equal_the_cpus(self):
        x, y = (torch.from_numpy(each) / 255 for each in noisy_pair((2, 1, 20, 23)))
        taps, kernels = ssim_maps.WINDOWS["box"], fused.working_kernels(CPU)
        for constants in ((None, 0.002), (0.001, 0.007)):
            found = kernels.mean_ssim(x[:, 0], y[:, 0], torch.tensor(taps).float(), *constants)
            np.testing.assert_allclose(found, ssim_maps._means(x, y, taps, constants), atol=1e-5)

    def test_squared_error_equals_scikit_image(self, kernels):
        x, y = (each[..., ::2] for each in noisy_pair((3, 3, 41, 90)))
        found = pixel.squared_error(*(torch.from_numpy(each) / 255 for each in (x, y)))
        expected = each_frame(mean_squared_error, x, y) * x[0].size / 255**2
        np.testing.assert_allclose(found, expected, rtol=1e-5)


@pytest.mark.parametrize("capability", [80, 90])
def test_they_compile_for_a_gpu(capability, tmp_path, monkeypatch):
    from triton.backends.compiler import GPUTarget

    from benchmark.metrics import triton_kernels as kernels

    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    types = dict.fromkeys(("x", "y", "taps", "sums"), "*fp32") | {"c1": "fp32", "c2": "fp32"}
    for kernel, constants in (
        (kernels._ssim, {"SIDE": 11, "BLOCK": kernels.WINDOWS, "LUMINANCE": True}),
        (kernels._squared_error, {"BLOCK": kernels.VALUES}),
    ):
        known = types | dict.fromkeys(constants, "constexpr")
        signature = {name: known.get(name, "i32") for name in kernel.arg_names}
        source = triton.compiler.ASTSource(kernel, signature, constants)
        assert triton.compile(source, GPUTarget("cuda", capability, 32)).asm["cubin"]


def test_kernels_that_fail_or_give_other_values_are_left_unused(monkeypatch):
    from benchmark.metrics import triton_kernels as kernels

    # Outside the interpreter, they cannot run on a CPU.
    assert fused.working_kernels.__wrapped__(CPU) is None
    for error, expected in ((0, kernels), (1e-4, None)):
        monkeypatch.setattr(
            kernels,
            "mean_ssim",
            lambda x, y, *_, error=error: metrics.ssim(x[:, None], y[:, None]) + error,
        )
        monkeypatch.setattr(kernels, "squared_error", lambda x, y: (x - y).square().sum((1, 2)))
        assert fused.working_kernels.__wrapped__(CPU) is expected
