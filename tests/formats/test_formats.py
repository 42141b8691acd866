"""Files of each format version, as that version wrote them. Never regenerate these.

Each folder holds a small VPTR with random weights, and its result on two clips.
"""

import json
from pathlib import Path

import pytest

import benchmark
from benchmark.results.schema import read_result
from tests.support import QUICK, means

VERSIONS = sorted(Path(__file__).parent.glob("[0-9]*"))


@pytest.mark.parametrize("folder", VERSIONS, ids=lambda folder: folder.name)
def test_a_stored_result_opens_whole_and_its_checkpoint_still_gives_it(folder):
    stored = read_result(folder / "result.json")
    assert stored.model_dump(mode="json") == json.loads((folder / "result.json").read_text())
    again = benchmark.evaluate(
        "vptr_nar", weights=folder / "checkpoint.safetensors", limit=2, metrics=QUICK
    )
    assert means(again) == pytest.approx(means(stored), rel=1e-3)
