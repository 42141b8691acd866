import hashlib
import json
from pathlib import Path

import pytest

import benchmark
from benchmark.hub import HubReference
from benchmark.metrics import perceptual
from benchmark.metrics.backbones import VGG
from tests.stand_in_hub import TOKEN
from tests.support import write_model, write_protocol

BRIGHTNESS = """
    file = setup.weights / "level.txt" if setup.weights.is_dir() else setup.weights
    return torch.full_like(context, float(file.read_text()))
"""


@pytest.fixture
def evaluate(vidbench):
    flags = "--model", "flat", "--protocol", write_protocol(), "--json"

    def run(reference, *more):
        if reference:
            write_model("flat", BRIGHTNESS, f'weights = {{ default = "{reference}" }}\n')
        return vidbench("evaluate", *flags, *more or ("--metrics", "psnr"))

    return run


def test_a_real_public_repository(empty_cache):
    path = HubReference.parse(f"hf://{VGG.repository}@{VGG.revision}/config.json").fetch()
    assert json.loads(path.read_text())["architecture"] == "vgg16"


@pytest.mark.parametrize("path", ["/weights/level.txt", "/weights"])
def test_pinned_weights_are_those_of_the_commit_and_work_offline(hub, evaluate, path):
    commit = hub.commit("lab/flat", {"weights/level.txt": b"0.25", "other.bin": b"unused"})
    hub.commit("lab/flat", {"weights/level.txt": b"0.75"})
    (online,) = evaluate(f"hf://lab/flat@{commit}{path}").results()
    hub.online = False
    (offline,) = evaluate(None).results()
    local = benchmark.evaluate(
        lambda context, steps: 0 * context + 0.25, "own.toml", metrics="psnr"
    )
    assert (
        online["metrics"]["psnr"]["mean"]
        == offline["metrics"]["psnr"]["mean"]
        == local.metrics["psnr"].mean
    )
    assert not list(Path("hub").rglob("other.bin"))


def test_a_private_repository_needs_the_token_which_is_never_stored(hub, evaluate, monkeypatch):
    reference = f"hf://lab/flat@{hub.commit('lab/flat', {'level.txt': b'0.5'})}/level.txt"
    hub.private.add("lab/flat")
    assert evaluate(reference).refused("HF_TOKEN")
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    (result,) = evaluate(reference).results()
    assert result["provenance"]["weights_sha256"] == hashlib.sha256(b"0.5").hexdigest()
    assert not any(
        TOKEN.encode() in path.read_bytes() for path in Path().rglob("*") if path.is_file()
    )


def test_refusals(hub, evaluate):
    commit = hub.commit("lab/flat", {"level.txt": b"0.25"})
    reference = f"hf://lab/flat@{commit}/level.txt"
    assert evaluate("hf://lab/flat/level.txt", "--record").refused("pinned")
    assert evaluate("hf://lab/flat@main/level.txt", "--record").refused("pinned")
    assert evaluate("hf://flat").refused("hf://owner/repo@commit/path")
    assert evaluate(f"hf://lab/flat@{'0' * 40}/level.txt").refused("no such commit")
    assert evaluate(f"hf://lab/flat@{commit}/absent.txt").refused("no such file")
    hub.online = False
    assert evaluate(reference).refused("not cached", "out of reach")
    hub.online = hub.corrupting = True
    assert evaluate(reference).refused("damaged")
    hub.corrupting = False
    assert evaluate(f"{reference}#sha256={'0' * 64}").refused("another SHA-256")
    assert evaluate(reference).status == 0


def test_without_a_network_lpips_names_the_way_round(hub, vidbench, monkeypatch):
    monkeypatch.setattr(perceptual, "network", perceptual.Lpips)
    hub.online = False
    assert vidbench("evaluate", "--model", "copy_last").refused("--metrics psnr,ssim,mse")


def test_publish_uploads_and_pins_and_the_result_stays_ranked(
    vidbench, evaluate, request, monkeypatch
):
    manifest = (
        'description = "A <b>|"\n\n# Chosen by eye.\n[models.flat.weights]\ndefault = "level.txt"\n'
    )
    folder = write_model("flat", BRIGHTNESS, manifest)
    (folder / "level.txt").write_text("0.25")
    (before,) = evaluate(None, "--record").results()

    hub = request.getfixturevalue("hub")
    assert vidbench("publish", "flat", "--repo", "lab/flat").refused("HF_TOKEN")
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    assert vidbench("publish", "flat", "--repo", "lab/flat").status == 0
    commit, files = list(hub.commits["lab/flat"].items())[-1]
    assert hub.private == {"lab/flat"}
    assert files.keys() == {"README.md", "flat/default/level.txt"}
    assert r"A \<b\>\|" in files["README.md"].decode()
    pinned = f"hf://lab/flat@{commit}/flat/default/level.txt#sha256={before['provenance']['weights_sha256']}"
    assert (folder / "model.toml").read_text().endswith(manifest.replace("level.txt", pinned))

    (folder / "level.txt").unlink()
    (after,) = evaluate(None).results()
    assert after["metrics"]["psnr"] == before["metrics"]["psnr"]
    assert vidbench("leaderboard").status == 0
    assert "stale" not in Path("results/LEADERBOARD.md").read_text()
