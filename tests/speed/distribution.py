"""FVD's features beside a plain I3D, its distances at full size, and DISTS and MS-SSIM."""

from functools import partial
from unittest.mock import patch

import numpy as np
import pytorch_msssim
import torch

from benchmark.metrics import fvd_features, set_distances
from tests.oracles import dists_package
from tests.plain_i3d import PlainI3d
from tests.speed.metrics import compare, frames
from tests.speed.timing import best_seconds, report
from tests.support import noisy_pair

CLIP_SHAPES = (4, 16, 3, 64, 64), (4, 16, 1, 120, 160), (4, 16, 3, 256, 256)
# The batch sizes that each peer is tried at.
I3D_BATCHES = 1, 2, 4
DISTS_CASES = ((64, 3, 64, 64), (4, 16, 64)), ((8, 3, 256, 256), (1, 4))


def fvd():
    # Random weights take as long as the real ones, and need no download.
    plain = PlainI3d()
    with patch.object(fvd_features, "load_weights", plain.state_dict):
        rows = [features_row(plain, shape) for shape in CLIP_SHAPES]
    fvd_features._network.cache_clear()
    report("FVD's features, in clips of 16 frames a second", rows)


@torch.inference_mode()
def features_row(plain, shape, device="cpu", batches=I3D_BATCHES):
    clips = torch.from_numpy(noisy_pair(shape)[0]).to(device)

    def in_batches(size):
        return torch.cat([plain(batch) for batch in clips.split(size)]).cpu().numpy()

    def ours():
        return fvd_features.features(clips, "stylegan-v").cpu().numpy()

    rivals = {size: partial(in_batches, size) for size in batches}
    seconds, outputs = best_seconds(rivals | {"vidbench": ours}, rounds=2)
    best = min(batches, key=seconds.get)
    error = np.linalg.norm(outputs["vidbench"] - outputs[best]) / np.linalg.norm(outputs[best])
    return {
        "Clips": f"{shape[4]}x{shape[3]} {'grey' if shape[2] == 1 else 'colour'}",
        "vidbench": f"{len(clips) / seconds['vidbench']:.1f}",
        "Plain I3D": f"{len(clips) / seconds[best]:.1f}",
        "Its best batch": best,
        "Ratio": f"{seconds[best] / seconds['vidbench']:.1f}x",
        "Relative difference": f"{error:.0e}",
    }


def distances():
    features = np.random.default_rng(0).standard_normal((256, 101, 400), np.float32)
    pair = features[:, 1:], features[:, 0]
    rivals = {"FVD": set_distances.distance, "KVD": set_distances.kernel_distance}
    seconds, _ = best_seconds({key: partial(each, *pair) for key, each in rivals.items()}, rounds=1)
    row = {key: f"{each:.1f}" for key, each in seconds.items()}
    report("From the features of 100 samples of 256 clips, in seconds", [row])


def dists():
    package = dists_package()
    rows = [
        compare("dists", *frames(shape), {"DISTS-pytorch": (package, sizes)})
        for shape, sizes in DISTS_CASES
    ]
    report("DISTS, in pairs a second", rows)


def ms_ssim():
    package = partial(pytorch_msssim.ms_ssim, data_range=1, size_average=False)
    row = compare("ms_ssim", *frames((8, 3, 256, 448)), {"pytorch-msssim": (package, (1, 8))})
    report("MS-SSIM, in frames a second", [row])
