"""Whole jobs, each beside the script that a researcher would write for it."""

import json
import os
from pathlib import Path

import av
import cv2
import numpy as np

from benchmark.metrics.i3d_weights import load_weights
from tests.speed.commands import warm_up
from tests.speed.processes import run, scratch_folder
from tests.speed.timing import report
from tests.support import noisy_pair

VIDEO_FRAMES = 100
CLIPS, SAMPLES, FRAMES = (5, 20), 10, 16


def two_videos():
    with scratch_folder():
        warm_up()
        _write_video("truth.mp4", quality=18)
        _write_video("predictions.mp4", quality=35)
        script = run("predictions.mp4", "truth.mp4", module="tests.speed.video_script")
        ours = run(
            *("score", "--predictions=predictions.mp4", "--targets=truth.mp4"),
            *("--metrics=psnr,ssim", "--json"),
        )
    title = f"PSNR and SSIM of two 1920x1080 videos of {VIDEO_FRAMES} frames, in seconds"
    report(title, [_row(ours, script)])


def _write_video(path, quality):
    """A pan across a smooth picture."""
    coarse = np.random.default_rng(0).integers(0, 256, (68, 140, 3), np.uint8)
    picture = cv2.resize(coarse, (1920 + 2 * VIDEO_FRAMES, 1080), interpolation=cv2.INTER_CUBIC)
    with av.open(path, "w") as video:
        stream = video.add_stream("libx264", 25, {"preset": "superfast", "crf": str(quality)})
        stream.width, stream.height = 1920, 1080
        for left in range(0, 2 * VIDEO_FRAMES, 2):
            frame = av.VideoFrame.from_ndarray(picture[:, left : left + 1920].copy(), "rgb24")
            video.mux(stream.encode(frame))
        video.mux(stream.encode())


def stochastic():
    if not (named := os.environ.get("VIDBENCH_I3D")):
        print("\nThe stochastic job was not timed: set VIDBENCH_I3D to I3D's weights.")
        return
    weights = Path(named).expanduser().resolve()
    rows = [{"Clips": clips} | _score_samples(clips, weights) for clips in CLIPS]
    title = f"PSNR, SSIM, LPIPS and FVD of {SAMPLES} samples of clips of {FRAMES} frames"
    report(f"{title} of 64x64, in seconds", rows)


def _score_samples(clips, weights):
    truth = noisy_pair((clips, FRAMES, 3, 64, 64))[1]
    noise = np.random.default_rng(1).normal(0, 20, (clips, SAMPLES, *truth.shape[1:]))
    with scratch_folder():
        os.environ["VIDBENCH_I3D"] = str(weights)
        np.save("truth.npy", truth)
        np.save("samples.npy", (truth[:, None] + noise).clip(0, 255).astype(np.uint8))
        # The weights are checked once for each cache.
        load_weights()
        warm_up()
        script = run("samples.npy", "truth.npy", weights, module="tests.speed.stochastic_script")
        ours = run(
            *("score", "--predictions=samples.npy", "--targets=truth.npy", f"--samples={SAMPLES}"),
            *("--metrics=psnr,ssim,lpips,fvd", "--json"),
        )
    return _row(ours, script)


def _row(ours, script):
    result = json.loads(ours.out.splitlines()[-1])
    of_frames = result["best_of_samples"] or result["metrics"]
    scores = {key: each["mean"] for key, each in of_frames.items()}
    scores |= {key: each["value"] for key, each in result["set_metrics"].items()}
    differences = {key: abs(scores[key] / each - 1) for key, each in json.loads(script.out).items()}
    worst = max(differences, key=differences.get)
    return {
        "vidbench": f"{ours.seconds:.1f}",
        "The script": f"{script.seconds:.1f}",
        "Ratio": f"{script.seconds / ours.seconds:.1f}x",
        "Largest relative difference": f"{differences[worst]:.0e}, in `{worst}`",
    }
