"""Results in the terminal."""

from collections.abc import Sequence
from itertools import product

from tabulate import tabulate

from benchmark.markdown import as_text, one_line
from benchmark.metrics.conventions import STANDARD
from benchmark.metrics.scores import METRICS
from benchmark.results.data_status import NOTES, data_status, marked
from benchmark.results.formatting import cost_cells, heading, set_columns, summary_at, with_interval
from benchmark.results.schema import Cost, Result
from benchmark.running.aggregate import Outcome

# Beyond this many results, each takes a row rather than a column.
MOST_COLUMNS = 3


def show(outcomes: list[tuple[str, Outcome]]) -> None:
    """One table for each set of clips. A label tells apart the runs of one model."""
    tables: dict[str, list[tuple[str, Outcome]]] = {}
    for label, outcome in outcomes:
        tables.setdefault(_heading(outcome.result), []).append((label, outcome))
    for title, rows in tables.items():
        results = [outcome.result for _, outcome in rows]
        names = [_name(outcome.result, label) for label, outcome in rows]
        print(f"\n{title}\n\n{_table(results, names)}\n")
        for note in _notes(results):
            print(note)
        for _, outcome in rows:
            print(f"Saved {as_text(str(outcome.folder))}")


def _name(result: Result, label: str) -> str:
    name = result.label
    return one_line(f"{name} ({as_text(label)})" if label and label != name else name)


def _heading(result: Result) -> str:
    clips = f"{result.clips:,} clip{'s' * (result.clips > 1)}"
    if len(lengths := set(result.per_clip.frames)) == 1:
        clips += f" of {max(lengths):,} scored frame{'s' * (max(lengths) > 1)}"
    whole = "" if result.complete else " (a subset)"
    several = len(set(result.per_clip.videos)) > 1
    intervals = "mean ± 95% interval" if several else "mean; one video gives no interval"
    if result.physical:
        intervals = f"{intervals} by blocks of time" if several else "too short for an interval"
    if not result.summaries:
        intervals = "no scores, because it has only the first masks"
    split = "" if result.split == "test" else f", {result.split} split"
    name = marked(one_line(result.protocol), data_status(result))
    return f"{name}{split}: {clips}{whole}; {intervals}"


def _table(results: list[Result], names: list[str]) -> str:
    rows = [["Model", *names]]
    if any(result.convention != STANDARD for result in results):
        rows.append(["Convention", *(result.convention for result in results)])
    samples = results[0].samples
    together = f", of {samples} samples" * (samples > 1)
    kinds = {"": [result.metrics for result in results]}
    if samples > 1:
        best = [result.best_of_samples or {} for result in results]
        kinds = {f", mean of {samples}": kinds[""], f", best of {samples}": best}
    for (key, score), (kind, summaries) in product(METRICS.items(), kinds.items()):
        cells = [with_interval(key, each[key]) if key in each else "" for each in summaries]
        if any(cells):
            rows.append([score.heading + (together if score.of_samples else kind), *cells])
    for key, counts in set_columns(results):
        found = (summary_at(result, key, counts) for result in results)
        rows.append([heading(key, counts), *(with_interval(key, x) if x else "" for x in found)])
    for key, summary in results[0].metrics.items():
        for group in summary.groups or ():
            means = [(each.metrics[key].groups or {})[group] for each in results]
            rows.append([f"{METRICS[key].scaled_label}, {group}", *map(METRICS[key].show, means)])
    for field, word in ("per_channel", "channel"), ("per_threshold", "at"):
        splits = [{k: getattr(x, field) or {} for k, x in each.metrics.items()} for each in results]
        for key, parts in splits[0].items():
            for part in parts if len(parts) > 1 else ():
                values = (each.get(key, {}).get(part) for each in splits)
                cells = ["" if x is None else METRICS[key].show(x) for x in values]
                rows.append([f"{METRICS[key].label}, {word} {one_line(part)}", *cells])
    for key, figure in product(("j", "f"), ("recall", "decay")):
        if key in results[0].metrics:
            cells = [METRICS[key].show(getattr(each.metrics[key], figure)) for each in results]
            rows.append([f"{METRICS[key].scaled_label}, {figure}", *cells])
    costs = [cost_cells(result.cost) for result in results]
    costs *= any(result.cost != Cost() for result in results)
    cost_rows = [[label, *(cost[label] for cost in costs)] for label in costs[0]] if costs else []
    if len(results) <= MOST_COLUMNS:
        return _tabulate(rows + cost_rows)
    # Each model's cost once, however many conventions scored it.
    by_model = list(dict.fromkeys(zip(rows[0], *cost_rows, strict=True)))
    tables = [list(zip(*rows, strict=True)), *([by_model] if costs else [])]
    return "\n\n".join(map(_tabulate, tables))


def _tabulate(rows: Sequence[Sequence[str]]) -> str:
    alignment = ["left", *["right"] * (len(rows[0]) - 1)]
    return tabulate(rows[1:], rows[0], disable_numparse=True, colalign=alignment)


def _notes(results: list[Result]) -> list[str]:
    notes = [NOTES[status] for status in map(data_status, results) if status in NOTES]
    if results[0].cost != Cost():
        notes.append(f"Timed on {results[0].provenance.hardware}.")
    for result in results:
        if not result.summaries:
            notes.append("The predicted masks are in the run's submission.zip.")
        if result.physical:
            own = f" ({result.convention})" * (len({x.convention for x in results}) > 1)
            notes.append(one_line(result.physical.note[:-1]) + own + ".")
        if result.clamped_share >= 0.001:
            share = f"{result.clamped_share:.1%}"
            notes.append(f"{share} of the values of {one_line(result.model)} lay outside [0, 1].")
        if result.convention != STANDARD or result.samples > 1:
            notes.append("Only standard scores of one sample are ranked.")
    return list(dict.fromkeys(notes))
