import json
from itertools import pairwise
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

import benchmark
from benchmark.results.schema import read_result
from tests.support import write_model, write_protocol

NASTY = "a | b\n<script>x</script> *c* _d_ `e` [f](g) &amp; \\ ~~h~~ snake_case"
PAPER = "https://example.org/a)|<b>"


@pytest.fixture
def board(vidbench, monkeypatch):
    """Two recorded entries, and a function that returns the rows of the protocol's tables."""
    monkeypatch.setattr("benchmark.cost.measure.MOST_CALLS", 3)
    protocol = write_protocol()
    budget = 'weights = { default = "w.txt" }\ntraining_compute = { default = "%d hours" }\n'
    for name, level, hours in (("dark", 0.1, 2), ("grey", 0.5, 90)):
        manifest = f"description = {json.dumps(NASTY)}\npaper = {json.dumps(PAPER)}\n"
        manifest += budget % hours
        (write_model(name, f"return 0 * context + {level}", manifest) / "w.txt").write_text("1")
        benchmark.evaluate(name, protocol, record=True)

    def rows():
        assert vidbench("leaderboard", "--no-figures").status == 0
        page = Path("results/LEADERBOARD.md").read_text().partition("## No measured")[0]
        tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(page)
        found = []
        for token, after in pairwise(tokens):
            if token.type == "tr_open":
                found.append([])
            elif token.type == "td_open":
                assert {each.type for each in after.children} <= {"text", "link_open", "link_close"}
                found[-1].append("".join(each.content for each in after.children))
        return [row for row in found if row][1:]

    return rows


def test_rows_are_ordered_and_show_their_own_budget_and_text(board):
    grey, dark, _, _, grey_about, dark_about = board()[:6]
    assert (grey[:2], dark[:2]) == (["1", "grey"], ["2", "dark"])
    assert grey[2].startswith(
        f"{read_result(Path('results/own/grey.json')).metrics['psnr'].mean:.2f} ±"
    )
    assert grey_about[1:4] == [" ".join(NASTY.split()), "not stated", "90 hours"]
    assert dark_about[3:] == ["2 hours", "entry, command, paper"]


def append(path, text):
    Path(path).write_text(Path(path).read_text() + text)


def newer_protocol():
    append("own.toml", "version = 2")
    benchmark.evaluate("dark", "own.toml", record=True)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda: append("submissions/grey/w.txt", "2"), "weights have changed"),
        (lambda: append("submissions/grey/model.toml", "version = 2"), "entry has changed"),
        (lambda: append("submissions/grey/model.toml", "options = { a = 1 }"), "entry has changed"),
        (lambda: Path("submissions/grey/model.toml").unlink(), "entry is gone"),
        (newer_protocol, "protocol has changed"),
    ],
)
def test_a_stale_result_is_shown_but_not_ranked(board, change, reason):
    change()
    dark, grey = board()[:2]
    assert (dark[:2], grey[:2]) == (["1", "dark"], [f"stale: the {reason}", "grey"])


def test_rows_on_other_clips_of_a_users_protocol_are_not_ranked_together(board):
    append("own.toml", "stride = 1")
    benchmark.evaluate("dark", "own.toml", record=True)
    assert [row[:2] for row in board()[:2]] == [
        ["1", "dark"],
        ["stale: the protocol has changed", "grey"],
    ]


def test_changed_code_alone_is_not_stale(board):
    append("submissions/grey/model.py", "# A comment.")
    assert board()[0][:2] == ["1", "grey"]


def test_a_subset_copied_in_by_hand_is_not_ranked(board):
    Path("results/own/grey.json").write_text(
        benchmark.evaluate("grey", "own.toml", limit=2).to_file_text()
    )
    assert board()[1][0] == "not a standard run of the whole protocol"


def test_check_notices_a_page_out_of_date(board, vidbench):
    board()
    assert vidbench("leaderboard", "--check", "--no-figures").status == 0
    Path("results/own/dark.json").unlink()
    assert vidbench("leaderboard", "--check").refused("out of date")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"format_version": 2}', "upgrade"),
        ("{", "not a result file"),
        ('{"format_version": 1}', "task"),
    ],
)
def test_an_unreadable_result_is_named(vidbench, content, message):
    Path("results/kth").mkdir(parents=True)
    Path("results/kth/mine.json").write_text(content)
    assert vidbench("leaderboard").refused("mine.json", message)
