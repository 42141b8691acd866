"""What may be recorded, and when a recorded result stops counting."""

from benchmark.conventions import STANDARD, choose_conventions
from benchmark.errors import Refusal
from benchmark.models.manifest import ModelEntry
from benchmark.models.registry import Registry, discover
from benchmark.models.weights import choose_weights
from benchmark.protocols import Protocol
from benchmark.results.schema import Result
from benchmark.settings import EvaluateSettings


def _standard_keys() -> set[str]:
    return set(choose_conventions([STANDARD], None)[0].measures)


def check_recordable(
    entries: list[ModelEntry | None], protocol: Protocol, settings: EvaluateSettings
) -> None:
    conventions = settings.conventions()
    faults = {
        "a whole protocol, so neither --limit nor --partial": settings.limit or settings.partial,
        "the standard scores, so no --convention": [each.name for each in conventions]
        != [STANDARD],
        "every standard metric": not _standard_keys() <= conventions[0].measures.keys(),
        "one sample": settings.samples > 1,
        "the entry as declared; make a variant an entry of its own": (
            settings.weights or settings.options
        ),
    }
    for need, unmet in faults.items():
        if unmet:
            raise Refusal(f"--record needs {need}")
    known = discover().entries
    for entry in entries:
        listed = entry and known.get(entry.name)
        if not (entry and listed and listed.folder.samefile(entry.folder)):
            raise Refusal("--record needs a model with a model.toml in a folder of submissions/")
        weights = choose_weights(entry, protocol.weights)
        if weights and weights.hub and not weights.hub.is_pinned:
            raise Refusal(f"--record needs {weights.reference} pinned to a 40-digit commit")


def reason_not_ranked(result: Result, version: int, registry: Registry) -> str | None:
    """`version` is the protocol's current one."""
    whole = result.complete and result.samples == 1 and result.convention == STANDARD
    if not whole or not _standard_keys() <= result.metrics.keys():
        return "not a standard run of the whole protocol"
    made, entry = result.provenance, registry.entries.get(result.model)
    if made.protocol_version != version:
        return "stale: the protocol has changed"
    if entry is None:
        return "stale: the entry is gone"
    if (made.model_version, made.options) != (entry.declared.version, entry.declared.options):
        return "stale: the entry has changed"
    key = entry.weights_key(made.weights_key)
    weights = choose_weights(entry, key) if key else None
    if not (
        weights.are_those_of(made.weights, made.weights_sha256) if weights else not made.weights
    ):
        return "stale: the weights have changed"
    return None
