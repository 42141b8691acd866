"""Slows a video down four times: python examples/slow_motion.py clip.mp4 slow.mp4"""

from collections.abc import Callable, Iterator
from fractions import Fraction
from itertools import chain, pairwise
from pathlib import Path
from typing import Annotated

import av
import torch
import torch.nn.functional as F
import typer
from av.container import InputContainer
from torch import Tensor

import benchmark
from benchmark.cli.app import new_app, run
from benchmark.errors import blaming
from benchmark.files.videos import read_video
from benchmark.storage import require_new, staged

TICK, BT_709 = Fraction(1, 90_000), 1
app = new_app()


@torch.no_grad()
def slowed(frames: Iterator[Tensor], model: Callable, factor: int) -> Iterator[Tensor]:
    """Every frame, and `factor - 1` new ones before the next. It holds two frames at a time."""
    times, queries = torch.tensor([[0, factor]]), torch.arange(1, factor)[None]
    first = next(frames, None)
    if first is None:
        raise benchmark.Refusal("the video has no frames")
    yield first
    for pair in pairwise(chain([first], frames)):
        yield from model(torch.stack(pair)[None], times, queries)[0]
        yield pair[1]


def slowed_times(original: InputContainer, factor: int) -> Iterator[float]:
    """In seconds. They follow the video's own times, which phones do not space evenly."""
    rate = float(original.streams.video[0].guessed_rate or 25)
    decoded = enumerate(original.decode(video=0))
    times = (index / rate if frame.pts is None else frame.time for index, frame in decoded)
    start = next(times)
    yield 0
    for earlier, later in pairwise(chain([start], times)):
        yield from (
            factor * (earlier - start) + k * (later - earlier) for k in range(1, factor + 1)
        )


def write_video(frames: Iterator[Tensor], path: Path, like: Path, factor: int) -> None:
    with av.open(like) as original, av.open(path, "w") as video:
        source = original.streams.video[0]
        stream = video.add_stream("h264", source.guessed_rate, {"crf": "17"})
        codec, given = stream.codec_context, source.codec_context
        codec.time_base, codec.colorspace = TICK, BT_709
        codec.color_primaries, codec.color_trc = given.color_primaries, given.color_trc
        for frame, time in zip(frames, slowed_times(original, factor), strict=True):
            # Players want H.264 of an even size.
            even = F.pad(frame, (0, frame.shape[2] % 2, 0, frame.shape[1] % 2), "replicate")
            if not codec.is_open:
                codec.height, codec.width = even.shape[1:]
                aspect, turned = source.sample_aspect_ratio or 1, frame.shape[1] != given.height
                codec.sample_aspect_ratio = Fraction(aspect) ** (-1 if turned else 1)
            levels = (255 * even).round().byte().expand(3, -1, -1).permute(1, 2, 0)
            picture = av.VideoFrame.from_ndarray(levels.contiguous().cpu().numpy())
            picture = picture.reformat(format="yuv420p", dst_colorspace="ITU709")
            picture.pts, picture.time_base = round(time / TICK), TICK
            video.mux(stream.encode(picture))
        video.mux(stream.encode())


@app.command()
def main(
    video: Path,
    out: Annotated[Path, typer.Argument(help="A new .mp4, .mkv or .mov file. It has no sound.")],
    factor: Annotated[int, typer.Option(min=2)] = 4,
    model: str = "cde_warp",
    device: str = "cpu",
) -> None:
    """Slow a video down by making frames between its own."""
    require_new(out)
    # Any protocol on natural video chooses the weights for it.
    interpolate = benchmark.load_model(model, "ucf101", device=device)
    decoded = read_video(video.open("rb"), video)
    frames = slowed(
        (torch.tensor(x.copy(), device=device) / 255 for x in decoded), interpolate, factor
    )
    with staged(out, new=True) as scratch, blaming(f"{out} could not be made"):
        write_video(chain([next(frames)], frames), scratch, video, factor)
    print(out)


if __name__ == "__main__":
    run(app, "slow_motion.py")
