"""Which runs are seeds of one model, and which may stand beside one another."""

import json
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from pathlib import Path

from benchmark.errors import Refusal
from benchmark.markdown import one_line
from benchmark.results.consistency import inconsistency
from benchmark.results.data_status import data_status
from benchmark.results.formatting import summary_at
from benchmark.results.schema import Result
from benchmark.results.statistics import rows_of


@dataclass(frozen=True, eq=False)
class StoredRun:
    # Its run folder, or its result file.
    path: Path
    result: Result

    @property
    def label(self) -> str:
        return one_line(self.result.label)

    def __str__(self) -> str:
        return f"{self.label} ({self.path})"


def require_comparable(runs: list[StoredRun]) -> None:
    """Refuse runs whose scores do not mean the same, and name two of them."""
    for run in runs:
        if fault := _difference(runs[0].result, run.result):
            raise Refusal(f"{runs[0]} and {run} {fault}")
    # For masks, the digest leaves out the frames that a model is shown, and the status does not.
    by_status = {data_status(run.result): run for run in runs}
    if "confirmed" in by_status and "different" in by_status:
        raise Refusal(f"{by_status['confirmed']} and {by_status['different']} {OTHER_PIXELS}")
    for run in runs:
        if fault := inconsistency(run.result):
            raise Refusal(f"the result of {run} has been changed: {fault}")


OTHER_PIXELS = "were not scored on the same pixels; score both on one copy of the data"


def _difference(first: Result, second: Result) -> str | None:
    for field in ("protocol", "split", "convention"):
        if (values := (getattr(first, field), getattr(second, field)))[0] != values[1]:
            return f"differ in their {field}: {' and '.join(values)}"
    if first.provenance.protocol_version != second.provenance.protocol_version:
        return f"are of different versions of {first.protocol}"
    if rows_of(first) != rows_of(second):
        counts = f": {first.clips:,} and {second.clips:,}" if first.clips != second.clips else ""
        return f"were not scored on the same clips{counts}"
    return OTHER_PIXELS if first.provenance.data_sha256 != second.provenance.data_sha256 else None


def seeds_with(key: str, runs: Iterable[StoredRun], counts: str = "") -> list[Result]:
    """Those that have a score. A run that was merely repeated is no further seed."""
    distinct: dict[Hashable, Result] = {}
    for result in (run.result for run in runs if summary_at(run.result, key, counts)):
        made = result.provenance
        # Known code and weights are the same run even where a GPU rounds in another way.
        known = made.code_sha256 and made.weights_sha256
        scores = (
            None
            if known
            else tuple(result.per_clip.scores.get(key) or [result.summaries[key].mean])
        )
        identity = made.code_sha256, made.weights_sha256, made.seed, _variant(result), scores
        distinct.setdefault(identity, result)
    return list(distinct.values())


def into_rows(runs: list[StoredRun]) -> dict[str, list[StoredRun]]:
    """By label, in the order given. Only a shared name makes other weights seeds of one row."""
    checkpoints = defaultdict(set)
    for result in (run.result for run in runs if not run.result.name):
        checkpoints[_variant(result), result.protocol].add(_checkpoint(result))
    # A model has other weights for each protocol, and is still one row.
    several = {variant for (variant, _), found in checkpoints.items() if len(found) > 1}
    groups: dict[Hashable, list[StoredRun]] = defaultdict(list)
    for run in runs:
        variant = _variant(run.result)
        checkpoint = _checkpoint(run.result) if variant in several else None
        groups[run.label if run.result.name else (variant, checkpoint)].append(run)
    firsts = [group[0] for group in groups.values()]
    labels = [_label(run, firsts) for run in firsts]
    counts, seen, rows = Counter(labels), Counter[str](), {}
    for label, group in zip(labels, groups.values(), strict=True):
        seen[label] += 1
        rows[label if counts[label] == 1 else f"{label} [{seen[label]}]"] = group
    return rows


def _variant(result: Result) -> Hashable:
    return (
        result.model + result.given,
        json.dumps(result.provenance.options, sort_keys=True),
        result.samples,
        result.provenance.weights_for,
    )


def _checkpoint(result: Result) -> Hashable:
    made = result.provenance
    if made.code_sha256 or made.weights_sha256:
        return made.code_sha256, made.weights_sha256
    # Of files of predictions, only the scores show whether they are the same.
    return tuple(map(tuple, result.per_clip.scores.values())) or result.set_metrics["fvd"].value


def _label(run: StoredRun, rows: list[StoredRun]) -> str:
    """A row without a name is its model's, with what sets it apart from the model's other rows."""
    if run.result.name:
        return run.label
    own = _traits(run.result)
    kin = [each.result for each in rows if each.label == run.label and not each.result.name]
    # Rows with other options need not be told apart by their weights as well.
    twins = [each for each in kin if _variant(each) == _variant(run.result)]
    apart = [key for key in own if any(_traits(each).get(key) != own[key] for each in kin)]
    words = [f"{key}={own[key]}" for key in apart]
    weights = run.result.provenance.weights
    if weights and any(each.provenance.weights != weights for each in twins):
        words.append(weights)
    return one_line(f"{run.label} ({', '.join(words)})") if words else run.label


def _traits(result: Result) -> dict[str, object]:
    return result.provenance.options | ({"samples": result.samples} if result.samples > 1 else {})
