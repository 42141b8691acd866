"""Masks as PNG files, in which a pixel's index or grey level is its label."""

import io

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from benchmark import limits
from benchmark.errors import Refusal, blaming
from benchmark.files.entries import Entry

Labels = NDArray[np.uint8]
VOID = 255


def _palette() -> NDArray[np.uint8]:
    """PASCAL VOC's, as DAVIS uses: an index deals its bits out to R, G and B, highest first."""
    bits = np.arange(256)[:, None] >> np.arange(9) & 1
    return (np.array([128, 64, 32]) @ bits.reshape(256, 3, 3)).astype(np.uint8)


PALETTE = _palette()


def read_mask(entry: Entry) -> Labels:
    """The values `(H, W)` as they are stored; white in a 1-bit file is 255."""
    with blaming(f"{entry} is not a readable PNG"):
        image = Image.open(io.BytesIO(entry.read()), formats=["PNG"])
        limits.check_frame(entry, image.height, image.width)
        values = np.asarray(image.convert("L") if image.mode == "1" else image)
    if image.mode in ("LA", "RGBA"):
        # Some tools draw the object on a transparent background.
        values = values[..., :-1] * (values[..., -1:] > 0)
    if values.ndim == 3:
        if (values != values[..., :1]).any():
            raise Refusal(f"{entry} is in colour; save each pixel's id, as an indexed or grey PNG")
        values = values[..., 0]
    if values.dtype != np.uint8 and values.max() > VOID:
        raise Refusal(f"{entry} has values up to {values.max()}; ids end at {VOID - 1}")
    return values.astype(np.uint8, copy=False)


def encode_mask(labels: Labels) -> bytes:
    image, buffer = Image.fromarray(labels), io.BytesIO()
    image.putpalette(PALETTE.tobytes())
    image.save(buffer, "PNG", compress_level=1)
    return buffer.getvalue()
