"""PSNR, SSIM, MSE and LPIPS for `(..., C, H, W)` tensors, with one value for each frame.

Frames are uint8, or floats on [0, 1], and are scored as given: neither clamped nor rounded.
The work is done on the prediction's device, and has no gradient.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from benchmark.errors import Refusal, look_up
from benchmark.metrics import perceptual, pixel, structural
from benchmark.metrics.frames import RangeWatch, is_far_outside, to_unit
from benchmark.scores import SCORES

__all__ = ["lpips", "mse", "psnr", "ssim"]

# A prime, so that the sample moves from frame to frame.
SAMPLED_ROW = 23


def psnr(prediction: Tensor, target: Tensor) -> Tensor:
    """Decibels over all channels. An exact frame scores as if one value were off by one level."""
    return _per_frame("psnr", pixel.psnr, prediction, target)


def mse(prediction: Tensor, target: Tensor) -> Tensor:
    """The mean squared error on [0, 1]."""
    return _per_frame("mse", pixel.mean_squared_error, prediction, target)


def ssim(prediction: Tensor, target: Tensor) -> Tensor:
    """SSIM with an 11x11 Gaussian window and population variances, averaged over channels."""
    return _per_frame("ssim", structural.ssim, prediction, target)


def lpips(prediction: Tensor, target: Tensor, net: str = "vgg") -> Tensor:
    """LPIPS v0.1 with `"vgg"` or `"alex"`. Grey counts as three equal channels."""
    look_up("LPIPS network", net, perceptual.BACKBONES)

    def distance(x: Tensor, y: Tensor) -> Tensor:
        return perceptual.network(net, x.device)([2 * x - 1], 2 * y - 1)[0]

    return _per_frame(f"lpips_{net}", distance, prediction, target)


@torch.no_grad()
def _per_frame(
    key: str, metric: Callable[[Tensor, Tensor], Tensor], prediction: Tensor, target: Tensor
) -> Tensor:
    prediction = torch.as_tensor(prediction)
    target = torch.as_tensor(target, device=prediction.device)
    shape = tuple(prediction.shape)
    if shape != target.shape or len(shape) < 3 or shape[-3] not in (1, 3) or 0 in shape:
        raise Refusal(
            f"the prediction is {shape} and the target {tuple(target.shape)}, "
            "but both must be the same (..., C, H, W), with 1 or 3 channels"
        )
    SCORES[key].check_size(*shape[-2:])
    x, y = (to_unit(each, "frames").reshape(-1, *shape[-3:]) for each in (prediction, target))
    values = metric(x, y).to(prediction.device, torch.float32).view(shape[:-3])
    # Reading every value again would double the time of PSNR. But NaN and infinity show in the
    # result, and a wrong scale in a few rows; only then is the full check worth making.
    finite = values.isfinite().all()
    for subject, frames in {"the prediction": x, "the target": y}.items():
        rows = frames.flatten(0, -2)[::SAMPLED_ROW].contiguous()
        if not finite or is_far_outside(torch.stack(rows.aminmax())).any():
            RangeWatch(subject, frames.numel()).add(frames)
    return values
