"""Video files, decoded frame by frame. PyAV is slow to import, so that waits for a video."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import IO, TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from benchmark.errors import Refusal, blaming
from benchmark.files import limits
from benchmark.files.damage import has_hole, is_whole
from benchmark.files.entries import StoredFile
from benchmark.files.frames import TRANSPARENT

if TYPE_CHECKING:
    from av import Packet, VideoFrame
    from av.container import InputContainer
    from av.video import VideoStream

# These must be videos, so that one too damaged to open is refused rather than passed over.
VIDEO_SUFFIXES = (
    *(".mp4", ".avi", ".mkv", ".mov", ".webm", ".m4v", ".mpg", ".mpeg", ".gif", ".y4m"),
    *(".3gp", ".flv", ".m2ts", ".mxf", ".ogv", ".wmv"),
)
# Data sets have these by the thousand, and asking about each would be slow.
OTHER_SUFFIXES = (".txt", ".json", ".csv", ".xml", ".npy", ".npz", ".pt", ".flo", ".zip", ".tar")
# FFmpeg can draw a text file as a film of a terminal.
TEXT_CODECS = ("ansi", "bintext", "xbin", "idf")
# What FFmpeg states in an AVI that it writes to a pipe.
UNKNOWN_LENGTH = 2**30


def is_video(entry: StoredFile) -> bool:
    """Whether PyAV finds moving pictures in the file, whatever its ending."""
    if entry.suffix in VIDEO_SUFFIXES + OTHER_SUFFIXES:
        return entry.suffix in VIDEO_SUFFIXES
    try:
        with blaming(entry), entry.open() as file, _container(file) as video:
            stream, name = _pictures(video), video.format.name
            if stream is None or not stream.codec_context.width:
                return False
            packets = list(islice((each for each in video.demux(stream) if each.size), 2))
            # Documents and tables with JPEGs inside pass for Motion JPEG.
            if name == "mjpeg" and not bytes(packets[0]).startswith(b"\xff\xd8"):
                return False
            holds_stills = name.endswith("_pipe") or name.startswith(("image2", "ico", "mov"))
            return len(packets) > holds_stills
    except Refusal:
        return False


def _container(file: IO[bytes]) -> "InputContainer":
    import av

    # The empty whitelist keeps a playlist in disguise from opening other files or addresses.
    options = {"protocol_whitelist": "none"}
    return av.open(file, "r", container_options=options)


def _pictures(video: "InputContainer") -> "VideoStream | None":
    for stream in video.streams.video:
        is_cover = stream.disposition & stream.disposition.attached_pic
        if stream.codec_context and stream.name not in TEXT_CODECS and not is_cover:
            return stream
    return None


@contextmanager
def _opened(
    file: IO[bytes], source: object, strict: bool = True
) -> Iterator[tuple["VideoStream", Iterator["Packet"]]]:
    with blaming(f"{source} is damaged, or not a readable video"), file:
        if strict and not is_whole(file):
            raise _damaged(source, "it is cut short, or has a hole")
        with _container(file) as video:
            stream = _pictures(video)
            if stream is None:
                raise Refusal(f"{source} has no video stream")
            decoder = stream.codec_context
            limits.check_frame(source, decoder.height, decoder.width)
            if stream.frames != UNKNOWN_LENGTH:
                limits.check_length(source, stream.frames)
            yield stream, _whole_packets(video, stream, source) if strict else video.demux(stream)


def _whole_packets(
    video: "InputContainer", stream: "VideoStream", source: object
) -> Iterator["Packet"]:
    # Gaps in time prove nothing, as rates may vary. But these containers list every frame.
    lists_all = video.format.name.startswith(("avi", "mov"))
    listed = sum(bool(each.size) for each in stream.index_entries) if lists_all else 0
    # AVC-Intra fills its frames up with zeros.
    escaped = stream.name in ("h264", "hevc") and "Intra" not in (stream.profile or "")
    count = end = 0
    for packet in video.demux(stream):
        if packet.is_corrupt or (escaped and has_hole(bytes(packet))):
            raise _damaged(source, f"frame {count:,} is incomplete")
        if packet.size:
            count, end = count + 1, (packet.pos or 0) + packet.size
        yield packet
    if count < listed:
        raise _damaged(source, f"it holds {count:,} of the {listed:,} frames that it lists")
    if video.format.name == "yuv4mpegpipe" and end < (video.size or 0):
        raise _damaged(source, f"frame {count:,} is incomplete")


def _damaged(source: object, cause: str) -> Refusal:
    return Refusal(f"{source} is damaged: {cause}; copy or encode it again")


def count_frames(file: IO[bytes], source: object) -> int:
    with _opened(file, source) as (_, packets):
        return sum(1 for packet in packets if packet.size and not packet.is_discard)


def frame_times(file: IO[bytes], source: object) -> list[float] | None:
    """Each frame's time from the first, in typical frame durations. None if they are even."""
    with _opened(file, source) as (stream, packets):
        stamps = [each.pts for each in packets if each.size and not each.is_discard]
        tick = float(stream.time_base or 1)
    known = sorted({each for each in stamps if each is not None})
    if len(known) < max(len(stamps), 3):
        return None
    ticks = np.subtract(known, known[0])
    gaps = np.diff(ticks)
    typical = np.sort(gaps)[(len(gaps) - 1) // 2]
    # Rounding moves a time by a tick, or a millisecond if it was once Matroska's. Where a frame
    # lasts only a tick or two, as in an AVI, a tick more is a dropped frame.
    slack = min(max(1, 0.001 / tick), typical / 3) + 1e-6
    if np.abs(ticks - np.linspace(0, ticks[-1], len(ticks))).max() <= slack:
        return None
    return (ticks / gaps[np.abs(gaps - typical) <= slack].mean()).tolist()


def read_video(
    file: IO[bytes], source: object, exact: bool = True, strict: bool = True
) -> Iterator[NDArray]:
    """Yield `(C, H, W)` frames, turned and mirrored as a player would show them.

    `exact` frames are uint8, and the same on every processor. Otherwise they are what FFmpeg gives
    by default, and 16-bit grey or RGB stays uint16. Unless `strict`, FFmpeg may conceal damage.
    """
    from av.video.reformatter import Interpolation, VideoReformatter

    # FFmpeg's fast colour conversion rounds differently on different processors.
    flags = Interpolation.BILINEAR
    if exact:
        flags |= Interpolation.ACCURATE_RND | Interpolation.BITEXACT | Interpolation.FULL_CHR_H_INT
    converter, matrix = VideoReformatter(), None
    with _opened(file, source, strict) as (stream, packets):
        # H.264 marks the frames that it patched, and would fail on a cleanly trimmed file.
        if strict and stream.name != "h264":
            stream.codec_context.options = {"err_detect": "crccheck+explode"}
        frames = (frame for packet in packets for frame in stream.decode(packet))
        for count, frame in enumerate(frames):
            if strict and frame.is_corrupt:
                raise _damaged(source, f"frame {count:,} does not decode whole")
            if _is_transparent(frame, stream.name):
                raise Refusal(f"{source} {TRANSPARENT}")
            matrix = matrix or _display_matrix(frame)
            shown = converter.reformat(frame, format=_colours(frame, exact), interpolation=flags)
            yield _upright(np.atleast_3d(shown.to_ndarray()), *matrix).transpose(2, 0, 1)


def _colours(frame: "VideoFrame", exact: bool) -> str:
    deep = not exact and frame.format.components[0].bits == 16
    if frame.format.name.startswith(("gray", "ya")):
        return "gray16le" if deep else "gray"
    return "rgb48le" if deep and frame.format.is_rgb else "rgb24"


def _is_transparent(frame: "VideoFrame", codec: str | None) -> bool:
    if not (frame.format.has_palette or any(each.is_alpha for each in frame.format.components)):
        return False
    alpha = frame.to_ndarray(format="rgba")[..., 3]
    # Writers that have no use for a fourth channel leave it all zero.
    return bool(alpha.min() < 255 and (codec == "gif" or alpha.any()))


def _display_matrix(frame: "VideoFrame") -> list[int]:
    """`a, b, c, d`, by which the pixel at `(x, y)` is shown at `(ax + cy, bx + dy)`."""
    stated = frame.side_data.get("DISPLAYMATRIX")
    return np.frombuffer(bytes(stated), np.int32)[[0, 1, 3, 4]].tolist() if stated else [1, 0, 0, 1]


def _upright(pixels: NDArray, a: int, b: int, c: int, d: int) -> NDArray:
    if abs(b) > abs(a):
        pixels, a, d = pixels.swapaxes(0, 1), c, b
    return pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]
