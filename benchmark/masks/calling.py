"""What a mask model is given, and what it must return. Only running a model imports this."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor

from benchmark.errors import Refusal
from benchmark.masks.footage import Footage
from benchmark.masks.labels import VOID, Labels, as_ids
from benchmark.masks.videos import MaskVideo


class LazyFrames(Sequence[Tensor]):
    """float32 frames `(C, H, W)` in [0, 1], each decoded when it is asked for."""

    def __init__(
        self, footage: Footage, name: str, size: tuple[int, ...], device: Any, indices: range
    ) -> None:
        self._footage, self._name, self._size = footage, name, size
        self._device, self._indices = device, indices

    def __len__(self) -> int:
        return len(self._indices)

    def __getitem__(self, index: Any) -> Any:
        chosen = self._indices[index]
        if isinstance(chosen, range):
            return LazyFrames(self._footage, self._name, self._size, self._device, chosen)
        frame = self._footage.fitting(chosen, self._name, self._size)
        return torch.from_numpy(frame.copy()).to(self._device).float().div_(255)


def model_arguments(video: MaskVideo, device: Any) -> tuple[LazyFrames, dict[int, Tensor]]:
    assert video.footage is not None
    frames = LazyFrames(video.footage, video.name, video.size, device, range(len(video)))
    return frames, {0: torch.from_numpy(video.labels(0).astype(np.int64)).to(device)}


def drain(output: Any, length: int) -> Any:
    """Take each mask as it comes, and one too many at most, so that an endless model ends."""
    if not isinstance(output, Iterable) or isinstance(output, dict):
        return output
    return [_narrowed(each) for each in islice(output, length + 1)]


def _narrowed(mask: Any) -> Any:
    """A copy in 8 bits. What does not fit is left for `checked_masks` to name.

    It stays a tensor, because values that leave torch make a model's FLOPs unknown.
    """
    if isinstance(mask, np.ndarray) and mask.dtype.kind in "biuf":
        mask = torch.from_numpy(mask.copy())
    if not isinstance(mask, Tensor) or mask.is_floating_point() or not mask.numel():
        return mask
    lowest, highest = mask.long().aminmax()
    return mask.byte().to("cpu", copy=True) if lowest >= 0 and highest <= VOID else mask.long()


def checked_masks(masks: Any, video: MaskVideo, model: str) -> Labels:
    """`(T, H, W)`, from what `drain` gave."""
    if not isinstance(masks, list):
        raise Refusal(f"{model} returned a {type(masks).__name__}, not one mask after another")
    if len(masks) != len(video):
        count = len(masks) if len(masks) < len(video) else "too many"
        raise Refusal(f"{model} returned {count} masks for the {len(video)} frames of {video.name}")
    checked = np.empty((len(video), *video.size), np.uint8)
    for index, mask in enumerate(masks):
        source = f"the mask of {model} for frame {index} of {video.name}"
        if not isinstance(mask, Tensor):
            raise Refusal(f"{source} is a {type(mask).__name__}, not a tensor")
        if tuple(mask.shape) != video.size:
            raise Refusal(f"{source} has the shape {tuple(mask.shape)}, not {video.size}")
        if mask.dtype != torch.uint8:
            found = f"{mask.dtype} from {mask.min().item():g} to {mask.max().item():g}"
            raise Refusal(f"{source} is {found}, not integer ids from 0 to {video.objects}")
        checked[index] = as_ids(mask.numpy(), video.objects, source)
    return checked
