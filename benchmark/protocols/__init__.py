"""The protocols. docs/ gives each one's exact clip rule."""

from functools import partial
from os import PathLike
from pathlib import Path

from benchmark.errors import Refusal, look_up
from benchmark.protocols.protocol import Protocol, Split

__all__ = ["DEFAULT_PROTOCOL", "PROTOCOLS", "Protocol", "Split", "find_protocol"]

_grey = partial(Protocol, context=10, steps=10, channels=1, height=64, width=64)
_mmnist = partial(_grey, weights="mmnist", primary="mse_sum")
_kth = partial(_grey, weights="kth")
_bair = partial(Protocol, context=2, channels=3, height=64, width=64, weights="bair")

DEFAULT_PROTOCOL = "mmnist-mini"
PROTOCOLS = {
    protocol.name: protocol
    for protocol in (
        _mmnist("mmnist-mini", "Moving MNIST from bundled digits", "mnist:Bundled", clips=200),
        _mmnist("mmnist", "Moving MNIST, Toronto's test set", "mnist:Toronto", clips=10_000),
        _mmnist("mmnist-e3d", "Moving MNIST, E3D-LSTM's test set", "mnist:E3d", clips=3_000),
        _kth("kth-mini", "KTH, four test videos", "kth:FourVideos", clips=55),
        _kth("kth", "KTH, persons 17-25", "kth:Videos", clips=3_772),
        _kth("kth-20", "KTH, persons 17-25, 20 steps", "kth:Videos", steps=20, clips=2_380),
        _kth(
            "kth-128",
            "KTH as OpenSTL cuts it",
            "kth:FrameFolders",
            steps=20,
            height=128,
            width=128,
            clips=None,
        ),
        _bair("bair", "BAIR robot pushing", "bair:Bair", steps=10, clips=512),
        _bair("bair-28", "BAIR robot pushing, whole videos", "bair:Bair", steps=28, clips=256),
    )
}


def find_protocol(name: str | PathLike[str]) -> Protocol:
    """A protocol by its name, or the one that a TOML file declares."""
    if Path(name).suffix.lower() == ".toml":
        from benchmark.protocols.custom import load_custom

        return load_custom(Path(name))
    if str(name) not in PROTOCOLS and Path(name).is_dir():
        raise Refusal(
            f"{name} is a folder; a protocol on your own videos is a .toml file that names it"
        )
    return look_up("protocol", str(name), PROTOCOLS)
