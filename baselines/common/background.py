"""Blends the last given frame into decoded ones, so that a small decoder need not redraw it."""

import torch
import torch.nn.functional as F
from pydantic import PositiveInt
from torch import Tensor

from baselines.common.motion import misalignment, shifted_grid
from benchmark.config import StrictConfig

# A moved frame is offered sharp and after each of these box blurs, since far motion is uncertain.
BLURS = (3, 7)
# A shift in x and in y, and a logit for each sharpness.
MOTION_MAPS = 3 + len(BLURS)
# The maps of `misalignment`.
CUES = 3


class PatchConfig(StrictConfig):
    channels: PositiveInt = 1
    # Squares of this side are folded into channels first, so no layer runs at full resolution.
    patch: PositiveInt = 1
    # The decoder also says, for each pixel, how much of the last given frame to keep.
    background_gate: bool = False
    # Instead, it says for each patch how that frame moves, and how much to keep at each sharpness.
    background_motion: bool = False

    @property
    def patch_values(self) -> int:
        return self.channels * self.patch**2

    @property
    def encoder_inputs(self) -> int:
        return self.patch_values + self.background_motion * CUES * self.patch**2

    @property
    def background_maps(self) -> int:
        return MOTION_MAPS if self.background_motion else self.background_gate * self.patch**2

    def with_cues(self, frames: Tensor) -> Tensor:
        """What the encoder reads. Without cues, a short run learns little about motion."""
        if not self.background_motion:
            return frames
        earlier = torch.cat([frames[:, :1], frames[:, :-1]], 1)
        cues = torch.cat(misalignment(earlier.flatten(0, 1), frames.flatten(0, 1)), 1)
        return torch.cat([frames, cues.unflatten(0, frames.shape[:2])], 2)

    def split(self, patches: Tensor) -> tuple[Tensor, Tensor]:
        """A decoder's `(B, T, values, h, w)` output as frames, and the maps for the background."""
        frames, maps = patches.float().tensor_split([self.patch_values], 2)
        return F.pixel_shuffle(frames, self.patch), maps

    def with_background(self, frames: Tensor, maps: Tensor, last: Tensor) -> Tensor:
        """`frames` are those that follow `last`, in order."""
        if self.background_motion:
            return _with_moved(frames, maps.contiguous(), last[:, 0].float())
        if self.background_gate:
            return frames + F.pixel_shuffle(maps, self.patch).sigmoid() * (last - frames)
        return frames


def _with_moved(frames: Tensor, maps: Tensor, last: Tensor) -> Tensor:
    clips, steps, channels, height, width = frames.shape
    shifts = maps[:, :, :2].cumsum(1)
    shares = F.pad(maps[:, :, 2:], (0, 0, 0, 0, 1, 0)).softmax(2)
    maps = F.interpolate(
        torch.cat([shifts, shares], 2).flatten(1, 2), (height, width), mode="bilinear"
    )
    x, y, *weights = maps.unflatten(1, (steps, -1, 1)).unbind(2)
    grid = shifted_grid(x, y).view(clips, -1, width, 2)
    blend = frames * weights[0]
    for side, weight in zip((1, *BLURS), weights[1:], strict=True):
        last = _blurred(last, side)
        moved = F.grid_sample(last, grid, "bilinear", "border", False)
        blend = blend.addcmul(
            moved.view(clips, channels, steps, height, width).transpose(1, 2), weight
        )
    return blend


def _blurred(images: Tensor, side: int) -> Tensor:
    if side == 1:
        return images
    channels = images.shape[1]
    box = images.new_full((channels, 1, side, side), side**-2)
    return F.conv2d(F.pad(images, [side // 2] * 4, "replicate"), box, groups=channels).contiguous()
