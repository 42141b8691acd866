"""Each metric beside its peers, on frames in memory. Every rival gives one value a frame."""

import time
from functools import partial

import torch
from skimage.metrics import mean_squared_error, peak_signal_noise_ratio
from torchmetrics import functional

from benchmark import metrics
from tests.oracles import (
    GAUSSIAN,
    each_frame,
    lpips_package,
    skimage_ssim,
)
from tests.speed.drawn import Drawn, drawn_shapes
from tests.speed.timing import best_seconds, report
from tests.support import noisy_pair

SSIM_SHAPES = (
    (500, 1, 64, 64),
    (160, 3, 64, 64),
    (8, 3, 256, 448),
    (2, 3, 480, 854),
    (1, 3, 1080, 1920),
)
ERROR_SHAPES = (8, 1, 64, 64), (2000, 1, 64, 64), (4, 3, 1080, 1920)
# With the batch sizes that the peer is tried at.
LPIPS_CASES = ((8, 1, 64, 64), (1, 4, 8)), ((64, 1, 64, 64), (8, 32)), ((8, 3, 256, 256), (1, 4))
# On a CPU, torchmetrics is tried with batches of so many values, and with all frames at once.
BATCH_VALUES = 2**17, 2**20


def frames(shape, device="cpu"):
    return [torch.from_numpy(each).to(device) / 255 for each in noisy_pair(shape)]


def peak(frames):
    return 255.0 if frames.itemsize == 1 else 1.0


def torchmetrics_ssim(x, y):
    return functional.image.structural_similarity_index_measure(
        x, y, data_range=1.0, reduction="none"
    )


def torchmetrics_psnr(x, y):
    return functional.image.peak_signal_noise_ratio(
        x.float(), y.float(), peak(x), reduction="none", dim=(1, 2, 3)
    )


def torchmetrics_mse(x, y):
    columns = (each.float().flatten(1).T for each in (x, y))
    return functional.mean_squared_error(*columns, num_outputs=len(x)) / peak(x) ** 2


def with_package(network, x, y):
    return network(*(each.expand(-1, 3, -1, -1) for each in (x, y)), normalize=True)


TORCHMETRICS = {"ssim": torchmetrics_ssim, "psnr": torchmetrics_psnr, "mse": torchmetrics_mse}
SCIKIT_IMAGE = {
    "ssim": partial(skimage_ssim, **GAUSSIAN | {"data_range": 1}),
    "psnr": lambda x, y: each_frame(partial(peak_signal_noise_ratio, data_range=peak(x)), x, y),
    "mse": lambda x, y: each_frame(mean_squared_error, x, y) / peak(x) ** 2,
}


def in_batches(function, size, x, y):
    """The values end on the CPU, so a device has finished when this returns."""
    pairs = zip(x.split(size), y.split(size), strict=True)
    return torch.cat([function(*pair).flatten() for pair in pairs]).cpu()


def described(shape):
    count, channels, height, width = shape
    colours, mark = "grey" if channels == 1 else "colour", " *" * isinstance(shape, Drawn)
    return {"Frames": f"{count:,} of {width}x{height} {colours}{mark}"}


@torch.no_grad()
def compare(metric, x, y, peers, rounds=2, at_least=0.2):
    """A row. `peers` gives each one's function and batch sizes, and the first is the oracle."""
    rivals = {"vidbench": (getattr(metrics, metric), [len(x)])} | peers
    seconds, outputs = best_seconds(
        {
            (name, size): partial(in_batches, function, size, x, y)
            for name, (function, sizes) in rivals.items()
            for size in sizes
        },
        rounds,
        at_least,
    )
    best = {
        name: min(((name, size) for size in sizes), key=seconds.get)
        for name, (_, sizes) in rivals.items()
    }
    rates = {name: len(x) / seconds[key] for name, key in best.items()}
    ours, oracle, *_ = (outputs[key] for key in best.values())
    return (
        described(x.shape)
        | {name: f"{rate:,.{int(rate < 100)}f}" for name, rate in rates.items()}
        | {
            "Ratio": f"{rates['vidbench'] / max(map(rates.get, peers)):.1f}x",
            "Largest difference": f"{(ours - oracle).abs().max():.0e}",
        }
    )


def beside_both(metric, x, y):
    def scikit_image(x, y):
        return torch.from_numpy(SCIKIT_IMAGE[metric](x.numpy(), y.numpy()))

    sizes = {min(max(1, values // x[0].numel()), len(x)) for values in (*BATCH_VALUES, x.numel())}
    peers = {
        "scikit-image": (scikit_image, [len(x)]),
        "torchmetrics": (TORCHMETRICS[metric], sizes),
    }
    return compare(metric, x, y, peers, at_least=0.1)


def ssim():
    shapes = *SSIM_SHAPES, *drawn_shapes("ssim", 3, 2**22, fewest=2)
    rows = [beside_both("ssim", *frames(shape)) | described(shape) for shape in shapes]
    report("SSIM, in frames a second", rows)


def squared_error():
    rows = []
    for shape in (*ERROR_SHAPES, *drawn_shapes("psnr", 2, 2**24)):
        levels = [torch.from_numpy(each) for each in noisy_pair(shape)]
        for name, pair in {"uint8": levels, "float32": [each / 255 for each in levels]}.items():
            rows += [
                {"Metric": metric.upper(), "Input": name}
                | beside_both(metric, *pair)
                | described(shape)
                for metric in ("psnr", "mse")
            ]
    rows.sort(key=lambda row: (row["Input"], row["Metric"]), reverse=True)
    report("PSNR and MSE, in frames a second", rows)


def lpips():
    package = partial(with_package, lpips_package("vgg"))
    drawn = drawn_shapes("lpips", 2, 2**18, (64, 200), fewest=8)
    rows = [
        compare("lpips", *frames(shape), {"lpips": (package, sizes)}, rounds=1, at_least=0.5)
        | described(shape)
        for shape, sizes in (*LPIPS_CASES, *((shape, (2, 8)) for shape in drawn))
    ]
    report("LPIPS-VGG, in pairs a second", rows)


@torch.no_grad()
def large_lpips():
    """Timed once. The peer takes a pair at a time, for which it already needs several GB."""
    package = partial(in_batches, partial(with_package, lpips_package("vgg")), 1)
    shape, seconds, values = (2, 3, 1080, 1920), {}, []
    x, y = frames(shape)
    for name, function in {"vidbench": metrics.lpips, "lpips": package}.items():
        function(x[..., :200, :200], y[..., :200, :200])
        start = time.perf_counter()
        values.append(function(x, y))
        seconds[name] = time.perf_counter() - start
    row = described(shape) | {name: f"{each:.1f}" for name, each in seconds.items()}
    row["Ratio"] = f"{seconds['lpips'] / seconds['vidbench']:.1f}x"
    row["Largest difference"] = f"{torch.sub(*values).abs().max():.0e}"
    report("LPIPS-VGG on large frames, in seconds", [row])
