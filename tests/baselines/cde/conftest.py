import pytest
import torch


@pytest.fixture
def untrained():
    """Builds a small network whose last layers are not zero, so that its output shows its state."""

    def build(kind, **config):
        torch.manual_seed(0)
        model = kind(kind.config_type(**{"widths": (8, 12)} | config))
        for parameter in model.parameters():
            if not parameter.any():
                torch.nn.init.normal_(parameter, std=0.1)
        return model.eval()

    return build
