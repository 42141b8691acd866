"""Decides where the kernels of `triton_kernels` are used."""

from functools import cache
from types import ModuleType

import torch
from torch import Tensor


def fused_kernels(frames: Tensor) -> ModuleType | None:
    """The module, if its kernels can take those frames."""
    return (
        working_kernels(frames.device) if frames.is_cuda and frames.dtype == torch.float32 else None
    )


@cache
def working_kernels(device: torch.device) -> ModuleType | None:
    """Triton comes with torch on Linux alone, and needs a C compiler and a recent GPU.

    So its kernels are trusted once they have given the CPU's values on this device.
    """
    from benchmark.metrics.ssim_maps import WINDOWS, ssim, ssim_constants

    generator = torch.Generator().manual_seed(0)
    x, noise = torch.rand(2, 3, 37, 53, generator=generator, dtype=torch.float32, device="cpu")
    y = x.lerp(noise, 0.3)
    expected = torch.cat([ssim(x[:, None], y[:, None]).float(), (x - y).square().sum((1, 2))])
    x, y, taps = (each.float().to(device) for each in (x, y, torch.from_numpy(WINDOWS["gaussian"])))
    try:
        from benchmark.metrics import triton_kernels as kernels

        found = kernels.mean_ssim(x, y, taps, *ssim_constants()), kernels.squared_error(x, y)
    except Exception:
        return None
    return kernels if torch.allclose(torch.cat(found).cpu(), expected, rtol=1e-5) else None
