"""Single frames as image files, and the one way that vidbench resizes them."""

import io
from typing import IO

import numpy as np
from PIL import Image, ImageOps

from benchmark import limits
from benchmark.data.clips import Frames
from benchmark.errors import Refusal, blaming
from benchmark.files.entries import Entry

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm")


def read_image(entry: Entry) -> Frames:
    with blaming(entry):
        return decode_image(entry.open(), entry)


def decode_image(file: IO[bytes], source: object) -> Frames:
    """One frame `(C, H, W)`, grey or RGB, as a viewer would show it."""
    with blaming(f"{source} is not a readable image"), file:
        image: Image.Image = Image.open(file)
        limits.check_frame(source, image.height, image.width)
        if image.format != "MPO" and getattr(image, "is_animated", False):
            raise Refusal(f"{source} holds several frames; save one file for each")
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith("I;16"):
            return _from_sixteen_bits(source, np.asarray(image))[None]
        if image.mode in ("I", "F"):
            raise Refusal(f"{source} has 32-bit pixels of unknown scale; save 8 bits, or an array")
        if image.has_transparency_data and np.asarray(image.convert("RGBA"))[..., 3].min() < 255:
            raise Refusal(f"{source} has transparent pixels, whose colour is undefined")
        return to_frame(image.convert("L" if image.mode in ("1", "L", "LA") else "RGB"))


def _from_sixteen_bits(source: object, pixels: np.ndarray) -> Frames:
    if 0 < pixels.max() < 256:
        raise Refusal(f"{source} has 16 bits but no value above 255, so its scale is unclear")
    return np.rint(pixels / 257).astype(np.uint8)


def to_frame(image: Image.Image) -> Frames:
    return np.atleast_3d(np.asarray(image)).transpose(2, 0, 1)


def to_image(frame: Frames) -> Image.Image:
    return Image.fromarray(frame[0] if len(frame) == 1 else frame.transpose(1, 2, 0))


def encode_png(frame: Frames) -> bytes:
    buffer = io.BytesIO()
    to_image(frame).save(buffer, "PNG", compress_level=1)
    return buffer.getvalue()


def fit_frame(frame: Frames, shape: tuple[int, int, int]) -> Frames:
    """Convert the colours, crop the centre to the shape's proportions, and resize bilinearly."""
    channels, height, width = shape
    image = to_image(frame).convert("L" if channels == 1 else "RGB")
    scale = min(image.height / height, image.width / width)
    rows, columns = max(round(height * scale), 1), max(round(width * scale), 1)
    top, left = (image.height - rows) // 2, (image.width - columns) // 2
    image = image.crop((left, top, left + columns, top + rows))
    return to_frame(image.resize((width, height), Image.Resampling.BILINEAR))
