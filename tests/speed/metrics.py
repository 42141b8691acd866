"""Each metric beside its peers, on frames in memory. Every rival gives one value a frame."""

from functools import partial

import torch
from skimage.metrics import mean_squared_error, peak_signal_noise_ratio
from torchmetrics import functional

from benchmark import metrics
from benchmark.devices import describe_hardware, full_precision
from tests.oracles import (
    GAUSSIAN,
    each_frame,
    lpips_package,
    random_backbones,
    random_features,
    skimage_ssim,
)
from tests.speed.timing import best_seconds, report
from tests.support import noisy_pair

SSIM_SHAPES = (
    (500, 1, 64, 64),
    (160, 3, 64, 64),
    (32, 1, 256, 256),
    (8, 3, 256, 448),
    (2, 3, 480, 854),
    (1, 1, 1080, 1920),
    (1, 3, 1080, 1920),
)
ERROR_SHAPES = (2000, 1, 64, 64), (2000, 3, 64, 64), (64, 3, 256, 448), (4, 3, 1080, 1920)
# With the batch sizes that the peer is tried at.
LPIPS_CASES = ((128, 1, 64, 64), (4, 16, 64)), ((8, 3, 256, 256), (1, 4))
CUDA_CASES = (
    ((2048, 1, 64, 64), (64, 256, 2048)),
    ((128, 3, 256, 256), (8, 32, 128)),
    ((4, 3, 1080, 1920), (1, 4)),
)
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


@torch.no_grad()
def compare(metric, x, y, peers):
    """A row. `peers` gives each one's function and batch sizes, and the first is the oracle."""
    rivals = {"vidbench": (getattr(metrics, metric), [len(x)])} | peers
    seconds, outputs = best_seconds(
        {
            (name, size): partial(in_batches, function, size, x, y)
            for name, (function, sizes) in rivals.items()
            for size in sizes
        },
        rounds=2,
    )
    best = {
        name: min(((name, size) for size in sizes), key=seconds.get)
        for name, (_, sizes) in rivals.items()
    }
    rates = {name: len(x) / seconds[key] for name, key in best.items()}
    ours, oracle, *_ = (outputs[key] for key in best.values())
    return (
        {"Frames": f"{x.shape[3]}x{x.shape[2]} {'grey' if x.shape[1] == 1 else 'colour'}"}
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
    return compare(metric, x, y, peers)


def ssim():
    rows = [beside_both("ssim", *frames(shape)) for shape in SSIM_SHAPES]
    report("SSIM, in frames a second", rows)


def squared_error():
    rows = []
    for shape in ERROR_SHAPES:
        levels = [torch.from_numpy(each) for each in noisy_pair(shape)]
        for name, pair in {"uint8": levels, "float32": [each / 255 for each in levels]}.items():
            rows += [
                {"Metric": metric.upper(), "Input": name} | beside_both(metric, *pair)
                for metric in ("psnr", "mse")
            ]
    rows.sort(key=lambda row: (row["Input"], row["Metric"]), reverse=True)
    report("PSNR and MSE, in frames a second", rows)


def lpips():
    package = partial(with_package, lpips_package("vgg"))
    rows = [
        compare("lpips", *frames(shape), {"lpips": (package, sizes)})
        for shape, sizes in LPIPS_CASES
    ]
    report("LPIPS-VGG, in pairs a second", rows)


def on_cuda():
    if not torch.cuda.is_available():
        print("\nThe metrics were not timed on a GPU: there is no CUDA device.")
        return
    device, rows = torch.device("cuda"), []
    package = partial(with_package, lpips_package("vgg", random_features("vgg")).to(device))
    with random_backbones(), full_precision(device):
        for metric, peer in (TORCHMETRICS | {"lpips": package}).items():
            for shape, sizes in CUDA_CASES:
                row = compare(metric, *frames(shape, device=device), {"Peer": (peer, sizes)})
                rows.append({"Metric": metric.upper()} | row)
    report(f"On {describe_hardware(device)} without TF32, in frames a second", rows)
