"""The decoder of `cde_warp`: it resamples the two neighbouring inputs at learned offsets."""

from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from baselines.cde.bands import in_bands
from baselines.cde.config import CdeConfig
from baselines.cde.core import Pyramid
from baselines.cde.unet import Head, Level, centred, join, zeroed
from baselines.common.motion import misalignment, shifted_grid

# A velocity and a bend, each in x and y, in cells of the scale at hand.
MOTION = 4


def resample(pairs: Tensor, motion: Tensor, share: Tensor, mode: str = "bilinear") -> Tensor:
    """Earlier and later maps `(N, 2, C, H, W)`, each moved to the time `share` between them."""
    velocity, bend = motion[:, None].chunk(2, 2)
    away = torch.stack([-share, 1 - share], 1)
    x, y = (away * velocity + (share * (1 - share))[:, None] * bend).flatten(0, 1).unbind(1)
    grid = shifted_grid(x, y)
    moved = F.grid_sample(pairs.flatten(0, 1).float(), grid, mode, "border", align_corners=False)
    return moved.to(pairs.dtype).unflatten(0, (-1, 2))


def enlarged(motion: Tensor, factor: int) -> Tensor:
    return factor * F.interpolate(motion, scale_factor=factor, mode="bilinear")


def _refine(
    level: nn.Module,
    share: Tensor,
    state: Tensor,
    earlier: Tensor,
    later: Tensor,
    motion: Tensor,
    coarser: Tensor | None = None,
) -> Tensor:
    hints = *misalignment(earlier, later), motion / 4, share.expand_as(motion[:, :1])
    return level(join(state, earlier, later, *hints), coarser)


class WarpingDecoder(nn.Module):
    """Each scale aligns the neighbours' latents by the motion so far, and corrects that motion."""

    def __init__(self, config: CdeConfig) -> None:
        super().__init__()
        widths = zip(config.state_widths, config.latent_widths, strict=True)
        reads = [state + 2 * latent + MOTION + 4 for state, latent in widths]
        self.levels = nn.ModuleList(Level(config, *each) for each in enumerate(reads))
        self.corrections = nn.ModuleList(
            zeroed(nn.Sequential(nn.SiLU(), nn.Conv2d(width, MOTION, 3, padding=1)))
            for width in config.widths
        )
        self.head = Head(config, 2 * config.channels, 1 + config.channels)

    def forward(
        self, states: Pyramid, latents: Pyramid, frames: Tensor, share: Tensor
    ) -> tuple[Tensor, Pyramid]:
        """The frames, and the motion that each scale found, the coarsest first."""
        maps = None
        motions: Pyramid = []
        motion = share.new_zeros(len(share), MOTION, *states[-1].shape[2:])
        for scale in reversed(range(len(states))):
            pair = resample(latents[scale], motion, share) if motions else latents[scale]
            level, reads = self.levels[scale], [states[scale], *pair.unbind(1), motion]
            reads += [] if maps is None else [maps]
            maps = in_bands(partial(_refine, level, share), level, *reads)
            del pair, reads  # At 4K they hold half a gigabyte.
            motions.append(motion + self.corrections[scale](maps))
            motion = enlarged(motions[-1], 2)
        moved = resample(frames, motion, share, "bicubic")
        assert maps is not None
        decoded = in_bands(
            lambda half, full: self.head(half, join(centred(full))),
            self.head,
            maps,
            moved.flatten(1, 2),
        )
        decoded = 4 * share * (1 - share) * decoded
        weight = (share.logit(1e-6) + decoded[:, :1]).sigmoid()
        return torch.lerp(moved[:, 0], moved[:, 1], weight) + decoded[:, 1:] / 16, motions
