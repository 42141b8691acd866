"""A small U-Net that takes the given frames as channels, and returns all steps at once."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

FRAMES, PATCH = 10, 4


def stage(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, stride, padding=1),
        nn.GroupNorm(4, outputs),
        nn.SiLU(),
        nn.Conv2d(outputs, outputs, 3, padding=1),
        nn.SiLU(),
    )


class UNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        values = FRAMES * PATCH**2
        self.embed = nn.Conv2d(values, 48, 1)
        self.down = nn.ModuleList([stage(48, 48), stage(48, 64, 2), stage(64, 64, 2)])
        self.up = nn.ModuleList([stage(64 + 64, 64), stage(64 + 48, 48)])
        self.head = nn.Conv2d(48, values, 1)

    def forward(self, context: Tensor) -> Tensor:
        """From ten grey frames `(B, 10, 1, H, W)` to the next ten."""
        features, skips = self.embed(F.pixel_unshuffle(context[:, :, 0], PATCH)), []
        for layer in self.down:
            skips.append(features := layer(features))
        for layer, skip in zip(self.up, skips[-2::-1], strict=True):
            features = layer(torch.cat([F.interpolate(features, scale_factor=2), skip], 1))
        # Most pixels are black, so the output starts near 0.
        return F.pixel_shuffle(self.head(features) - 3, PATCH).sigmoid()[:, :, None]
