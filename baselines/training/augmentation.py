"""Random changes to clips `(B, T, C, H, W)`. They are drawn on the host and made on the device."""

import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import RandomState
from numpy.typing import NDArray
from torch import Tensor

from baselines.training.recipe import Stage


def beside(clips: Tensor, draws: NDArray) -> Tensor:
    """The draws on the clips' device, without waiting for it."""
    tensor = torch.from_numpy(draws.astype(np.float32) if draws.dtype.kind == "f" else draws)
    return tensor.to(clips.device, non_blocking=True)


def draw_flips(stage: Stage, random: RandomState) -> NDArray[np.bool_]:
    """For each clip, whether to mirror it left to right, and top to bottom: `(2, B)`."""
    return random.random_sample((2, stage.batch)) < 0.5 if stage.flips else np.zeros((0, 0), bool)


def flipped(maps: Tensor, flips: NDArray[np.bool_]) -> Tensor:
    for axis, chosen in zip((-1, -2), flips, strict=False):
        maps = maps.flip(axis).where(beside(maps, chosen).view(-1, *[1] * (maps.ndim - 1)), maps)
    return maps


def repainted(pixels: Tensor, stage: Stage, random: RandomState) -> Tensor:
    count, _, channels = pixels.shape[:3]
    if stage.scenery:
        pixels = (pixels + stage.scenery * _scenery(pixels, random)).clamp_(0, 1)
    if stage.jitter:
        draws = random.uniform(-stage.jitter, stage.jitter, (2, count, 1, 1, 1, 1))
        contrast, brightness = beside(pixels, draws)
        pixels = ((pixels - 0.5) * (1 + contrast) + 0.5 + brightness / 2).clamp_(0, 1)
    if stage.recolour:
        orders = random.random_sample((count, 1, channels, 1, 1)).argsort(2)
        pixels = pixels.gather(2, beside(pixels, orders).expand_as(pixels))
        negative = beside(pixels, random.random_sample((count, 1, 1, 1, 1)) < 0.25)
        pixels = (1 - pixels).where(negative, pixels)
    return pixels


def _scenery(clips: Tensor, random: RandomState) -> Tensor:
    """For each clip, another's first frame, shifted to give it edges, plus smooth shading."""
    count, _, _, height, width = clips.shape
    shifts = random.randint((height, width), size=(count, 2)).tolist()
    others = zip(clips[:, 0].roll(1, 0), shifts, strict=True)
    stills = torch.stack([frame.roll(shift, (1, 2)) for frame, shift in others])
    shading = beside(clips, random.uniform(-0.3, 0.3, (count, 1, 4, 4)))
    stills = stills + F.interpolate(shading, (height, width), mode="bilinear")
    strength = beside(clips, random.uniform(-1, 1, (count, 1, 1, 1)))
    return (strength * (stills - stills.mean((1, 2, 3), keepdim=True)))[:, None]


def collaged(clips: Tensor, times: NDArray, share: float, random: RandomState) -> Tensor:
    """Gives a share of the clips what hand-held videos lack: still scenes, and steady motion.

    Such a clip may be frozen, enlarged and set drifting, and a patch of another is laid over it.
    """
    count, length, _, height, width = clips.shape
    chosen = random.random_sample(count) < share
    frozen, drifting, enlarged, covered = chosen & (random.random_sample((4, count)) < 0.5)
    clips = clips[:, :1].where(beside(clips, frozen).view(-1, 1, 1, 1, 1), clips)

    noise = beside(clips, random.standard_normal((count, 1, 5, 5)))
    patches = (20 * (F.interpolate(noise, (height, width), mode="bicubic") - 0.2)).clamp(0, 1)
    layers = torch.cat([clips, patches[:, None].expand(-1, length, -1, -1, -1)], 2)

    pixels_per_frame = drifting * np.exp(random.uniform(np.log(0.2), np.log(8), count))
    velocities = random.standard_normal((count, 1, 2, 3)) * [0.4, 0.4, 1]
    velocities *= (2 * pixels_per_frame / width)[:, None, None, None]
    zooms = 1 + enlarged * random.uniform(0, 0.6, count)
    views = np.eye(2, 3) + velocities * (times - times.mean())[:, None, None]
    views = beside(clips, views / zooms[:, None, None, None]).flatten(0, 1)
    layers = layers.flatten(0, 1)
    grid = F.affine_grid(views, list(layers.shape), align_corners=False)
    layers = F.grid_sample(layers, grid, "bicubic", "reflection", align_corners=False)
    layers = layers.clamp_(0, 1).unflatten(0, (count, length))

    upper = layers.roll(1, 0)
    shown = beside(clips, covered | (frozen & ~drifting)).view(-1, 1, 1, 1, 1)
    return torch.lerp(layers[:, :, :-1], upper[:, :, :-1], upper[:, :, -1:] * shown)
