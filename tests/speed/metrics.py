"""Each metric beside its peers, on float32 frames in memory."""

from functools import partial

import numpy as np
import torch
from skimage.metrics import mean_squared_error, peak_signal_noise_ratio
from torchmetrics import functional

from benchmark import metrics
from tests.oracles import GAUSSIAN, each_frame, lpips_package, skimage_ssim
from tests.speed.timing import best_seconds, report
from tests.support import noisy_pair

SHAPES = (1000, 1, 64, 64), (300, 3, 64, 64), (12, 3, 256, 448), (2, 3, 1080, 1920)
LPIPS_CASES = ((128, 1, 64, 64), (4, 16, 64)), ((8, 3, 256, 256), (1, 4))


def frames(shape):
    return [torch.from_numpy(each) / 255 for each in noisy_pair(shape)]


def describe(shape):
    return f"{shape[3]}x{shape[2]} {'grey' if shape[1] == 1 else 'colour'}"


def in_batches(function, size, x, y):
    return torch.cat(
        [function(*pair).flatten() for pair in zip(x.split(size), y.split(size), strict=True)]
    )


def peers(x, y):
    arrays, image = (x.numpy(), y.numpy()), functional.image
    batch = max(1, 2**17 // x[0].numel())
    return {
        "ssim": (
            partial(skimage_ssim, *arrays, **GAUSSIAN | {"data_range": 1}),
            partial(
                in_batches,
                partial(
                    image.structural_similarity_index_measure, data_range=1.0, reduction="none"
                ),
                batch,
                x,
                y,
            ),
        ),
        "psnr": (
            partial(each_frame, partial(peak_signal_noise_ratio, data_range=1), *arrays),
            partial(image.peak_signal_noise_ratio, x, y, 1.0, reduction="none", dim=(1, 2, 3)),
        ),
        "mse": (
            partial(each_frame, mean_squared_error, *arrays),
            partial(
                functional.mean_squared_error, x.flatten(1).T, y.flatten(1).T, num_outputs=len(x)
            ),
        ),
    }


def row(name, shape, seconds, outputs, oracle):
    fastest_peer = min(time for rival, time in seconds.items() if rival != "vidbench")
    rates = {
        rival: f"{shape[0] / time:,.{int(shape[0] / time < 100)}f}"
        for rival, time in seconds.items()
    }
    difference = np.abs(np.asarray(outputs["vidbench"]) - np.asarray(outputs[oracle])).max()
    comparison = {
        "Ratio": f"{fastest_peer / seconds['vidbench']:.1f}x",
        "Largest difference": f"{difference:.0e}",
    }
    return {"Metric": name, "Frames": describe(shape)} | rates | comparison


def pixel_metrics():
    rows = []
    for shape in SHAPES:
        x, y = frames(shape)
        for name, (scikit_image, torchmetrics) in peers(x, y).items():
            ours = partial(getattr(metrics, name), x, y)
            rivals = {"vidbench": ours, "scikit-image": scikit_image, "torchmetrics": torchmetrics}
            rows.append(row(name.upper(), shape, *best_seconds(rivals, rounds=2), "scikit-image"))
    report(
        "SSIM, PSNR and MSE, in frames a second",
        sorted(rows, key=lambda row: row["Metric"], reverse=True),
    )


@torch.no_grad()
def lpips():
    package, rows = partial(lpips_package("vgg"), normalize=True), []
    for shape, batches in LPIPS_CASES:
        x, y = frames(shape)
        colour = [each.expand(-1, 3, -1, -1) for each in (x, y)]
        rivals = {size: partial(in_batches, package, size, *colour) for size in batches}
        seconds, outputs = best_seconds(
            {"vidbench": partial(metrics.lpips, x, y)} | rivals, rounds=2
        )
        best = min(batches, key=seconds.get)
        both = {"vidbench": seconds["vidbench"], "lpips": seconds[best]}
        rows.append(row("LPIPS-VGG", shape, both, outputs, best) | {"Its best batch": best})
    report("LPIPS, in pairs a second", rows)
