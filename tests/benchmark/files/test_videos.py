"""Videos as encoders really write them: their timing, their orientation, and their damage."""

import io
import struct
import wave
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from PIL import Image

import benchmark
from benchmark.files.entries import list_entries
from benchmark.files.sequences import find_sequences
from benchmark.files.videos import count_frames, frame_times, read_video
from tests.support import means, noisy_pair, write_folders, write_video

BLOCKS = np.random.default_rng(0).integers(0, 255, (8, 12, 3), np.uint8).repeat(8, 0).repeat(8, 1)


def encode(name, codec="libx264", places=range(30), rate=25, pixels="yuv420p", **options):
    with av.open(name, "w", options=options) as video:
        stream = video.add_stream(codec, rate, {"g": "12", "x265-params": "log-level=none"})
        stream.height, stream.width, stream.pix_fmt = *BLOCKS.shape[:2], pixels
        for place in places:
            frame = av.VideoFrame.from_ndarray(np.roll(BLOCKS, place, 1), "rgb24")
            frame.pts, frame.time_base = place, 1 / Fraction(rate)
            video.mux(stream.encode(frame))
        video.mux(stream.encode())
    return Path(name)


@pytest.mark.parametrize("rate", [25, 30, Fraction(30000, 1001), 240])
@pytest.mark.parametrize(
    ("name", "codec"), [("v.mp4", "libx264"), ("v.mkv", "libx264"), ("v.avi", "mpeg4")]
)
def test_times_are_given_only_where_they_are_uneven(name, codec, rate):
    assert frame_times(encode(name, codec, rate=rate).open("rb"), name) is None
    places = [0, 1, 2, 3, 6, 7, 8, 10, 11, 12, 13, 14, 15, 16]
    times = frame_times(encode(name, codec, places, rate).open("rb"), name)
    assert times == pytest.approx(places, abs=0.35 if rate == 240 else 0.05)


def read(content, **settings):
    return np.stack(list(read_video(io.BytesIO(content), "v", **settings)))


def shown(path):
    with av.open(path) as video:
        frames = [frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)]
    return np.stack(frames).transpose(0, 3, 1, 2)


KINDS = {
    "mpeg4.avi": {"codec": "mpeg4"},
    "mjpeg.avi": {"codec": "mjpeg", "pixels": "yuvj420p"},
    "h264.mkv": {},
    "ffv1.mkv": {"codec": "ffv1"},
    "live.mkv": {"live": "1"},
    "vp8.webm": {"codec": "libvpx"},
    "h264.mp4": {"movflags": "faststart"},
    "hevc.mp4": {"codec": "libx265", "movflags": "faststart"},
    "fragments.mp4": {"movflags": "frag_keyframe+empty_moov"},
    "h264.ts": {},
    "h264.m2ts": {},
    "flash.flv": {"codec": "flv"},
    "windows.wmv": {"codec": "wmv2"},
    "palette.gif": {"codec": "gif", "pixels": "rgb8"},
}


@pytest.mark.parametrize("name", KINDS)
def test_a_whole_video_is_read_and_a_cut_or_holed_one_refused(name):
    places = [*range(40), *range(45, 105, 2)]
    content = encode(name, places=places, **KINDS[name]).read_bytes()
    assert len(read(content)) == count_frames(io.BytesIO(content), name) == len(places)
    for place in np.random.default_rng(0).integers(len(content) // 3, len(content) * 0.6, 4):
        holed = content[:place] + bytes(len(content[place : place + 4096]))
        for damaged in content[:place], holed + content[len(holed) :]:
            with pytest.raises(benchmark.Refusal, match="v is damaged"):
                read(damaged)


def test_a_cut_between_frames_is_refused_unless_damage_is_allowed():
    content = encode("v.avi", "mpeg4").read_bytes()
    with av.open("v.avi") as video:
        cut = content[: list(video.demux())[20].pos - 8]
    with pytest.raises(benchmark.Refusal, match="cut short"):
        count_frames(io.BytesIO(cut), "v")
    assert len(read(cut, strict=False)) == 20


def test_an_edit_list_and_a_cameras_trailer_are_no_damage():
    content = encode("v.mp4", places=range(-5, 25)).read_bytes() + b"\xff\x01 a camera's own data"
    assert len(read(content)) == count_frames(io.BytesIO(content), "v") == 25


def test_real_avis_are_whole(shared):
    for path in sorted(shared.glob("data/kth/running/*.avi"))[:2]:
        assert len(read(path.read_bytes())) == len(shown(path))


@pytest.mark.parametrize("turned", [False, True])
@pytest.mark.parametrize("first", [1, -1])
@pytest.mark.parametrize("second", [1, -1])
def test_every_display_matrix_moves_each_pixel_where_it_says(turned, first, second):
    a, b, c, d = (0, first, second, 0) if turned else (first, 0, 0, second)
    content = bytearray(encode("v.mp4", places=range(2)).read_bytes())
    plain, start = read(content), content.rindex(b"tkhd") + 44
    matrix = a << 16, b << 16, 0, c << 16, d << 16, 0, 0, 0, 1 << 30
    content[start : start + 36] = struct.pack(">9i", *matrix)
    y, x = np.indices(plain.shape[2:])
    rows, columns = b * x + d * y, a * x + c * y
    assert np.array_equal(read(content)[..., rows - rows.min(), columns - columns.min()], plain)


def test_score_decodes_as_pyav_does_and_prepared_clips_exactly():
    write_video("t.mp4", noisy_pair((3, 3, 32, 48))[0], "libx264", "yuv420p")
    np.save("p.npy", shown("t.mp4")[None])
    assert means(benchmark.score("p.npy", targets="t.mp4", metrics="mse"))["mse"] == 0
    (sequence,) = find_sequences(list_entries(Path("t.mp4"))).values()
    assert np.array_equal(sequence.read(), read(Path("t.mp4").read_bytes(), exact=True))


def test_pyav_says_which_files_are_videos():
    Path("clips [2024]").mkdir()
    encode("clips [2024]/a.ts"), encode("clips [2024]/b.h264"), encode("clips [2024]/c.nut")
    encode("one.ts", places=[0]).rename("clips [2024]/no ending")
    for name in "log.nfo", "README", "code.ts", "notes.txt", "empty.bin":
        Path("clips [2024]", name).write_text("" if "empty" in name else "some words\n" * 500)
    with wave.open("clips [2024]/sound.wav", "w") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(4000))
    for ending in "ico", "tga", "pdf", "jp2", "avif", "pcx":
        Image.fromarray(BLOCKS).save(f"clips [2024]/plot.{ending}")
    found = find_sequences(list_entries(Path("clips [2024]")))
    lengths = {name: len(each.read()) for name, each in found.items()}
    assert lengths == {"a": 30, "b": 30, "c": 30, "no ending": 1}


@pytest.mark.parametrize(("codec", "name"), [("mp4v", "v.mp4"), ("MJPG", "v.avi")])
def test_grey_from_opencv_is_grey_on_either_side(codec, name):
    grey = noisy_pair((1, 6, 1, 48, 64))[0]
    writer = cv2.VideoWriter(name, cv2.VideoWriter_fourcc(*codec), 10, (64, 48))
    for frame in grey[0, :, 0]:
        writer.write(cv2.cvtColor(frame, cv2.COLOR_GRAY2BGR))
    writer.release()
    reader = cv2.VideoCapture(name)
    seen = np.stack([cv2.cvtColor(reader.read()[1], cv2.COLOR_BGR2GRAY) for _ in grey[0]])
    expected = np.square((seen / 255) - grey[0, :, 0] / 255).sum((1, 2)).mean()
    for sides in (name, write_folders("f", grey)), ("f", name):
        result = benchmark.score(sides[0], targets=sides[1], metrics="mse")
        assert means(result)["mse_sum"] == pytest.approx(expected, rel=0.03)


def test_a_gif_may_use_transparency_for_unchanged_pixels_alone():
    frames = np.full((3, 16, 16, 4), 255, np.uint8)
    frames[..., :3] = 40
    frames[1, 2:4, 2:4, 0] = frames[1, 9, 9, 0] = frames[2, 5:9, 5:9, 1] = 200

    def saved():
        first, *rest = map(Image.fromarray, frames)
        first.save("v.gif", save_all=True, append_images=rest)
        return Path("v.gif").read_bytes()

    assert np.array_equal(read(saved()), frames[..., :3].transpose(0, 3, 1, 2))
    frames[:, 12:, :, 3] = 0
    with pytest.raises(benchmark.Refusal, match="transparent pixels"):
        read(saved())


def test_a_tag_that_is_not_utf8_changes_no_frame():
    content = encode("v.avi", "mpeg4").read_bytes()
    assert b"Lavf" in content
    assert np.array_equal(read(content.replace(b"Lavf", b"\xe9\xffvf")), read(content))
