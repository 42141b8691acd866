import hashlib
import json
from pathlib import Path

import pytest

import benchmark
from tests.support import QUICK, write_model, write_protocol

RESULT = Path("results/own/mine.json")
VERIFY = "verify", "mine", "--protocol", "own.toml"


def record(name, body, **settings):
    """Without LPIPS, which `verify` treats as any other score."""
    (write_model(name, body, 'weights.default = "w.txt"\n') / "w.txt").write_text("0.9")
    result = benchmark.evaluate(name, "own.toml", metrics=QUICK, **settings)
    RESULT.parent.mkdir(parents=True, exist_ok=True)
    RESULT.with_stem(name).write_text(result.to_file_text())


@pytest.fixture(autouse=True)
def recorded(monkeypatch, three_clips):
    monkeypatch.setattr("benchmark.cost.measure.MOST_CALLS", 3)
    write_protocol()
    record("mine", "return context * float(setup.weights.read_text())")


def edit(change):
    content = json.loads(RESULT.read_text())
    change(content)
    RESULT.write_text(json.dumps(content))


def raise_mean(content):
    content["metrics"]["psnr"]["mean"] += 0.001


def narrow_interval(content):
    content["metrics"]["psnr"]["ci95"][0] += 0.05


def raise_one_clip(content):
    content["per_clip"]["scores"]["psnr"][-1] += 0.5


def raise_clips_and_mean(by):
    def change(content):
        summary, scores = content["metrics"]["psnr"], content["per_clip"]["scores"]
        scores["psnr"] = [each + by for each in scores["psnr"]]
        summary.update(mean=summary["mean"] + by, ci95=[each + by for each in summary["ci95"]])

    return change


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (raise_mean, "the mean of psnr is"),
        (narrow_interval, "the interval of psnr"),
        (raise_one_clip, "its per-clip scores give"),
        (raise_clips_and_mean(0.5), "psnr of clip video0"),
        (raise_clips_and_mean(0.01), "psnr: the mean was"),
        (lambda content: content["metrics"]["ssim"]["per_step"].append(1), "for each step"),
        (lambda content: content["cost"].update(parameters=7), "cost.parameters was 7"),
        (lambda content: content["cost"].update(flops_per_clip=7), "flops_per_clip was 7"),
        (lambda content: content["per_clip"]["names"].reverse(), "the protocol's clips"),
        (lambda content: content["per_clip"]["names"].pop(), "each score of each clip"),
        (lambda content: content["metrics"]["psnr"].update(mean="NaN"), "not finite"),
    ],
)
def test_an_edited_result(vidbench, change, message):
    edit(change)
    assert vidbench(*VERIFY).refused("mine.json", message)


def test_a_subset_that_claims_to_be_whole(vidbench):
    record("mine", "return context", limit=4)
    assert "4 of 4 clips agree" in vidbench(*VERIFY).out
    edit(lambda content: content.update(complete=True))
    assert vidbench(*VERIFY).refused("the protocol's clips")


def test_swapped_weights_even_with_their_digest_edited_in(vidbench):
    Path("submissions/mine/w.txt").write_text("0.8")
    assert vidbench(*VERIFY).refused("the weights have changed")
    digest = hashlib.sha256(b"0.8").hexdigest()
    edit(lambda content: content["provenance"].update(weights_sha256=digest))
    assert vidbench(*VERIFY, "--limit", 1).refused("beyond the tolerance of 0.2%")


def test_changed_code_fails_only_if_its_outputs_change(vidbench):
    code = Path("submissions/mine/model.py")
    code.write_text(code.read_text() + "# A comment.")
    assert "6 of 6 clips agree within 0.2%, and the means within 0.02%" in vidbench(*VERIFY).out
    code.write_text(code.read_text().replace("context *", "0.99 * context *"))
    assert vidbench(*VERIFY).refused("its code has changed")


def test_other_hardware_gets_more_room_unless_told(vidbench):
    edit(raise_clips_and_mean(0.01))
    edit(lambda content: content["provenance"].update(hardware="Another"))
    assert "within 5%" in vidbench(*VERIFY).out
    assert vidbench(*VERIFY, "--tolerance", 0.0001).refused("0.01%")


def test_the_first_clips_of_a_stochastic_model(vidbench):
    body = "return torch.rand(2, len(context))[1].view(-1, 1, 1, 1, 1) * context"
    record("mine", body, seed=5, batch_size=4)
    assert "4 of 6 clips agree" in vidbench(*VERIFY, "--limit", 2).out


def test_one_failure_does_not_stop_the_rest(vidbench):
    record("other", "return context")
    edit(raise_mean)
    ended = vidbench("verify", "--protocol", "own.toml", "--limit", 1)
    assert (ended.status, ended.out.count("ok ")) == (1, 1)
    assert "1 of 2 results" in ended.err
    assert vidbench("verify", "mien").refused("did you mean mine")
