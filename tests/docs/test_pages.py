"""The examples in the docs run, and their links lead somewhere."""

import re
from pathlib import Path

import pytest

import benchmark
from tests.support import ROOT, blocks, noisy_pair, write_folders

PAGES = [ROOT / "README.md", *ROOT.glob("results/*.md"), *sorted(ROOT.glob("docs/**/*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for link in re.findall(r"\]\((?!http)([^)]+)", page.read_text(encoding="utf-8")):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
            slugs = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
            assert anchor in slugs, link


def test_the_example_model():
    folder = Path("submissions/my_model")
    folder.mkdir(parents=True)
    (folder / "model.toml").write_text(blocks("models.md", "toml")[0])
    (folder / "model.py").write_text(blocks("models.md", "python")[0])
    faded, copied = (
        benchmark.evaluate(name, limit=2, metrics="mse") for name in ("my_model", "copy_last")
    )
    assert faded.metrics["mse"].mean < copied.metrics["mse"].mean


def test_the_example_protocols():
    write_folders("videos", noisy_pair((1, 24, 3, 30, 40))[0])
    Path("my.toml").write_text(blocks("data.md", "toml")[0])
    assert benchmark.evaluate("copy_last", "my.toml", metrics="mse").per_clip.frames == [8, 8]
    Path("my.toml").write_text(blocks("interpolation.md", "toml")[0])
    assert benchmark.evaluate("blend", "my.toml", metrics="mse").per_clip.frames == [4] * 3


def test_the_python_examples():
    names = {}
    exec(blocks("baselines/cde.md", "python")[0], names)
    assert names["between"].shape == (1, 2, 3, 90, 160)
    exec(blocks("models.md", "python")[-1] + blocks("metrics.md", "python")[0], names)
    assert names["frames"].shape == (1, 10, 1, 64, 64)
