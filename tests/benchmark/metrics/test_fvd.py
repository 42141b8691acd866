import json
import subprocess
import sys
from http.server import SimpleHTTPRequestHandler
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest
import torch

from benchmark import Refusal, metrics
from benchmark.metrics import fvd_features, i3d_weights, set_distances
from benchmark.metrics.fvd_conventions import FVD_CONVENTIONS, feature_key
from benchmark.metrics.fvd_features import features
from benchmark.metrics.set_distances import distance, kernel_distance, kernel_terms
from benchmark.results.statistics import interval
from tests.plain_i3d import PlainI3d
from tests.support import REFERENCE, ROOT, blocks, noisy_pair, serving

EXPECTED = json.loads((REFERENCE / "fvd/expected.json").read_text())
CLIPS, FEATURES = (dict(np.load(REFERENCE / f"fvd/{name}.npz")) for name in ("clips", "features"))
# Each convention's name among the reference distances, and among the features.
THEIRS = {
    "standard": ("google", "google"),
    "videogpt": ("videogpt", "videogpt"),
    "mcvd": ("mcvd", "common_styleganv"),
    "stylegan-v": ("styleganv", "styleganv"),
    "ivideogpt": ("ivideogpt", "styleganv"),
    "cd-fvd": ("cdfvd", "cdfvd"),
}


def clips(name):
    return torch.from_numpy(CLIPS[name]).movedim(-1, 2)


def error(found, expected):
    found = found.cpu().numpy()
    return (np.linalg.norm(found - expected, axis=-1) / np.linalg.norm(expected, axis=-1)).max()


@pytest.mark.parametrize("name", ["square", "wide", "grey"])
@pytest.mark.parametrize("convention", FVD_CONVENTIONS)
def test_features_and_distances_match_the_code_base(convention, name, i3d):
    theirs, stored = THEIRS[convention]
    predicted, true = (FEATURES[f"{name}_{stored}_{side}"] for side in ("predicted", "true"))
    assert error(features(clips(f"{name}_true")[:1], convention), true[:1]) < 1e-4
    value, expected = distance(predicted, true, convention), EXPECTED["clips"][name][theirs]
    assert value == pytest.approx(expected["float64"], rel=1e-5)
    assert value == pytest.approx(expected["peer"], rel=3e-3 if theirs == "videogpt" else 1e-4)


def test_the_public_function_gives_googles_value(i3d):
    with torch.autocast("cpu"):
        value = metrics.fvd(clips("wide_predicted") / 255, clips("wide_true").numpy())
    assert value == pytest.approx(EXPECTED["clips"]["wide"]["google"]["peer"], rel=1e-4)


@pytest.mark.parametrize("frames", [10, 17])
def test_black_against_white(frames, i3d):
    both = torch.tensor([0.0, 1.0]).view(2, 1, 1, 1, 1).expand(2, frames, 1, 8, 8)
    expected = EXPECTED["published"]["black_against_white"]["frames"][str(frames)]
    black, white = features(both).numpy()
    assert np.square(black - white).sum() == pytest.approx(expected["ours_eps_1e_3"], rel=1e-4)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_a_batch_without_the_quick_paths_equals_the_plain_network(device, i3d, monkeypatch):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("no CUDA device")
    monkeypatch.setattr("benchmark.cpu.convolution.is_cpu_inference", lambda x: False)
    monkeypatch.setattr(fvd_features, "runs", lambda *_: [slice(None)])
    plain, x = PlainI3d(), torch.from_numpy(noisy_pair((2, 9, 3, 300, 40))[0])
    plain.load_state_dict(torch.load(i3d))
    assert error(features(x.to(device), "stylegan-v"), plain(x).numpy()) < 1e-4


@pytest.fixture
def corners(monkeypatch):
    """In place of I3D, the features are the top left value of each frame, on [0, 255]."""
    monkeypatch.setattr(
        fvd_features, "network", lambda *_: lambda x: 127.5 * (x[:, 0, :, 0, 0] + 1)
    )


def test_each_convention_treats_floats_as_its_code_base(corners):
    x = torch.tensor([100.75, 300.0] * 5).view(1, 10, 1, 1, 1) / 255
    levels = {"standard": 101, "stylegan-v": 101, "videogpt": 100, "cd-fvd": 100}
    for name in FVD_CONVENTIONS:
        assert features(x, name)[0, :2].tolist() == pytest.approx(
            [levels.get(name, 100.75), 255], abs=1e-3
        )


def test_conventions_share_a_key_only_where_their_features_agree():
    def keys(*arguments):
        return [feature_key(name, *arguments) for name in FVD_CONVENTIONS]

    assert keys(72, 96, False) == list(FVD_CONVENTIONS)
    assert keys(72, 96, True)[3:] == ["stylegan-v", "stylegan-v", "cd-fvd"]
    assert keys(64, 64, True) == ["standard", "videogpt", "mcvd", "mcvd", "mcvd", "videogpt"]
    assert keys(100, 100, True) == keys(72, 96, True)  # Resized by its short side, it gains a row.


def test_the_public_functions_pool_samples(corners):
    x = torch.from_numpy(np.random.default_rng(0).integers(0, 256, (7, 4, 9, 1, 1, 1), np.uint8))
    (samples, truth), values = (x[:, 1:], x[:, 0]), x.flatten(2).numpy().astype(float)
    for function, expected in {metrics.fvd: distance, metrics.kvd: kernel_distance}.items():
        value = expected(values[:, 1:], values[:, 0])
        assert function(samples, truth) == pytest.approx(value, rel=1e-4)


def test_the_example_in_the_docs(corners):
    names = {}
    exec(blocks("fvd.md", "python")[0], names)
    assert metrics.fvd(names["predictions"], names["targets"]) > 0


@pytest.mark.parametrize("metric", ["fvd", "kvd"])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x: (x[:, :8], x[:, :8]), "9 frames or more, not 8"),
        (lambda x: (x[:1], x), "clips or more, not 1"),
        (lambda x: (x[:, 1:], x), "same T, H and W"),
        (lambda x: (x[0], x[0]), "same T, H and W"),
        (lambda x: (x.movedim(2, -1), x.movedim(2, -1)), "1 or 3 channels"),
        (lambda x: (x[:2, None], x), "the targets' N"),
        (lambda x: (x * 255, x), "the predictions: values span"),
        (lambda x: (x, x * torch.nan), "the targets: NaN"),
        (lambda x: (x, x, "videogtp"), "did you mean videogpt"),
    ],
)
def test_bad_input_is_refused(metric, change, message, corners):
    with pytest.raises(Refusal, match=message):
        getattr(metrics, metric)(*change(torch.full((3, 10, 3, 8, 8), 0.5)))


@pytest.mark.parametrize(("seed", "count"), [(4, 300), (5, 1000)])
def test_the_distance_alone(seed, count, monkeypatch):
    monkeypatch.setattr(set_distances, "BLOCK_ROWS", 70)
    a, b = np.random.RandomState(seed).randn(2, count, 400) * (4 / np.sqrt(np.arange(1, 401)))
    a, b = a.astype(np.float32), (b + 0.5 * np.roll(b, 1, 1) + 0.1).astype(np.float32)
    for convention in ("standard", "cd-fvd"):
        expected = EXPECTED["distance_only"][f"n{count}"][THEIRS[convention][0]]["float64"]
        assert distance(b, a, convention) == pytest.approx(expected, rel=1e-7)
    assert 0 <= distance(a, a) < 1e-9


def kernel(x, y):
    return np.mean((np.atleast_2d(x) @ np.atleast_2d(y).T / x.shape[-1] + 1) ** 3)


def kvd_by_pairs(y, x):
    pairs = permutations(range(len(x)), 2)
    return np.mean(
        [kernel(x[i], x[j]) + kernel(y[i], y[j]) - 2 * kernel(x[i], y[j]) for i, j in pairs]
    )


@pytest.mark.parametrize("shape", [(7, 5), (7, 2, 5), (4, 9, 5)])
def test_kvd_and_its_jackknife_equal_their_definitions(shape, monkeypatch):
    monkeypatch.setattr(set_distances, "BLOCK_ROWS", 6)
    random, n = np.random.default_rng(0), shape[0]
    y, x = random.normal(0.5, size=shape), random.normal(size=(n, 5))
    assert kernel_distance(y, x) == pytest.approx(kvd_by_pairs(y, x))
    without = np.array([kvd_by_pairs(np.delete(y, i, 0), np.delete(x, i, 0)) for i in range(n)])
    assert kernel_terms(y, x) == pytest.approx(n * kvd_by_pairs(y, x) - (n - 1) * without)


def test_kvd_of_sets_of_different_sizes():
    y, x = np.split(np.random.default_rng(0).normal(size=(11, 5)), [4])
    within = sum(np.mean([kernel(*pair) for pair in permutations(each, 2)]) for each in (x, y))
    assert kernel_distance(y, x) == pytest.approx(within - 2 * kernel(x, y))


def test_the_interval_covers_the_true_value_when_clips_share_videos():
    random, videos = np.random.default_rng(0), np.arange(120) // 4

    def draw(owners):
        x = 0.7 * (
            random.normal(size=(len(owners), 8)) + random.normal(size=(len(owners), 8))[owners]
        )
        return x + 0.8 + 0.3 * random.normal(size=x.shape), x

    true = kernel_distance(*draw(np.arange(4000)))
    intervals = [interval(kernel_terms(*draw(videos)), videos) for _ in range(200)]
    assert 0.88 < np.mean([low < true < high for low, high in intervals]) < 0.995


def test_the_distances_import_no_torch():
    code = "import sys, benchmark.metrics.set_distances; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == 0


def test_a_file_is_accepted_by_its_features_once(i3d, empty_cache, monkeypatch):
    state = torch.load(i3d)
    torch.save(state | {"Mixed_3b.b0.bn.num_batches_tracked": torch.tensor(0)}, "resaved.pt")
    state["Mixed_4c.b2b.conv3d.weight"] *= 1.05
    torch.save(state, "tuned.pt")
    monkeypatch.setenv("VIDBENCH_I3D", "tuned.pt")
    for _ in range(2):
        with pytest.raises(Refusal, match="does not give the features"):
            i3d_weights.load_weights()
    monkeypatch.setenv("VIDBENCH_I3D", "resaved.pt")
    i3d_weights.load_weights()
    monkeypatch.delattr(i3d_weights, "fingerprint")
    assert len(i3d_weights.load_weights()) == 288


class LeavesAFile:
    def __reduce__(self):
        return Path.touch, (Path("ran"),)


@pytest.mark.parametrize("content", [LeavesAFile(), {"weight": torch.zeros(1)}, None])
def test_other_files_are_refused_and_not_run(content, monkeypatch):
    if content:
        torch.save(content, "i3d.pt")
    monkeypatch.setenv("VIDBENCH_I3D", "i3d.pt")
    with pytest.raises(Refusal, match="plain state dict" if content else "not a file"):
        i3d_weights.load_weights()
    assert not Path("ran").exists()


def test_the_weights_are_downloaded_once(i3d, empty_cache, monkeypatch):
    monkeypatch.delenv("VIDBENCH_I3D")
    monkeypatch.setattr("benchmark.files.download.TRIES", 1)
    with serving(SimpleHTTPRequestHandler) as url:
        monkeypatch.setattr(i3d_weights, "ADDRESS", f"{url}/i3d.pt")
        with pytest.raises(Refusal, match="set VIDBENCH_I3D"):
            i3d_weights.load_weights()
        Path("i3d.pt").write_bytes(i3d.read_bytes())
        i3d_weights.load_weights()
    assert len(i3d_weights.load_weights()) == 287
