"""Mask propagation. Each object has a state of its own, which its given mask starts."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from baselines.cde.config import TrackerConfig
from baselines.cde.core import Core, Pyramid
from baselines.cde.network import CdeNetwork
from baselines.cde.paths import plan_grid
from baselines.cde.unet import Decoder, Encoder, centred, join, padded

# Channels of a guide's evidence. The first is the propagated mask.
EVIDENCE = 4


class Track(NamedTuple):
    """All that is kept of the past, for B clips of O objects: each tensor's length is B * O."""

    states: Pyramid
    # The latest two, which are all that a Hermite spline's next interval needs.
    knots: Pyramid


class Tracker(CdeNetwork):
    """Frames are `(B, T, C, H, W)`, and a guide's evidence is `(B, O, T, E, h, w)` of any size."""

    architecture = "cde_tracker"
    config_type = TrackerConfig
    config: TrackerConfig

    def __init__(self, config: TrackerConfig) -> None:
        super().__init__(config)
        self.encoder, self.core = Encoder(config), Core(config, given=2)
        self.of_evidence = nn.ModuleList(
            nn.Conv2d(EVIDENCE, width, 3, padding=1)
            for width in config.latent_widths * bool(config.guide)
        )
        widths = enumerate(zip(config.state_widths, config.latent_widths, strict=True))
        reads = [state + latent * (scale in config.solved) for scale, (state, latent) in widths]
        self.decoder = Decoder(config, reads, config.channels, 1)

    def begin(self, masks: Tensor, frames: Tensor, evidence: Tensor | None) -> Track:
        """From one frame's `(B, O, 2, H, W)` masks: each object's, and that of all the others."""
        frames, objects = self.coloured(frames), masks.shape[1]
        knots = self._knots(padded(frames, self.config), objects, self._spread(evidence, frames))
        return Track(self.core.start(knots, 4 * padded(masks, self.config).flatten(0, 1)), knots)

    def advance(
        self, track: Track, frames: Tensor, evidence: Tensor | None
    ) -> tuple[Track, Tensor]:
        """Follow the objects through the next frames, and give their logits `(B, O, T, H, W)`."""
        clips, length, _, height, width = frames.shape
        objects, past, steps = (
            len(track.knots[0]) // clips,
            track.knots[0].shape[1],
            self.config.steps,
        )
        evidence = self._spread(evidence, frames)
        frames = padded(self.coloured(frames), self.config)
        new = self._knots(frames, objects, evidence)
        knots = [
            torch.cat([each.movedim(2, -1) for each in pair], 1).movedim(-1, 2)
            for pair in zip(track.knots, new, strict=True)
        ]
        grid = plan_grid(self.config, torch.arange(past + length)[None], frames.device)
        marched = self.core.march(track.states, knots, grid.part(slice((past - 1) * steps, None)))
        states = [each[:, steps::steps] for each in marched]
        reads = [
            join(state.flatten(0, 1), *[knot.flatten(0, 1)] * (scale in self.config.solved))
            for scale, (state, knot) in enumerate(zip(states, new, strict=True))
        ]
        pixels = centred(frames).repeat_interleave(objects, 0).flatten(0, 1)
        logits = 4 * self.decoder(reads, join(pixels))
        if evidence is not None:
            logits = logits + 4 * F.interpolate(evidence[:, :1], scale_factor=2, mode="bilinear")
        logits = logits[..., :height, :width].reshape(clips, objects, length, height, width)
        return Track([each[:, -1] for each in states], [each[:, -2:] for each in knots]), logits

    def _spread(self, evidence: Tensor | None, frames: Tensor) -> Tensor | None:
        """The evidence on the finest scale's grid, as `(B * O * T, E, h, w)`."""
        if evidence is None:
            return None
        multiple, (height, width) = 2 ** len(self.config.widths), frames.shape[-2:]
        maps = F.interpolate(
            evidence.flatten(0, 2), (-(-height // 2), -(-width // 2)), mode="bilinear"
        )
        return F.pad(maps, (0, -width % multiple // 2, 0, -height % multiple // 2), "replicate")

    def _knots(self, frames: Tensor, objects: int, evidence: Tensor | None) -> Pyramid:
        knots = [
            each.movedim(2, -1).repeat_interleave(objects, 0).movedim(-1, 2)
            for each in self.encoder(frames)
        ]
        if evidence is None:
            return knots
        shrunk = (F.avg_pool2d(join(evidence), 2**scale) for scale in range(len(knots)))
        parts = zip(knots, self.of_evidence, shrunk, strict=True)
        return [knot + layer(maps).view_as(knot) for knot, layer, maps in parts]


def with_others(labels: Tensor, objects: Tensor) -> Tensor:
    """Labels `(B, H, W)` as `begin` takes them, for the ids `(B, O)`."""
    own = labels[:, None] == objects[..., None, None]
    return torch.stack([own, (labels[:, None] > 0) & ~own], 2).float()
