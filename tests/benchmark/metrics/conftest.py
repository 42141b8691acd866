import pytest
import torch
import torchvision

from benchmark.metrics import perceptual
from tests.oracles import lpips_package


@pytest.fixture(scope="package")
def oracles(tmp_path_factory):
    """The `lpips` package's networks. AlexNet is a seeded random one, placed in torch's cache."""
    torch.manual_seed(0)
    with torch.device("meta"):
        shapes = torchvision.models.alexnet().features.state_dict(prefix="features.")
    features = {
        key: torch.randn(each.shape) * each[0].numel() ** -0.5 for key, each in shapes.items()
    }
    home = tmp_path_factory.mktemp("torch")
    (home / "hub/checkpoints").mkdir(parents=True)
    torch.save(features, home / "hub/checkpoints/alexnet-owt-7be5be79.pth")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TORCH_HOME", str(home))
        yield {"vgg": lpips_package("vgg"), "alex": lpips_package("alex", features)}
    perceptual.network.cache_clear()
