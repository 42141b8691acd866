import tarfile
from pathlib import Path

import pytest

from tests.originals import crc32c, real_trajectory, write_bair, write_tfrecord
from tests.support import clips_of, same_clips, write_folders

RECORDS = "records/softmotion30_44k/test/traj_0_to_255.tfrecords"


@pytest.fixture
def frames(shared):
    return real_trajectory(shared).transpose(0, 3, 1, 2)


def test_the_test_files_checksum_is_crc_32c():
    assert crc32c(b"123456789") == 0xE3069283


def test_every_layout_gives_the_same_clips(shared, frames):
    write_bair("records", real_trajectory(shared))
    with tarfile.open("bair.tar", "w") as archive:
        archive.add("records/softmotion30_44k", "softmotion30_44k")
    write_folders("svg/processed_data/test/traj_0_to_255", [frames], "1", "{}.png")
    write_folders("svg/processed_data/train/traj_256_to_511", [frames[:, :, ::-1]], "1", "{}.png")
    write_folders("vptr/test", [frames], "example_{}", "{:04}.png")
    write_folders("vptr/train", [frames[:, :, ::-1]], "example_{}", "{:04}.png")

    expected = {"traj_00000_03": frames[3:15], "traj_00000_15": frames[15:27]}
    for data in ("bair.tar", "records", RECORDS, "svg", "vptr", "vptr/test"):
        assert same_clips(clips_of("bair", data), expected), data
        assert same_clips(clips_of("bair-28", data), {"traj_00000_00": frames}), data
    for data in ("bair.tar", "svg", "vptr"):
        assert same_clips(
            clips_of("bair-28", data, "validation"), {"traj_00256_00": frames[:, :, ::-1]}
        )
    assert same_clips(clips_of("bair", "bair.tar", "train"), {"traj_00512": frames[..., ::-1]})


def test_a_part_of_the_training_split_is_incomplete(vidbench, shared):
    data = write_bair("records", real_trajectory(shared))
    assert vidbench("prepare", "--protocol", "bair", "--data", data, "--split", "train").refused(
        "1 of its 43,008"
    )


def test_folders_are_in_numeric_order(frames):
    write_folders("test", [frames[:, :, ::-1]] * 2 + [frames] * 9, "example_{}", "{}.png")
    assert [name[5:10] for name in clips_of("bair-28", "test")] == [f"{n:05}" for n in range(11)]


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: content[:-1000] + b"\1\2\3" + content[-997:],
        lambda content: content[:-5000],
        lambda content: (
            content[: len(content) // 2] + b"\xff" * 8 + content[len(content) // 2 + 8 :]
        ),
    ],
)
def test_a_damaged_record_is_refused_by_name(vidbench, shared, empty_cache, damage):
    write_tfrecord(RECORDS, [real_trajectory(shared)] * 2)
    Path(RECORDS).write_bytes(damage(Path(RECORDS).read_bytes()))
    ended = vidbench("prepare", "--protocol", "bair", "--data", "records", "--partial")
    assert ended.refused("traj_0_to_255.tfrecords: record 1 is damaged")
    assert not list(empty_cache.rglob("*.arrow"))
