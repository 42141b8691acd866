import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from tests.support import ROOT


@pytest.fixture(autouse=True)
def recorded():
    for protocol in ("mmnist-mini", "kth-mini"):
        shutil.copytree(ROOT / "results" / protocol, Path("results", protocol))


def scores(model):
    content = json.loads(Path(f"results/mmnist-mini/{model}.json").read_text())
    return np.array(content["per_clip"]["scores"]["mse_sum"])


def test_the_difference_its_interval_and_the_clips_that_differ_most(vidbench):
    out = vidbench("compare", "copy_last", "simvp", "--clips", 3).out
    gaps = scores("copy_last") - scores("simvp")
    low, high = stats.ttest_1samp(gaps, 0).confidence_interval()
    assert re.search(rf"MSE \(sum\).* {gaps.mean():.2f} +{low:.2f} to {high:.2f} +simvp\n", out)
    assert re.search(r"PSNR.* simvp\n", out)
    assert list(map(int, re.findall(r"^(\d{5}) ", out, re.M))) == list(np.argsort(-abs(gaps))[:3])


def test_a_model_ties_with_itself(vidbench):
    out = vidbench("compare", "simvp", "results/kth-mini/simvp.json").out
    assert out.startswith("kth-mini")
    assert out.count(" tie\n") == 5


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["results/kth-mini/simvp.json", "results/mmnist-mini/simvp.json"], "their protocol"),
        (["simvp", "convlstm", "--protocol", "kth-mini"], "results/kth-mini"),
        (["simvp", "absent.json"], "absent.json"),
    ],
)
def test_what_cannot_be_paired_is_refused(vidbench, arguments, message):
    assert vidbench("compare", *arguments).refused(message)
