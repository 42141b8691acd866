"""Slows a video down four times: python examples/slow_motion.py clip.mp4 slow.mp4"""

from collections.abc import Callable, Iterator
from itertools import chain, pairwise
from pathlib import Path
from typing import Annotated

import av
import torch
import torch.nn.functional as F
import typer
from torch import Tensor

import benchmark
from benchmark.cli.shell import new_app, run
from benchmark.errors import blaming
from benchmark.files.videos import read_video
from benchmark.storage import require_new, staged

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


def write_video(frames: Iterator[Tensor], path: Path, like: Path) -> None:
    with av.open(like) as original, av.open(path, "w") as video:
        stream = video.add_stream("h264", original.streams.video[0].guessed_rate, {"crf": "17"})
        for index, frame in enumerate(frames):
            # Players want H.264 of an even size.
            even = F.pad(frame, (0, frame.shape[2] % 2, 0, frame.shape[1] % 2), "replicate")
            if index == 0:
                stream.height, stream.width = even.shape[1:]
            levels = (255 * even).round().byte().expand(3, -1, -1).permute(1, 2, 0)
            video.mux(stream.encode(av.VideoFrame.from_ndarray(levels.contiguous().cpu().numpy())))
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
    interpolate = benchmark.load_model(model, weights="natural", device=device)
    decoded = read_video(video.open("rb"), video)
    frames = slowed(
        (torch.tensor(x.copy(), device=device) / 255 for x in decoded), interpolate, factor
    )
    with staged(out) as scratch, blaming(f"{out} could not be made"):
        write_video(chain([next(frames)], frames), scratch, video)
    print(out)


if __name__ == "__main__":
    run(app, "slow_motion.py")
