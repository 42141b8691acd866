"""The per-frame autoencoder, and the discriminator that it may be trained against."""

from functools import partial
from itertools import pairwise

import torch
from torch import Tensor, nn

from baselines.common.layers import Conv3x3, per_frame
from baselines.vptr.config import AutoencoderConfig


def _normalised(convolution: nn.Conv2d | nn.ConvTranspose2d) -> list[nn.Module]:
    return [convolution, nn.BatchNorm2d(convolution.out_channels), nn.ReLU(inplace=True)]


def _initialise(module: nn.Module) -> None:
    if isinstance(module, nn.Conv2d | nn.ConvTranspose2d | nn.BatchNorm2d):
        nn.init.normal_(module.weight, float(isinstance(module, nn.BatchNorm2d)), 0.02)
        if module.bias is not None:
            nn.init.zeros_(module.bias)


class ResidualBlock(nn.Module):
    def __init__(self, config: AutoencoderConfig) -> None:
        super().__init__()
        width = config.latent_width
        first, second = (Conv3x3(width, config.padding) for _ in range(2))
        self.branch = nn.Sequential(*_normalised(first), second, nn.BatchNorm2d(width))

    def forward(self, x: Tensor) -> Tensor:
        return x + self.branch(x)


class Autoencoder(nn.Module):
    """Maps normalised frames `(B, T, C, H, W)` to latents `(B, T, d, h, w)` and back."""

    mean: Tensor
    std: Tensor

    def __init__(self, config: AutoencoderConfig) -> None:
        super().__init__()
        self.config = config
        widths = [config.base_width << level for level in range(config.downsamplings)]
        widths.append(config.latent_width)
        kernel = config.outer_kernel
        outer = partial(
            nn.Conv2d, kernel_size=kernel, padding=kernel // 2, padding_mode=config.outer_padding
        )

        encoder: list[nn.Module] = [nn.PixelUnshuffle(config.patch)]
        encoder += _normalised(outer(config.encoder_inputs, widths[0], bias=False))
        for narrow, wide in pairwise(widths):
            encoder += _normalised(nn.Conv2d(narrow, wide, 3, stride=2, padding=1, bias=False))
        encoder += [ResidualBlock(config) for _ in range(config.residual_blocks)]
        self.encoder = nn.Sequential(*encoder, nn.ReLU())

        decoder: list[nn.Module] = []
        for wide, narrow in pairwise(reversed(widths)):
            decoder += _normalised(nn.ConvTranspose2d(wide, narrow, 3, 2, 1, 1, bias=False))
        to_pixels = outer(widths[0], config.patch_values + config.background_maps)
        self.decoder = nn.Sequential(*decoder, to_pixels)

        self.apply(_initialise)
        assert to_pixels.bias is not None
        nn.init.constant_(to_pixels.bias, config.output_bias)
        for name, values in {"mean": config.mean, "std": config.std}.items():
            self.register_buffer(name, torch.tensor(values).view(-1, 1, 1), persistent=False)

    def normalise(self, frames: Tensor) -> Tensor:
        return (frames - self.mean) / self.std

    def denormalise(self, frames: Tensor) -> Tensor:
        return frames * self.std + self.mean

    def encode(self, frames: Tensor) -> Tensor:
        return per_frame(self.encoder, self.config.with_cues(frames))

    def decode(self, latents: Tensor, background: Tensor | None = None) -> Tensor:
        frames, maps = self.config.split(per_frame(self.decoder, latents))
        frames = frames.sigmoid() if self.config.output == "sigmoid" else frames.tanh()
        return (
            frames if background is None else self.config.with_background(frames, maps, background)
        )


class Discriminator(nn.Sequential):
    """PatchGAN: single frames `(B, C, 64, 64)` to logits `(B, 1, 6, 6)`."""

    def __init__(self, channels: int, base_width: int = 64) -> None:
        layers = [nn.Conv2d(channels, base_width, 4, 2, 1), nn.LeakyReLU(0.2)]
        for level, stride in enumerate((2, 2, 1)):
            width = base_width << level
            convolution = nn.Conv2d(width, 2 * width, 4, stride, 1, bias=False)
            layers += [convolution, nn.BatchNorm2d(2 * width), nn.LeakyReLU(0.2)]
        super().__init__(*layers, nn.Conv2d(8 * base_width, 1, 4, 1, 1))
        self.apply(_initialise)
