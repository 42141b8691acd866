"""The sizes of a SimVP."""

from typing import Literal

from pydantic import Field, PositiveInt

from baselines.common.background import PatchConfig


class SimVpConfig(PatchConfig):
    """The defaults are OpenSTL's, for Moving MNIST."""

    frames: PositiveInt = 10
    frame_width: int = Field(64, gt=0, multiple_of=2)
    frame_layers: int = Field(4, gt=0, multiple_of=2)
    translator: Literal["gsta", "tau", "incepu"] = "gsta"
    translator_width: PositiveInt = 512
    blocks: int = Field(8, ge=2)
    # From here to `branch_scale`, the settings are those of gSTA's and TAU's blocks.
    ratio: PositiveInt = 8
    gate_kernels: tuple[Literal[3, 5, 7], Literal[3, 5, 7]] = (5, 7)
    gate_dilation: PositiveInt = 3
    drop_path: float = Field(0.0, ge=0, lt=1)
    branch_scale: float = 0.01
