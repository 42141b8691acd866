"""Objects as label maps, in a meta.json or in folders of their own, and first masks alone."""

import json
import shutil
import zipfile
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from PIL import Image

import benchmark
from benchmark.errors import Refusal
from benchmark.tasks.masks.submission import Submission
from tests.masks import entering, plain_j_and_f, sliding, write_masks, write_object_folders
from tests.support import write_folders, write_video

TRUE = {"a": entering({1: 0, 4: 3}), "b": entering({2: 2, 3: 0})}
PREDICTED = {"a": entering({1: 0, 4: 0}, start=2), "b": entering({2: 2, 3: 0}, start=1)}
FORMS = {
    "labels": write_masks,
    "from 000": write_object_folders,
    "from 001": lambda root, videos: write_object_folders(root, videos, 1),
    "from obj_1": lambda root, videos: write_object_folders(root, videos, 1, "obj_{}"),
}


def score(predictions="p", **settings):
    return benchmark.score(predictions, targets="t", task="masks", **settings)


def own(frames):
    write_folders("frames", [frames], "a", "{:05}.png")
    Path("my.toml").write_text('task = "masks"\ndata = "frames"\nmasks = "t"\n')
    return "my.toml"


def by_colour(frames, given):
    return ((frame[0] * 255).round().long() for frame in frames)


@pytest.mark.parametrize("true", FORMS)
@pytest.mark.parametrize("predicted", FORMS)
def test_any_form_scores_against_any_other(true, predicted):
    FORMS[true]("t", TRUE), FORMS[predicted]("p/run", PREDICTED)
    if "labels" not in (true, predicted) and (true, predicted).count("from 000") == 1:
        with pytest.raises(Refusal, match=r"has the id|lacks 00"):
            score()
        return
    expected = [
        np.mean(
            [
                plain_j_and_f(PREDICTED[x][t] == each, TRUE[x][t] == each)
                for t in range(entry + 1, 7)
            ]
        )
        for x, each, entry in [("a", 1, 0), ("a", 4, 3), ("b", 2, 2), ("b", 3, 0)]
    ]
    for path in "p", shutil.make_archive("p", "zip", "p"):
        rows = score(path, out="runs").per_clip
        assert rows.scores["jf"] == pytest.approx(expected)
        assert (rows.videos, rows.frames) == (list("aabb"), [6, 3, 4, 6])


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda: Path("p/a/003/00005.png").unlink(), "a lacks 003/00005.png"),
        (lambda: shutil.rmtree("p/a/003"), "a lacks 003/00004.png"),
        (lambda: shutil.copytree("p/a/003", "p/a/007"), "has the id 8"),
        (lambda: shutil.copytree("p/a/003", "p/a/3"), "two folders for one object"),
        (lambda: shutil.copytree("p/a/003", "p/a/254"), "ids end at 254"),
        (lambda: write_masks("p/a", {"000": {2: sliding()[0]}}), "values 1 and 2"),
        (lambda: Image.new("L", (9, 9)).save("p/a/000/00002.png"), "9x9"),
    ],
)
@pytest.mark.parametrize("true", ["labels", "from 000"])
def test_faults_in_folders_of_predictions(true, spoil, cause):
    FORMS[true]("t", TRUE), write_object_folders("p", PREDICTED)
    spoil()
    with pytest.raises(Refusal, match=cause):
        score()


def test_folders_are_refused_as_their_own_truth_one_off_or_under_the_davis_rule():
    write_object_folders("t", TRUE)
    write_object_folders("p", {name: dict(enumerate(each, 1)) for name, each in TRUE.items()})
    for path, cause in {"t": "both the predictions and the truth", "p": "one off"}.items():
        with pytest.raises(Refusal, match=cause):
            score(path)
    with pytest.raises(Refusal, match="DAVIS tool reads neither"):
        score(write_masks("labels", TRUE), convention="davis")


@pytest.mark.parametrize(("names", "objects"), [(["0", "1"], 1), (["000", "001"], 2)])
def test_numbered_videos_in_a_wrapper_stay_videos(names, objects):
    for folder in ("t/masks", "p"):
        write_masks(folder, dict.fromkeys(names, sliding(objects=objects)))
    assert sorted(set(score().per_clip.videos)) == names


def test_a_model_follows_overlapping_objects_one_call_each(vidbench):
    inner, outer = sliding(14, 1) > 0, np.ones((14, 40, 48), bool)
    outer[:, 20:] = False
    write_masks("t/a", {"000": np.uint8(outer), "001": dict(list(enumerate(np.uint8(inner)))[2:])})
    protocol, calls = own(np.uint8(inner + 2 * outer)[:, None]), []

    def model(frames, given):
        calls.append({index: each.unique().tolist() for index, each in given.items()})
        each = int(given[max(given)].max())
        return (each * (x & (3 - each) > 0) for x in by_colour(frames, given))

    ran = benchmark.evaluate(model, protocol, save_predictions="p", out="runs")
    assert calls[:2] == [{0: [0, 1]}, {0: [0], 2: [0, 2]}]
    assert (ran.per_clip.names, ran.per_clip.frames) == (["a_000", "a_001"], [12, 10])
    assert ran.metrics["jf"].mean == 1 and ran.cost.ms_per_clip
    assert score().per_clip == ran.per_clip
    assert vidbench("check", "copy_mask", "--protocol", protocol).status == 0
    assert vidbench("export", "--protocol", protocol, "--out", "x", "--targets").status == 0
    again = benchmark.score("p", targets="x", task="masks")
    assert again.provenance.data_sha256 == ran.provenance.data_sha256
    assert vidbench("export", "--protocol", protocol, "--out", "y").status == 0
    assert np.array_equal(Image.open("y/masks/a/001/00002.png"), inner[2])


def write_meta(objects):
    listed = {x: {"category": "box", "frames": [f"{n:05}" for n in y]} for x, y in objects.items()}
    Path("t/meta.json").write_text(json.dumps({"videos": {"a": {"objects": listed}}}))


def test_a_meta_file_gives_each_object_its_frames():
    labels = entering({1: 0, 4: 2, 6: 0})
    write_masks("t/Annotations", {"a": labels}), write_meta({1: range(5), 4: [3, 4, 6, 7]})
    calls = []

    def model(frames, given):
        calls.append({index: each.unique().tolist() for index, each in given.items()})
        return (x * (x != 6) for x in by_colour(frames, given))

    ran = benchmark.evaluate(model, own(labels[:, None]), save_predictions="p")
    assert calls[0] == {0: [0, 1], 3: [0, 4]}
    assert (ran.per_clip.names, ran.per_clip.frames) == (["a_1", "a_4"], [3, 2])
    assert score().per_clip == ran.per_clip
    write_masks("mixed", {"a": entering({1: 0, 2: 2})})
    with pytest.raises(Refusal, match="has the id 2, but a has the ids 1, 4"):
        score("mixed")
    Path("t/Annotations/a/00006.png").unlink()
    with pytest.raises(Refusal, match="no mask for frame 6, which is listed for its object 4"):
        score()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"videos": {"a": {"objects": ', "not valid JSON"),
        ('{"videos": {"a": {"objects": {"1": {}}}}}', "needs `frames`"),
        ('{"videos": {"b": {"objects": {"1": {"frames": [0]}}}}}', "does not list the video a"),
        ('{"camera": "left"}', None),
    ],
)
def test_odd_meta_files(text, cause):
    write_masks("t", {"a": sliding()}), write_masks("p", {"a": sliding()})
    Path("t/meta.json").write_text(text)
    if cause is None:
        assert score().metrics["jf"].mean == 1
        return
    with pytest.raises(Refusal, match=cause):
        score()


def masks_in(path):
    with zipfile.ZipFile(path) as archive:
        return {name: np.array(Image.open(archive.open(name))) for name in archive.namelist()}


@pytest.mark.parametrize("entries", [{3: 0}, {3: 0, 1: 2, 7: 5}], ids=str)
def test_first_masks_alone_give_cost_and_a_zip(entries):
    labels = entering(entries, 12)
    write_masks("t", {"a": {t: labels[t] * (labels[t] == each) for each, t in entries.items()}})
    protocol = own(labels[:, None])
    shutil.rmtree("frames"), write_video("frames/a.mkv", labels[:, None])
    result = benchmark.evaluate(by_colour, protocol, out="runs", save_predictions="p.zip")
    assert (result.metrics, result.clips) == ({}, 1) and result.cost.ms_per_clip
    for path in "p.zip", *Path("runs").glob("*/submission.zip"):
        np.testing.assert_equal(masks_in(path), {f"a/{t:05}.png": x for t, x in enumerate(labels)})
    assert path.name == "submission.zip"


def test_sparse_truth_is_told_from_first_masks_in_each_video():
    labels = entering({1: 0, 2: 3, 3: 6})
    sparse = {t: labels[t] for t in (0, 3, 6)}
    first = {t: labels[t] * (labels[t] == t // 3 + 1) for t in sparse}
    write_masks("t", {"a": sparse, "b": first}), write_masks("p", {"a": labels, "b": labels})
    result = score()
    assert (result.per_clip.names, result.metrics["jf"].mean) == (["a_1"], 1)
    assert any("b is not scored" in each for each in result.notices)


def test_a_resumed_run_submits_all_its_videos():
    protocol = own(sliding()[:, None])
    shutil.copytree("frames/a", "frames/b"), write_masks("t", dict.fromkeys("ab", sliding(1)))
    with pytest.MonkeyPatch.context() as patch, pytest.raises(Refusal, match="full"):
        patch.setattr(Submission, "illustrate", Mock(side_effect=Refusal("the disk is full")))
        benchmark.evaluate("copy_mask", protocol, out="runs", cost=False)
    (unfinished,) = Path("runs").iterdir()
    benchmark.evaluate("copy_mask", protocol, out="runs", cost=False, resume=unfinished)
    masks = masks_in(next(Path("runs").glob("*/submission.zip")))
    np.testing.assert_equal(
        masks, {f"{x}/{t:05}.png": sliding()[0] for x in "ab" for t in range(5)}
    )


def test_a_lone_mask_is_numbered_and_followed_as_its_frames_are_named():
    write_masks("t", {"a": {1: sliding()[0]}}, name="cam2_{:03}.png")
    protocol = own(sliding()[:, None])
    shutil.rmtree("frames"), write_folders("frames", [sliding()[:, None]], "a", "cam2_{:03}.png", 1)
    benchmark.evaluate(by_colour, protocol, save_predictions="p.zip", cost=False)
    assert list(masks_in("p.zip")) == [f"a/cam2_{number:03}.png" for number in range(1, 6)]


def test_what_needs_scores_says_so_in_one_line(vidbench):
    write_masks("t", {"a": sliding(1)})
    run = "evaluate", "--model", "copy_mask", "--protocol", own(sliding()[:, None])
    ended = vidbench(*run)
    assert "no scores" in ended.out and "submission.zip" in ended.out
    (folder,) = Path("runs").iterdir()
    for command in (
        (*run, "--record"),
        (*run, "--samples", 2),
        ("compare", folder, folder),
        ("report", folder, "--out", "paper"),
        ("verify", folder, "--protocol", "my.toml"),
        ("score", "--predictions", folder / "submission.zip", "--protocol", "my.toml"),
        ("export", "--protocol", "my.toml", "--targets", "--out", "x"),
    ):
        assert vidbench(*command).refused("has only the first masks")
    assert not Path("results").exists()
