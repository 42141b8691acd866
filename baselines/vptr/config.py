"""What fixes a VPTR's shape. The defaults are the paper's, for Moving MNIST."""

from typing import Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from baselines.common.background import PatchConfig
from benchmark.config import StrictConfig


class AutoencoderConfig(PatchConfig):
    outer_kernel: Literal[1, 3, 5, 7] = 7
    outer_padding: Literal["reflect", "zeros"] = "reflect"
    base_width: PositiveInt = 64
    latent_width: PositiveInt = 528
    downsamplings: PositiveInt = 3
    residual_blocks: NonNegativeInt = 9
    padding: Literal["reflect", "zeros"] = "reflect"
    output: Literal["sigmoid", "tanh"] = "sigmoid"
    output_bias: float = 0.0
    mean: tuple[float, ...] = (0.0,)
    std: tuple[float, ...] = (1.0,)


class TransformerConfig(StrictConfig):
    variant: Literal["far", "par", "nar"]
    past: PositiveInt = 10
    future: PositiveInt = 10
    grid: tuple[PositiveInt, PositiveInt] = (8, 8)
    width: PositiveInt = 528
    heads: PositiveInt = 8
    window: PositiveInt = 4
    ratio: PositiveInt = 4
    encoder_layers: PositiveInt = 4
    decoder_layers: NonNegativeInt = 8
    relative_positions: bool = True
    fsta: bool = False
    dropout: float = Field(default=0.1, ge=0, lt=1)
    encoder_norm: Literal["batch", "layer"] = "layer"
    projector: bool = False
    initialisation: Literal["xavier", "unit"] = "xavier"

    @model_validator(mode="after")
    def _is_buildable(self) -> Self:
        if self.width % self.heads:
            raise ValueError(f"{self.heads} heads do not divide the width, {self.width}")
        if self.width % (6 if self.fsta else 2):
            raise ValueError("the width must be even, and with FSTA a multiple of 6")
        if (self.variant == "far") != (self.decoder_layers == 0):
            raise ValueError("FAR has no decoder layers; PAR and NAR need at least one")
        if self.variant == "far" and (self.fsta or self.encoder_norm == "batch"):
            raise ValueError("FAR has neither FSTA nor batch norm")
        return self


class VptrConfig(StrictConfig):
    autoencoder: AutoencoderConfig
    transformer: TransformerConfig
    # What a rollout feeds back: re-encoded frames (RIP) or the predicted latents (RIL).
    recurrence: Literal["pixel", "latent"] = "pixel"

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if self.autoencoder.latent_width != self.transformer.width:
            raise ValueError("the autoencoder's latent width is not the Transformer's width")
        if self.autoencoder.background_motion and self.transformer.variant != "nar":
            raise ValueError("background_motion needs NAR, which decodes its frames together")
        return self
