"""Scores that take more than a frame, in a run: FVD and KVD, CRPS and tOF."""

import csv
import json
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch

import benchmark
from benchmark import Refusal, metrics
from benchmark.metrics import fvd_features
from benchmark.protocols import PROTOCOLS
from benchmark.results.schema import read_result
from benchmark.results.statistics import interval
from tests.benchmark.running.test_long_runs import MODEL, stopped_run, torchrun
from tests.stand_in_i3d import StandInI3d
from tests.support import ROOT, clips_of, noisy_pair, record_with, write_folders, write_model

FLAGS = "--limit", 7, "--batch-size", 2, "--no-cost", "--device", "cpu"
RUN = {"limit": 7, "batch_size": 2, "cost": False, "device": "cpu"}
NOISY = "return (context[:, -1:] + 0.1 * torch.randn_like(context)).clamp(0, 1)"


@pytest.fixture
def network(monkeypatch):
    network = StandInI3d()
    monkeypatch.setattr(fvd_features, "_network", lambda *_: network)
    return network


def true_clips(protocol="mmnist-mini", count=7):
    return torch.from_numpy(np.stack(list(clips_of(protocol).values())[:count]))


def frechet(first, second):
    a, b = np.cov(first.T), np.cov(second.T)
    root = np.sqrt(np.linalg.eigvals(a @ b).real.clip(0)).sum()
    return np.square(first.mean(0) - second.mean(0)).sum() + np.trace(a + b) - 2 * root


def test_clips_hold_their_context_and_samples_are_pooled(network):
    write_model("noisy", NOISY)
    settings = {"metrics": "fvd,kvd", "samples": 3}
    result = benchmark.evaluate("noisy", save_predictions="p.npy", **settings, **RUN)
    truth, samples = true_clips(), torch.from_numpy(np.load("p.npy"))
    whole = torch.cat([truth[:, None, :10].expand_as(samples) / 255, samples], 2)
    ours, true = (fvd_features.features(x).double().numpy() for x in (whole.flatten(0, 1), truth))
    fvd, kvd = result.set_metrics.values()
    assert fvd.value == pytest.approx(frechet(ours, true), rel=1e-4)
    assert kvd.value == pytest.approx(metrics.kvd(whole, truth), rel=1e-5)
    assert (fvd.clips, fvd.frames, fvd.predicted_clips, fvd.ci95) == (7, 20, 21, None)
    assert result.metrics == {}
    again = benchmark.score("p.npy", "mmnist-mini", partial=True, **settings)
    assert again.set_metrics["fvd"].value == pytest.approx(fvd.value, rel=1e-6)


def test_each_convention_is_its_function(network, vidbench):
    guess, truth = noisy_pair((4, 10, 3, 16, 24))
    guess = (guess + np.float32(0.6)) / 256
    np.save("guess.npy", guess)
    np.save("truth.npy", truth)
    flags = "score", "--predictions", "guess.npy", "--targets", "truth.npy", "--json"
    results = vidbench(*flags, "--convention", "all", "--metrics", "fvd").results()
    found = {each["convention"]: each["set_metrics"]["fvd"]["value"] for each in results}
    assert set(found) == {"standard", "mcvd", "videogpt", "stylegan-v", "ivideogpt", "cd-fvd"}
    for name, value in found.items():
        assert value == pytest.approx(metrics.fvd(guess, truth, name), rel=1e-6)
    assert len(set(found.values())) == 6
    (alone,) = vidbench(*flags, "--convention", "videogpt").results()
    assert alone["set_metrics"]["fvd"]["value"] == found["videogpt"]


def test_interpolated_clips_are_in_the_order_of_time(network):
    times = [
        item[1:3] for item in map(benchmark.dataset("mmnist-interp", "test").__getitem__, range(7))
    ]
    order = torch.stack([torch.cat(each).argsort() for each in times])
    truth = true_clips("mmnist-interp")
    guess = torch.cat([truth[:, :4], truth[:, 4:] // 2], 1)
    result = benchmark.score(guess[:, 4:], "mmnist-interp", partial=True, metrics="fvd,tof")
    guess, truth = (x[torch.arange(7)[:, None], order] for x in (guess, truth))
    assert result.set_metrics["fvd"].value == pytest.approx(metrics.fvd(guess, truth), rel=1e-6)
    errors = flow_errors(guess.numpy(), truth.numpy())
    assert result.metrics["tof"].mean == pytest.approx(errors[order[:, 1:] >= 4].mean(), rel=1e-5)


def test_kvds_interval_is_by_video(network):
    write_folders("videos", noisy_pair((3, 18, 3, 16, 16))[1], "video{}")
    Path("own.toml").write_text('data = "videos"\ncontext = 2\nsteps = 7\nsize = 16')
    result = benchmark.evaluate("copy_last", "own.toml", metrics="kvd", cost=False)
    terms, kvd = np.array(result.per_clip.scores["kvd"]), result.set_metrics["kvd"]
    assert kvd.value == pytest.approx(terms.mean())
    assert kvd.ci95 == pytest.approx(interval(terms, [0, 0, 1, 1, 2, 2]))
    assert kvd.ci95 != pytest.approx(interval(terms, range(6)))


def test_the_truth_goes_through_the_network_once(network, vidbench):
    write_model("noisy", NOISY)
    models = "--model", "noisy", "--model", "copy_last"
    assert vidbench("evaluate", *models, "--samples", 3, "--metrics", "fvd,kvd", *FLAGS).status == 0
    assert len(network.seen) == 7 + 2 * 3 * 7
    benchmark.evaluate("noisy", metrics="fvd", **RUN)
    assert len(network.seen) == 7 + 2 * 3 * 7 + 7


def test_too_little_is_refused_before_the_model_runs(network):
    def never(context, steps):
        raise AssertionError

    with pytest.raises(Refusal, match="KVD needs 3 clips or more, not 2"):
        benchmark.evaluate(never, metrics="fvd,kvd", limit=2, samples=5)
    write_folders("videos", noisy_pair((3, 9, 3, 16, 16))[1])
    Path("own.toml").write_text('data = "videos"\ncontext = 2\nsteps = 6\nsize = 16')
    with pytest.raises(Refusal, match="FVD needs clips of 9 frames or more, not 8"):
        benchmark.evaluate(never, "own.toml", metrics="fvd")
    for folder in ("guess", "truth"):
        write_folders(folder, [noisy_pair((n, 3, 16, 16))[folder == "truth"] for n in (9, 9, 10)])
    with pytest.raises(Refusal, match="one length, and these have 9 to 10"):
        benchmark.score("guess", targets="truth", metrics="fvd")
    with pytest.raises(Refusal, match="not a score of one frame"):
        metrics.FrameScores("fvd")
    assert not network.seen


def test_resumed_and_shared_runs_give_the_scores_of_a_plain_one(network, vidbench, monkeypatch):
    write_model("noisy", MODEL)
    flags = "evaluate", "--model", "noisy", "--metrics", "fvd,kvd,crps", "--samples", 2, *FLAGS
    (plain,) = vidbench(*flags, "--out", "plain", "--json").results()
    folder = stopped_run(vidbench, monkeypatch, *flags)
    (resumed,) = vidbench(*flags, "--resume", folder, "--json").results()
    local = "--standalone", "--local-addr", "127.0.0.1", "--nproc-per-node", 2
    run = torchrun(*local, "-m", "tests.stand_in_i3d", *flags, "--json", PYTHONPATH=str(ROOT))
    output, errors = run.communicate()
    assert run.returncode == 0, errors
    assert "1 2" in Path("calls").read_text().splitlines()
    for other in (resumed, json.loads(output)):
        for key, score in plain["set_metrics"].items():
            assert other["set_metrics"][key]["value"] == pytest.approx(score["value"], rel=1e-5)
        assert other["set_metrics"]["kvd"]["ci95"] == pytest.approx(score["ci95"], rel=1e-5)
        assert other["metrics"]["crps"]["mean"] == pytest.approx(plain["metrics"]["crps"]["mean"])


def test_other_counts_never_share_a_ranking(network, vidbench):
    write_model("noisy", NOISY)
    flags = "--metrics", "crps,fvd,kvd", *FLAGS
    shown = vidbench("evaluate", "--model", "noisy", "--samples", 3, "--out", "a", *flags).out
    assert "FVD ↓ (7 clips x 3 samples, 20 frames)" in shown
    assert "best of" not in shown
    vidbench("evaluate", "--model", "copy_last", "--out", "b", *flags)
    vidbench("evaluate", "--model", "noisy", "--out", "c", *flags)

    compared = vidbench("compare", "a", "b").out
    assert "CRPS ↓" in compared
    assert "FVD ↓" not in compared
    assert "FVD is not compared" in compared
    assert "KVD ↓ (7 clips, 20 frames)" in vidbench("compare", "b", "c").out

    table = vidbench("report", "a", "b", "c", "--out", "report").out
    assert (table.count("CRPS ↓"), table.count("FVD ↓")) == (1, 2)
    with Path("report/table.csv").open() as file:
        counts = [row["counts"] for row in csv.DictReader(file) if row["metric"] == "fvd"]
    assert counts == ["7 clips x 3 samples, 20 frames", *["7 clips, 20 frames"] * 2]


def test_runs_of_fvd_alone_can_be_compared_and_reported(network, vidbench):
    write_model("noisy", NOISY)
    shown = vidbench(
        "evaluate", "--model", "noisy", "--model", "copy_last", "--metrics", "fvd", *FLAGS
    )
    assert "masks" not in shown.out
    first, second = (read_result(path) for path in sorted(Path("runs").glob("*/result.json")))
    gap = abs(first.set_metrics["fvd"].value - second.set_metrics["fvd"].value)
    assert f"{gap:,.1f}" in vidbench("compare", "runs").out
    assert "FVD ↓ (7 clips, 20 frames)" in vidbench("report", "runs", "--out", "report").out


def test_a_recorded_score_is_shown_and_verified(network, vidbench, monkeypatch, empty_cache):
    monkeypatch.setitem(PROTOCOLS, "mmnist-mini", replace(PROTOCOLS["mmnist-mini"], clips=3))
    record_with(monkeypatch, "mse_sum")
    write_model("ours")
    recorded = vidbench("evaluate", "--model", "ours", "--metrics", "mse_sum,fvd,kvd", "--record")
    assert recorded.status == 0, recorded.err
    assert vidbench("leaderboard").status == 0
    assert "FVD ↓ (3 clips, 20 frames)" in Path("results/LEADERBOARD.md").read_text()
    assert "fvd_clips,fvd_frames" in Path("results/leaderboard.csv").read_text()
    assert "fvd and kvd too" in vidbench("verify", "ours").out
    assert "only all the clips can check" in vidbench("verify", "ours", "--limit", 1).out

    path = Path("results/mmnist-mini/ours.json")
    honest = path.read_text()
    for key, field in ("fvd", "value"), ("fvd", "frames"), ("fvd", "clips"), ("kvd", "value"):
        edited = json.loads(honest)
        edited["set_metrics"][key][field] *= 0.99 if field == "value" else 2
        path.write_text(json.dumps(edited))
        ended = vidbench("verify", "ours")
        assert ended.status != 0
        assert key in ended.out + ended.err


def test_with_the_real_weights(i3d):
    guess, truth = noisy_pair((2, 9, 1, 32, 32))
    result = benchmark.score(guess, targets=truth, metrics="fvd")
    assert result.set_metrics["fvd"].value == pytest.approx(metrics.fvd(guess, truth), rel=1e-5)
    assert result.set_metrics["fvd"].value > 1


def test_crps_is_the_fair_one_however_samples_are_grouped(monkeypatch):
    monkeypatch.setattr("benchmark.tasks.frames.tally.WAITING_VALUES", 2 * 3 * 2 * 64)
    random = np.random.default_rng(0)
    truth, samples = random.integers(0, 256, (3, 2, 1, 8, 8)), random.random((3, 5, 2, 1, 8, 8))
    x, y = np.rint(samples * 255) / 255, truth[:, None] / 255
    spread = np.abs(x[:, None] - x[:, :, None]).sum((1, 2)) / (2 * 5 * 4)
    expected = (np.abs(x - y).mean(1) - spread).mean((1, 2, 3, 4))
    result = benchmark.score(samples, targets=truth, samples=5, metrics="crps,mae")
    assert result.per_clip.scores["crps"] == pytest.approx(expected, rel=1e-5)
    assert list(result.best_of_samples) == ["mae"]
    one = benchmark.score(samples[:, 0], targets=truth, metrics="crps,mae").metrics
    assert one["crps"].mean == pytest.approx(one["mae"].mean, rel=1e-6)


def flow_errors(guesses, truths):
    def flows(clip):
        pairs = zip(clip[:-1, 0], clip[1:, 0], strict=True)
        return np.array(
            [cv2.calcOpticalFlowFarneback(*x, None, 0.5, 3, 15, 3, 5, 1.2, 0) for x in pairs]
        )

    clips = zip(guesses, truths, strict=True)
    return np.array([np.linalg.norm(flows(x) - flows(y), axis=-1).mean((1, 2)) for x, y in clips])


def test_tof_starts_from_the_last_given_frame():
    truth = true_clips(count=2).numpy()[:, 9:]
    expected = flow_errors(truth[:, :1].repeat(11, 1), truth)
    result = benchmark.evaluate("copy_last", metrics="tof", limit=2, cost=False)
    assert result.metrics["tof"].per_step == pytest.approx(expected.mean(0), rel=1e-5)


@pytest.mark.parametrize("part", [1, 2, 100])
def test_tof_of_clips_of_any_length_that_come_in_parts(vidbench, monkeypatch, part):
    monkeypatch.setattr("benchmark.files.sequences.PART_PIXELS", part * 64 * 64)
    clips = true_clips(count=2).numpy()
    truths, guesses = [clips[0, :5], clips[1, :3]], [clips[0, 4::-1], clips[1, 0:6:2]]
    expected = np.concatenate(
        [flow_errors([x], [y])[0] for x, y in zip(guesses, truths, strict=True)]
    )
    folders = {
        "predictions": write_folders("guess", guesses),
        "targets": write_folders("truth", truths),
    }
    result = benchmark.score(**folders, metrics="tof,mse", task="prediction", out="runs")
    assert result.metrics["tof"].mean == pytest.approx(expected.mean(), rel=1e-5)
    assert vidbench("report", "runs", "--out", "report").status == 0
