"""Numbers as the terminal and the leaderboard show them."""

from benchmark.results.schema import Cost, Summary
from benchmark.scores import SCORES

UNKNOWN = "unknown"


def with_interval(key: str, summary: Summary) -> str:
    score = SCORES[key]
    if summary.ci95 is None:
        return score.show(summary.mean)
    return f"{score.show(summary.mean)} ± {score.show(summary.ci95[1] - summary.mean)}"


def cost_cells(cost: Cost) -> dict[str, str]:
    return {
        "Parameters": with_prefix(cost.parameters),
        "FLOPs / clip": with_prefix(cost.flops_per_clip),
        "ms / clip": three_digits(cost.ms_per_clip),
        "Clips / s": three_digits(cost.clips_per_second),
    }


def with_prefix(count: float | None) -> str:
    if count is None:
        return UNKNOWN
    for size, prefix in ((1e15, "P"), (1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")):
        if count >= 0.9995 * size:
            return f"{count / size:.3g} {prefix}"
    return f"{count:g}"


def three_digits(value: float | None) -> str:
    if value is None:
        return UNKNOWN
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
