import csv
import json
import re
import shutil
import statistics
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from markdown_it import MarkdownIt
from PIL import Image
from scipy import stats

import benchmark
from benchmark.report.clip_figure import ClipFigure
from benchmark.report.clips import comparisons
from benchmark.report.curves import Plot
from benchmark.report.settings import ReportSettings
from benchmark.report.study import Study
from benchmark.results.selection import select_runs
from tests.studies import prediction_of, scored, truth_of
from tests.support import ROOT, write_model

FILES = {"table.md", "table.tex", "table.csv", "curves.pdf", "curves.png", "index.html"}


def records(out="paper"):
    with Path(out, "table.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def written(out="paper"):
    return {path.name for path in Path(out).glob("[!.]*")}


def psnr(noise, seed):
    """By the step, worked out from the pixels."""
    errors = (prediction_of(noise, seed).astype(float) - truth_of()) ** 2
    return (10 * np.log10(255**2 / errors.mean((2, 3, 4)))).mean(0)


def study_of(*runs):
    return Study.of(select_runs(list(map(str, runs)), []))


def test_seeds_make_one_row_with_their_mean_and_deviation(vidbench):
    for seed in range(3):
        scored(5, seed, name="ours")
    scored(20, name="worst"), scored(10, name="second")
    ended = vidbench("report", "runs", "--out", "paper")
    assert written() == FILES | {"clips.pdf", "clips.png"}
    rows = {row["name"]: row for row in records() if row["metric"] == "psnr"}
    means = [psnr(5, seed).mean() for seed in range(3)]
    mean, sd = statistics.mean(means), statistics.stdev(means)
    assert list(rows["ours"])[:6] == ["name", "protocol", "metric", "runs", "mean", "sd"]
    assert [float(rows["ours"][key]) for key in ("runs", "mean", "sd")] == pytest.approx(
        [3, mean, sd], rel=1e-3
    )
    assert (rows["worst"]["runs"], rows["worst"]["sd"]) == ("1", "")
    assert re.search(rf"ours +\| +3 \| +\*\*{mean:.2f}\*\* ± {sd:.2f} ", ended.out)
    # Higher is better for two scores, and lower for the third.
    assert re.search(r"\| second .*(<ins>.*){3}", ended.out)
    assert not re.search(r"\| worst .*[*<±]", ended.out)
    assert "standard deviation" in ended.out
    assert "standard convention" in ended.out
    assert b"/Type3" not in Path("paper/curves.pdf").read_bytes()
    assert b"/Subtype /Image" not in Path("paper/curves.pdf").read_bytes()

    block = study_of("runs").blocks[0]
    (line,) = Plot.of("psnr", {"ours": block.seeds("ours", "psnr")}).lines
    steps = [psnr(5, seed) for seed in range(3)]
    assert line.values == pytest.approx(np.mean(steps, 0), rel=1e-4)
    assert line.band == pytest.approx(np.std(steps, 0, ddof=1), rel=1e-2)


def test_without_seeds_the_bands_are_intervals_over_the_videos():
    (line,) = Plot.of("mse", {"one": study_of(scored(5)).blocks[0].results}).lines
    errors = ((prediction_of(5) / 255 - truth_of() / 255) ** 2).mean((2, 3, 4))
    high = stats.ttest_1samp(errors, 0).confidence_interval().high
    assert line.band == pytest.approx(high - errors.mean(0), rel=1e-3)


def test_a_repeated_run_is_no_further_seed():
    first = scored(5, name="ours")
    scored(5, name="ours")
    assert study_of("runs", first).blocks[0].runs("ours") == 1


def test_without_a_name_other_options_or_predictions_make_another_row():
    write_model("fade", "return context[:, -1:].repeat(1, steps, 1, 1, 1) * 0.5")
    for options in ({}, {"rate": 1}, {"rate": 2}, {"rate": 2}):
        benchmark.evaluate("fade", limit=2, metrics="mse", cost=False, options=options, out="own")
    assert study_of("own").labels == ["fade", "fade (rate=1)", "fade (rate=2)"]
    scored(5), scored(6)
    assert study_of("runs").labels == ["predicted [1]", "predicted [2]"]


def test_recorded_rows_stand_side_by_side_without_a_clone(vidbench):
    arguments = "simvp", "convlstm", "--metrics", "psnr,lpips", "--cost", "--out", "paper"
    ended = vidbench("report", *arguments)
    others = {f"curves-{x}.{kind}" for x in ("kth-mini", "davis-pred") for kind in ("pdf", "png")}
    assert written() == FILES | others
    rows = {(row["name"], row["protocol"], row["metric"]): row["mean"] for row in records()}
    for protocol in ("mmnist-mini", "kth-mini"):
        stored = json.loads((ROOT / "results" / protocol / "simvp.json").read_bytes())
        assert f"{protocol}: PSNR" in ended.out
        assert float(rows["simvp", protocol, "psnr"]) == pytest.approx(
            stored["metrics"]["psnr"]["mean"]
        )
        assert int(rows["simvp", protocol, "parameters"]) == stored["cost"]["parameters"]
    assert all(each in ended.out for each in ("95% interval", "VGG-16", "Parameters"))
    assert "SSIM" not in ended.out


def test_a_folders_own_results_come_first_and_their_marks_show(vidbench):
    stored = json.loads((ROOT / "results/kth-mini/simvp.json").read_bytes())
    stored["provenance"]["data_status"] = "different"
    Path("results/kth-mini").mkdir(parents=True)
    Path("results/kth-mini/simvp.json").write_text(json.dumps(stored))
    vidbench("report", "simvp", "--protocol", "kth-mini", "--out", "paper")
    for name in ("table.md", "table.tex", "index.html"):
        assert re.search("kth-mini .not the protocol", Path("paper", name).read_text("utf-8"))
    assert {row["data_status"] for row in records()} == {"different"}


def test_a_run_folder_of_the_first_release_gives_a_table_and_curves(vidbench):
    Path("old").mkdir()
    shutil.copy(ROOT / "tests/formats/1/result.json", "old")
    assert "No frames were kept" in vidbench("report", "old", "--out", "paper").err
    assert written() == FILES


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"convention": "openstl"}, "convention: standard and openstl"),
        ({"shape": (5, 4, 3, 16, 24)}, "same clips: 6 and 5"),
        ({"shape": (6, 4, 3, 16, 20)}, "same pixels"),
    ],
)
def test_unlike_runs_never_share_a_column(vidbench, settings, message):
    runs = scored(5), scored(6, **settings)
    assert vidbench("report", *runs, "--out", "paper").refused(message, *map(str, runs))
    assert not Path("paper").exists()


def test_validation_is_labelled_and_kept_apart(vidbench):
    test, other = scored(5), scored(6)
    stored = json.loads((other / "result.json").read_bytes())
    (other / "result.json").write_text(json.dumps(stored | {"split": "validation"}))
    assert vidbench("report", test, other, "--out", "paper").refused("test and validation")
    assert "6 validation clips" in vidbench("report", other, "--out", "paper").out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--clips", "99"], "99 is not among"),
        (["--zoom", "20,0,8,8"], "24x16"),
        (["--zoom", "1,2"], "left, top"),
        (["--metrics", "lpips"], "they have psnr"),
        (["simvpp"], "did you mean simvp"),
        (["simvp"], "no result of simvp"),
        (["runs/absent"], "not a run folder"),
    ],
)
def test_bad_requests_write_nothing(vidbench, arguments, message):
    assert vidbench("report", scored(5), *arguments, "--out", "paper").refused(message)
    assert not Path("paper").exists()


def test_a_report_replaces_its_own_files_and_no_others(vidbench):
    vidbench("report", scored(5), "--out", "paper")
    Path("paper/main.tex").write_text("mine")
    assert vidbench("report", "blend", "--protocol", "ucf101", "--out", "paper").status == 0
    assert written() == FILES | {"main.tex"}
    Path("paper/table.tex").write_text("edited")
    assert vidbench("report", "runs", "--out", "paper").refused("table.tex", "would be lost")
    assert Path("paper/table.tex").read_text() == "edited"
    assert records()[0]["name"] == "blend"


def test_names_stay_text(vidbench):
    names = "=1+1", "_a|b <b>*c* $\\x$"
    for noise, name in enumerate(names, 5):
        scored(noise, name=name)
    assert vidbench("report", "runs", "--out", "paper").status == 0
    assert {row["name"] for row in records()} == {"'=1+1", names[1]}
    page = MarkdownIt().enable("table").render(Path("paper/table.md").read_text("utf-8"))
    assert ">_a|b &lt;b&gt;*c* $\\x$</td>" in page


def test_the_figure_shows_the_chosen_pixels_and_their_errors_on_one_scale():
    scored(3, name="good", examples="2,"), scored(12, name="poor", examples="2,")
    given = {"cost": False, "title": "", "width": 3.25, "frames": 1}
    settings = ReportSettings(zoom="4,2,8,6", errors=True, **given)
    axes, bar = ClipFigure(comparisons(study_of("runs").blocks[0]), "", settings).draw().axes
    images = [np.asarray(each.get_array()).transpose(2, 0, 1) for each in axes.images]
    truth, good, poor = truth_of()[2, -1], prediction_of(3)[2, -1], prediction_of(12)[2, -1]
    region = np.s_[:, 2:8, 4:12]
    for place, frame in ((0, truth), (2, good), (5, poor)):
        assert np.array_equal(images[place], frame)
        assert np.array_equal(images[place + 1], frame[region])
    errors = np.abs(np.array([good[region], poor[region]], int) - truth[region]).mean(1).ravel()
    greys = np.tensordot([0.299, 0.587, 0.114], np.stack([images[4], images[7]], 1), 1).ravel()
    assert (np.diff(greys[np.argsort(errors)]) > -1).all()
    assert greys.max() > 100 > greys.min()
    assert "Absolute error" in bar.get_xlabel()


def test_a_page_of_large_frames_keeps_to_its_budget(vidbench, monkeypatch):
    monkeypatch.setattr("benchmark.report.page.IMAGE_BYTES", 60_000)
    run = scored(9, shape=(2, 2, 3, 200, 300), metrics="mse")
    vidbench("report", run, "--out", "paper")
    page = Path("paper/index.html").read_text("utf-8")
    assert len(page) < 120_000 < (run / "examples.zip").stat().st_size
    assert "compressed" in page
    assert Image.open("paper/clips.png").width == 975


def test_masks_are_reported_without_torch():
    for model in ("copy_mask", "cde_masks"):
        benchmark.evaluate(model, limit=2, cost=False, out="runs")
    script = (
        "import sys; from benchmark.cli import app; "
        "app('report runs --errors --zoom 0,0,32,32 --out paper'.split(), standalone_mode=False); "
        "sys.exit('torch' in sys.modules)"
    )
    subprocess.run(
        [sys.executable, "-c", f"import sys; sys.path[:0] = [{str(ROOT)!r}]; {script}"], check=True
    )
    assert "clips.pdf" in written()
