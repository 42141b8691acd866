from collections.abc import Callable

from network import UNet
from safetensors.torch import load_file
from torch import Tensor

from benchmark.models.manifest import Setup


def build(setup: Setup) -> Callable:
    network = UNet()
    network.load_state_dict(load_file(setup.weights))
    network.eval().to(setup.device)

    def model(context: Tensor, steps: int) -> Tensor:
        """From frames (B, L, C, H, W) on [0, 1] to the next ones, (B, steps, C, H, W)."""
        return network(context)[:, :steps]

    return model
