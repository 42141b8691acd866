"""Every command in the docs runs, shortened, beside small stand-ins for the reader's files."""

import re
import runpy
import shlex
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import benchmark
from baselines.training.recipe import load_recipe
from tests.masks import sliding, small_sam2, write_masks
from tests.support import (
    QUICK,
    ROOT,
    blocks,
    noisy_pair,
    write_folders,
    write_protocol,
    write_video,
)

# Tests of their own follow these pages from top to bottom.
PAGES = [
    ROOT / "README.md",
    *sorted(
        set(ROOT.glob("docs/**/*.md"))
        - {ROOT / "docs/submitting.md", ROOT / "docs/train-your-model.md", ROOT / "docs/report.md"}
        - {ROOT / "docs/your-own-measurements.md"}
    ),
]
COMMAND = re.compile(r"^    (?:pip install nox && )?((?:vidbench|nox|torchrun|python) .*)", re.M)
# What cannot run here: the test that runs it in another form, or else the reason.
ELSEWHERE = {
    "--resume runs/RUN": "test_a_resumed_run_does_the_rest_alone",
    "torchrun .*-m benchmark": "test_two_processes_give_the_scores_of_one",
    "torchrun .*-m baselines.training": "test_two_processes_step_on_the_mean_of_their_gradients",
    "FOLDER": "test_evaluate_picks_its_variant_and_conversion_changes_nothing",
    "publish": "test_publish_uploads_and_pins_and_the_result_stays_ranked",
    "--record": "test_from_new_to_a_verified_row",
    "--protocol snu-film": "test_one_command_scores_all_the_sets_in_a_folder",
    "--protocol (lvos|sa-v)": "test_models_run_and_compare_and_their_saved_masks_score_the_same",
    "--protocol youtube-vos": "test_youtube_vos_runs_on_every_frame_and_submits_the_listed_ones",
    "kth-mini --split train": "test_a_recorded_result_is_reproduced_on_its_first_clips",
    "train -- vptr_nar-bair ": "test_a_compact_recipe_for_bair_trains_and_is_evaluated",
    "--protocol bair$": "test_every_layout_gives_the_same_clips",
    "--metrics psnr,fvd": "test_clips_hold_their_context_and_samples_are_pooled",
    "--convention videogpt": "test_each_convention_is_its_function",
    "nox -s (tests|oldest|lint|speed)": None,  # These are the checks and benchmarks themselves.
}
MODULES = {"train": "baselines.training", "reproduce": "baselines.reproduction"}


def commands_of(page):
    return COMMAND.findall(page.read_text(encoding="utf-8"))


@pytest.fixture
def readers_files(shared):
    data = shared / "data"
    prediction, truth = noisy_pair((2, 3, 3, 16, 24))
    write_folders("predictions", prediction)
    write_folders("truth", truth)
    np.save("truth.npy", truth)
    write_video("clip.mp4", truth[0])
    Path("middlebury").symlink_to(data / "middlebury")
    Path("kth").mkdir()
    for name in "00sequences.txt", "person21_boxing_d1_uncomp.avi":
        Path("kth", name).symlink_to(next((data / "kth").rglob(name)))
    Path("DAVIS/ImageSets/480p").mkdir(parents=True)
    Path("DAVIS/ImageSets/480p/val.txt").write_text("box")
    write_masks("DAVIS/Annotations/480p", {"box": sliding(3, 1)})
    frames = sliding(3, 1)[None, :, None] * 200
    write_folders("DAVIS/JPEGImages/480p", frames, "box", "{:05}.jpg")
    shutil.make_archive("results", "zip", "DAVIS/Annotations/480p")
    model = Path("submissions/my_model")
    model.mkdir(parents=True)
    (model / "model.toml").write_text(blocks("models.md", "toml")[0])
    (model / "model.py").write_text(blocks("models.md", "python")[0])
    return data


def given_files(line):
    """Make those that only this command needs."""
    if "--task masks" in line:
        shutil.rmtree("truth")
        write_masks("truth", {"box": sliding()})
        write_masks("predicted", {"box": sliding(start=1)})
    elif "davis-pred" in line:
        shutil.rmtree("DAVIS/JPEGImages")
        write_folders(
            "DAVIS/JPEGImages/480p", noisy_pair((1, 12, 3, 16, 24))[1], "box", "{:05}.jpg"
        )
    elif "blank.median" in line:
        write_protocol("my_videos", extra='train = "more"')
        write_folders("more", noisy_pair((2, 8, 3, 16, 24), seed=1)[1])
    elif "--targets truth.npy" in line:
        np.save("predictions.npy", 255 - np.load("truth.npy"))
    elif "--samples" in line:
        return  # The command before it has saved them.
    elif found := re.search(r"score --predictions (\S+\.npy) --protocol (\S+)", line):
        Path(found[1]).unlink(missing_ok=True)
        model = "blend" if "interp" in found[2] else "copy_last"
        benchmark.evaluate(model, limit=2, metrics="mse", save_predictions=found[1])
    elif line == "nox -s reproduce":
        shutil.copytree(ROOT / "results", "results", dirs_exist_ok=True)
    elif "nox -s leaderboard" in line:
        Path("results").mkdir()
        shutil.copytree(ROOT / "results/kth-mini", "results/kth-mini")


def shortened(line, data):
    """The module and its arguments."""
    words = shlex.split(line.replace("~/", ""), comments=True)
    if words[0] == "nox":
        assert f"def {words[2]}(" in (ROOT / "noxfile.py").read_text(encoding="utf-8")
        start = [MODULES[words[2]]] if words[2] in MODULES else ["benchmark", words[2]]
        words = start + words[4:]
    else:
        words = ["benchmark", *words[1:]] if words[0] == "vidbench" else words[1:]
        words = words[1:] if words[0] == "-m" else words
    if words[0] == "baselines.training":
        recipe = load_recipe(words[1], {})
        changes = [f"stages.{stage}.batch=2" for stage in range(len(recipe.stages))]
        words += [f"--set={each}" for each in ("validation_clips=1", *changes)]
        return [*words, "--steps=1", "--cpu", f"--data={data / 'mnist'}"]
    command = words[1] if words[0] == "benchmark" else None
    if command in ("evaluate", "score", "prepare"):
        words.append("--partial")
    if command == "evaluate":
        words.append("--limit=1")
        if "middlebury" in words:
            words.append(f"--metrics={QUICK}")
        if "sam2" in words:
            small_sam2().save_pretrained("small")
            words.append("--weights=small")
    return words


@pytest.mark.parametrize(
    "page", [each for each in PAGES if commands_of(each)], ids=lambda page: page.stem
)
def test_a_pages_commands(page, readers_files, monkeypatch, capsys):
    monkeypatch.setattr("benchmark.cost.measure.BUDGET_SECONDS", 0)
    for line in commands_of(page):
        if any(re.search(pattern, line) for pattern in ELSEWHERE):
            continue
        given_files(line)
        words = shortened(line, readers_files)
        monkeypatch.setattr(sys, "argv", words)
        run = runpy.run_path if words[0].endswith(".py") else runpy.run_module
        try:
            run(str(ROOT / words[0]) if words[0].endswith(".py") else words[0], run_name="__main__")
        except SystemExit as ending:
            assert not ending.code, f"{line}: {capsys.readouterr().err}"


@pytest.mark.parametrize("pattern", ELSEWHERE)
def test_what_is_left_out_runs_elsewhere(pattern):
    assert any(re.search(pattern, line) for page in PAGES for line in commands_of(page))
    tests = "".join(path.read_text(encoding="utf-8") for path in ROOT.glob("tests/**/test_*.py"))
    assert ELSEWHERE[pattern] is None or f"def {ELSEWHERE[pattern]}(" in tests
