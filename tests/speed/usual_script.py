"""How predictions are usually scored: scikit-image and `lpips`, frame by frame."""

import json
import sys

import numpy as np
from skimage.metrics import mean_squared_error, peak_signal_noise_ratio, structural_similarity

from tests.oracles import GAUSSIAN, lpips_of, lpips_package

network, rows = lpips_package("vgg"), []
predictions, targets = (np.concatenate(np.load(path)) for path in sys.argv[1:])
for x, y in zip(predictions, targets, strict=True):
    rows.append(
        {
            "psnr": peak_signal_noise_ratio(y, x),
            "ssim": structural_similarity(x, y, channel_axis=0, **GAUSSIAN),
            "mse": mean_squared_error(x, y) / 255**2,
            "lpips_vgg": lpips_of(network, x[None] / 127.5 - 1, y[None] / 127.5 - 1).item(),
        }
    )
print(json.dumps({key: np.mean([row[key] for row in rows]) for key in rows[0]}))
