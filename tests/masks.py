"""Masks for tests and benchmarks, and a plain reading of the DAVIS definitions."""

from pathlib import Path

import numpy as np
from PIL import Image
from scipy.ndimage import binary_dilation

from benchmark.files.masks.palettes import PALETTE
from benchmark.models.registry import find_model
from benchmark.models.weights import choose_weights


def indexed(labels):
    image = Image.fromarray(labels)
    image.putpalette(PALETTE.tobytes())
    return image


def write_masks(root, videos, image=indexed, name="{:05}.png"):
    """`videos` has each one's labels: `(T, H, W)`, or a dict by frame number."""
    for video, frames in videos.items():
        Path(root, video).mkdir(parents=True, exist_ok=True)
        for number, labels in frames.items() if isinstance(frames, dict) else enumerate(frames):
            image(labels).save(Path(root, video, name.format(number)))
    return Path(root)


def sliding(frames=5, objects=2, start=0):
    """Labels `(frames, 40, 48)` of 8x12 boxes that move one pixel to the right in each frame."""
    labels = np.zeros((frames, 40, 48), np.uint8)
    for time, index in np.ndindex(frames, objects):
        labels[time, 12 * index + 2 :][:8, start + time + 3 :][:, :12] = index + 1
    return labels


def small_sam2():
    """The real weights, on small frames and with a short memory."""
    from transformers import Sam2VideoConfig, Sam2VideoModel

    folder = choose_weights(find_model("sam2"), "default").locate()
    config = Sam2VideoConfig.from_pretrained(folder)
    config.image_size = config.prompt_encoder_config.image_size = 64
    config.vision_config.backbone_feature_sizes = [[16, 16], [8, 8], [4, 4]]
    config.memory_attention_rope_feat_sizes, config.max_object_pointers_in_encoder = [4, 4], 8
    return Sam2VideoModel.from_pretrained(folder, config=config)


def plain_j_and_f(predicted, true):
    """For two boolean masks."""
    height, width = true.shape
    radius = int(np.ceil(0.008 * np.hypot(height, width)))
    disc = np.hypot(*np.mgrid[-radius : radius + 1, -radius : radius + 1]) <= radius

    def boundary(mask):
        # A neighbour beyond the image is then the pixel itself, or another of its neighbours.
        padded = np.pad(mask, (0, 1), "edge")
        return (mask != padded[:-1, 1:]) | (mask != padded[1:, :-1]) | (mask != padded[1:, 1:])

    j = (predicted & true).sum() / (predicted | true).sum() if (predicted | true).any() else 1
    first, second = boundary(predicted), boundary(true)
    if not (first.any() and second.any()):
        return j, float(first.any() == second.any())
    p, q = binary_dilation(second, disc)[first].mean(), binary_dilation(first, disc)[second].mean()
    return j, 2 * p * q / (p + q) if p + q else 0


def write_object_folders(root, videos, first=0, name="{:03}"):
    """`videos` as for `write_masks`. An object's folder is numbered as its id, less 1 - `first`."""
    for video, frames in videos.items():
        frames = frames if isinstance(frames, dict) else dict(enumerate(frames))
        for each in np.unique(list(frames.values()))[1:].tolist():
            own = {number: (labels == each) * np.uint8(255) for number, labels in frames.items()}
            write_masks(Path(root, video), {name.format(each - 1 + first): own}, Image.fromarray)
    return Path(root)


def entering(entries, frames=8, start=0):
    """Sliding boxes with those ids, each absent before its frame."""
    labels = np.uint8([0, *entries])[sliding(frames, len(entries), start)]
    for each, entry in entries.items():
        labels[:entry][labels[:entry] == each] = 0
    return labels
