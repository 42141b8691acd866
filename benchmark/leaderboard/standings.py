"""Each protocol's recorded results, in order and with their ranks."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmark.errors import Refusal
from benchmark.models.manifest import Declared, ModelEntry
from benchmark.models.registry import Registry, discover
from benchmark.protocols import PROTOCOLS, Protocol
from benchmark.results.admission import NOT_STANDARD, PROTOCOL_CHANGED, reason_not_ranked
from benchmark.results.formatting import cost_unit
from benchmark.results.schema import Result
from benchmark.results.statistics import rows_of, videos_of
from benchmark.results.store import read_recorded, recorded_paths
from benchmark.scores import SCORES

# A table shows the primary score, and then the first of these that it has room for.
SHOWN, COLUMNS = ("jf", "j", "f", "psnr", "ssim", "lpips_vgg", "ie", "mse_sum"), 4


@dataclass(frozen=True)
class Row:
    result: Result
    entry: ModelEntry | None
    # The rank, or the reason for having none.
    rank: int | str

    @property
    def declared(self) -> Declared | None:
        return self.entry.declared if self.entry else None

    @property
    def budget(self) -> list[str]:
        """Training data and compute. The entry no longer speaks for a stale result."""
        if not self.entry or isinstance(self.rank, str):
            return ["", ""]
        return self.entry.declared.budget(
            self.entry.weights_key(self.result.provenance.weights_key)
        )


@dataclass(frozen=True)
class Standing:
    name: str
    # None for a protocol on a user's own videos.
    protocol: Protocol | None
    primary: str
    ranked: list[Row]
    unranked: list[Row]

    @property
    def rows(self) -> list[Row]:
        return self.ranked + self.unranked

    @property
    def cost_unit(self) -> str:
        """Rows without code have no cost to tell it by."""
        return cost_unit(
            max((row.result.cost for row in self.rows), key=lambda cost: cost.frames or 0)
        )

    @property
    def keys(self) -> list[str]:
        present = {key for row in self.rows for key in row.result.metrics}
        return [key for key in dict.fromkeys([self.primary, *SHOWN]) if key in present][:COLUMNS]


def read_standings(folder: Path) -> list[Standing]:
    if not folder.is_dir():
        raise Refusal(f"{folder} is not a folder; `vidbench evaluate --record` makes one")
    by_protocol = defaultdict(list)
    for path in recorded_paths(folder):
        by_protocol[path.parent.name].append(read_recorded(path))
    registry = discover()
    names = [name for name in dict.fromkeys([*PROTOCOLS, *by_protocol]) if name in by_protocol]
    return [_standing(name, by_protocol[name], registry) for name in names]


def _standing(name: str, results: list[Result], registry: Registry) -> Standing:
    protocol = PROTOCOLS.get(name)
    newest = max(
        results, key=lambda each: (each.provenance.protocol_version, each.provenance.created)
    )
    primary = (protocol or newest).primary
    version = protocol.version if protocol else newest.provenance.protocol_version
    reasons = {each.model: reason_not_ranked(each, version, registry) for each in results}
    reasons |= {each.model: NOT_STANDARD for each in results if primary not in each.metrics}
    current = [each for each in results if not reasons[each.model]]
    if protocol:
        usual = Counter(map(rows_of, current)).most_common(1)
        others = [each for each in current if rows_of(each) != usual[0][0]]
    else:
        # A user's own protocol can change without a new version.
        others = [each for each in current if _scored(each) != _scored(newest)]
    reasons |= {each.model: PROTOCOL_CHANGED for each in others}

    sign = 1 if SCORES[primary].higher_is_better else -1
    ranked = [each for each in current if not reasons[each.model]]
    ranked.sort(key=lambda each: -sign * each.metrics[primary].mean)
    table = sign * np.array([each.per_clip.scores[primary] for each in ranked])
    better = videos_of(ranked[0]).count_above(table).tolist() if ranked else []

    def row(result: Result, rank: int | str) -> Row:
        return Row(result, registry.entries.get(result.model), rank)

    return Standing(
        name,
        protocol,
        primary,
        [row(each, 1 + count) for each, count in zip(ranked, better, strict=True)],
        [row(each, reason) for each in results if (reason := reasons[each.model])],
    )


def _scored(result: Result) -> tuple:
    return result.provenance.data_sha256, result.primary, rows_of(result)
