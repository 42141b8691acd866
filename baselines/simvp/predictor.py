"""SimVP: a translator between per-frame convolutions."""

import torch
from torch import Tensor, nn

from baselines.common.layers import per_frame
from baselines.common.predictor import Predictor, in_blocks
from baselines.simvp.config import SimVpConfig
from baselines.simvp.translators import build_translator


class FrameNorm(nn.GroupNorm):
    """On a CPU, the channels-last kernel is slower, and loses digits on a flat background."""

    def forward(self, input: Tensor) -> Tensor:
        if not input.is_cpu:
            return super().forward(input)
        return super().forward(input.contiguous()).contiguous(memory_format=torch.channels_last)


def _frame_layer(config: SimVpConfig, inputs: int, stride: int = 1, enlarge: int = 1) -> nn.Module:
    width = config.frame_width
    convolution = nn.Conv2d(inputs, width * enlarge**2, 3, stride, 1)
    shuffle = nn.PixelShuffle(enlarge) if enlarge > 1 else nn.Identity()
    return nn.Sequential(convolution, shuffle, FrameNorm(2, width), nn.SiLU())


class SimVp(Predictor):
    architecture = "simvp"
    config_type = SimVpConfig
    config: SimVpConfig

    def __init__(self, config: SimVpConfig) -> None:
        super().__init__(config)
        width, inputs = config.frame_width, config.encoder_inputs
        factors = [1 + layer % 2 for layer in range(1, config.frame_layers)]
        self.stem = nn.Sequential(nn.PixelUnshuffle(config.patch), _frame_layer(config, inputs))
        self.encoder = nn.Sequential(*(_frame_layer(config, width, stride=by) for by in factors))
        self.decoder = nn.Sequential(*(_frame_layer(config, width, enlarge=by) for by in factors))
        outputs = config.patch_values + config.background_maps
        self.head = nn.Sequential(_frame_layer(config, width), nn.Conv2d(width, outputs, 1))
        self.translator = build_translator(config)

    @property
    def takes_physical(self) -> bool:
        return not self.config.background_maps

    def accepts(self, channels: int, height: int, width: int) -> bool:
        cell = self.config.patch << self.config.frame_layers // 2
        return channels == self.config.channels and height % cell == width % cell == 0

    @property
    def frames_read(self) -> int:
        return self.config.frames

    def forward(self, context: Tensor, steps: int) -> Tensor:
        return in_blocks(self._predict_block, context, self.frames_read, steps)

    def _predict_block(self, frames: Tensor) -> Tensor:
        skip = per_frame(self.stem, self.config.with_cues(frames))
        latents = per_frame(self.encoder, skip)
        folded = latents.flatten(1, 2).contiguous(memory_format=torch.channels_last)
        translated = self.translator(folded)
        if translated.requires_grad:
            # Unfolding would hand every block a gradient in another layout than its values.
            translated.register_hook(lambda x: x.contiguous(memory_format=torch.channels_last))
        translated = translated.unflatten(1, latents.shape[1:3])
        output = per_frame(self.head, per_frame(self.decoder, translated) + skip)
        return self.config.with_background(*self.config.split(output), frames[:, -1:])
