"""The result file. docs/results.md describes each field."""

import json
import shlex
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field
from pydantic_core import to_json

from benchmark.config import read_versioned
from benchmark.errors import blaming
from benchmark.markdown import as_text
from benchmark.protocols import DataStatus

FORMAT_VERSION = 1
# For a field that only some tasks have.
LEFT_OUT_IF_NONE = Field(exclude_if=lambda value: value is None)


def _encodable(value: Any) -> Any:
    if isinstance(value, str):
        return as_text(value)
    if isinstance(value, dict):
        return {_encodable(key): _encodable(each) for key, each in value.items()}
    return list(map(_encodable, value)) if isinstance(value, list | tuple) else value


def as_stored(value: Any) -> Any:
    """Options as they come back from a result file, in which an infinity is text."""
    return value and json.loads(to_json(_encodable(value), inf_nan_mode="strings"))


# For whatever may hold a file's name.
TEXT = BeforeValidator(_encodable)


class Record(BaseModel):
    # JSON has no infinity, which some conventions give for an exact frame's PSNR.
    model_config = ConfigDict(
        ser_json_inf_nan="strings", protected_namespaces=(), validate_assignment=True
    )


class Summary(Record):
    mean: float
    ci95: tuple[float, float] | None
    per_step: list[float]
    # Half of each 95% interval, for the steps that every clip has.
    per_step_error: Annotated[list[float] | None, LEFT_OUT_IF_NONE] = None
    recall: Annotated[float | None, LEFT_OUT_IF_NONE] = None
    decay: Annotated[float | None, LEFT_OUT_IF_NONE] = None
    # Where the rows are in groups, each one's mean. `mean` is then the mean of these.
    groups: Annotated[dict[str, float] | None, LEFT_OUT_IF_NONE] = None
    # The standard deviation over an object's frames. That of J&F is LVOS's V.
    deviation: Annotated[float | None, LEFT_OUT_IF_NONE] = None
    # For physical values, by the channel's name; and for CSI, by the threshold.
    per_channel: Annotated[dict[str, float] | None, LEFT_OUT_IF_NONE] = None
    per_threshold: Annotated[dict[str, float] | None, LEFT_OUT_IF_NONE] = None


class SetScore(Record):
    """A score of the whole set, such as FVD. It compares only with those of the same counts."""

    value: float
    # The true clips, the frames of each with the given ones, and all the predicted samples.
    clips: int
    frames: int
    predicted_clips: int
    ci95: tuple[float, float] | None = None

    @property
    def counts(self) -> str:
        samples = self.predicted_clips // max(self.clips, 1)
        pooled = f" x {samples:,} samples" * (samples != 1)
        return f"{self.clips:,} clips{pooled}, {self.frames:,} frames"


class Cost(Record):
    """None means unknown."""

    parameters: int | None = None
    flops_per_clip: int | None = None
    ms_per_clip: float | None = None
    clips_per_second: float | None = None
    batch_size: int | None = None
    # Those of the measured clip, where tables show the cost per frame.
    frames: Annotated[int | None, LEFT_OUT_IF_NONE] = None


class Provenance(Record):
    created: str
    command: Annotated[str, TEXT]
    protocol_version: int
    # The options that decide the scores, by their Python names. `read_result` fills old results'.
    settings: dict[str, Any] | None = None
    data_sha256: str
    # None where the truth is the user's own, and in the first results.
    data_status: DataStatus | None = None
    model_version: str | None = None
    options: Annotated[dict[str, Any], BeforeValidator(as_stored)] = {}
    # What the model was given besides frames, such as actions.
    uses: Annotated[list[str], Field(exclude_if=lambda uses: not uses)] = []
    weights_key: str
    weights: Annotated[str | None, TEXT] = None
    # The key of those weights, if they were made for another data set than the protocol's.
    weights_for: Annotated[str | None, LEFT_OUT_IF_NONE] = None
    weights_sha256: str | None = None
    code_sha256: str | None = None
    # Of the repository that holds the model's code, with "-dirty" if that code differs from it.
    git_commit: str | None = None
    seed: int | None = None
    hardware: str
    versions: dict[str, str]
    # Those of Python and of the model's libraries, if it ran in an interpreter of its own.
    worker_versions: Annotated[dict[str, str] | None, LEFT_OUT_IF_NONE] = None


class Pool(Record):
    """A score's numerator and denominator in each clip. CSI has a list for each threshold."""

    totals: list[list[float]]
    weights: list[list[float]]


class Measured(Record):
    """What a result says of physical values."""

    # Of each channel. Empty where they are not known.
    units: list[str]
    weighted_by_latitude: bool

    @property
    def note(self) -> str:
        units = ", ".join(each or "unknown units" for each in dict.fromkeys(self.units))
        words = f"Values are in {units if any(self.units) else 'their own units'}"
        return words + (
            ", and errors are weighted by latitude." if self.weighted_by_latitude else "."
        )


class PerClip(Record):
    names: Annotated[list[str], TEXT]
    videos: Annotated[list[str], TEXT]
    frames: list[int]
    scores: dict[str, list[float]]
    # Each row's group, such as seen or unseen, where a set has them.
    groups: Annotated[list[str] | None, LEFT_OUT_IF_NONE] = None
    # For the scores that pool all clips, and so are no mean of `scores`.
    pools: Annotated[dict[str, Pool], Field(exclude_if=lambda pools: not pools)] = {}


def group_weights(groups: list[str]) -> list[float]:
    """Of rows, such that each group counts the same."""
    sizes = Counter(groups)
    return [1 / sizes[each] for each in groups]


class Result(Record):
    format_version: int = FORMAT_VERSION
    task: str
    protocol: Annotated[str, TEXT]
    model: Annotated[str, TEXT]
    # The user's label. Runs that share one are seeds of one row in a report.
    name: Annotated[str | None, TEXT] = None
    split: Literal["test", "validation"] = "test"
    convention: str
    clips: int
    complete: bool
    samples: int
    primary: str
    metrics: dict[str, Summary]
    best_of_samples: dict[str, Summary] | None
    set_metrics: dict[str, SetScore] = {}
    physical: Annotated[Measured | None, LEFT_OUT_IF_NONE] = None
    clamped_share: float
    notices: Annotated[list[str], TEXT] = []
    cost: Cost
    provenance: Provenance
    per_clip: PerClip

    def __repr_args__(self) -> Any:
        means = {key: summary.mean for key, summary in self.summaries.items()}
        return [("protocol", self.protocol), ("model", self.model), *means.items()]

    @property
    def summaries(self) -> dict[str, Summary]:
        """Every score in one form. That of a whole set has a single step."""
        return self.metrics | {
            key: Summary(mean=each.value, ci95=each.ci95, per_step=[each.value])
            for key, each in self.set_metrics.items()
        }

    def counts(self, key: str) -> str:
        """Those that a score of the whole set depends on. Other scores have none."""
        return self.set_metrics[key].counts if key in self.set_metrics else ""

    @property
    def given(self) -> str:
        """What follows a name to say that the model had more than frames to go on."""
        return f" with {' and '.join(self.provenance.uses)}" if self.provenance.uses else ""

    @property
    def label(self) -> str:
        """Its name, with what a reader must know to compare it."""
        key = self.provenance.weights_for
        return (self.name or self.model) + self.given + f" with {key} weights" * bool(key)

    @property
    def sources(self) -> str:
        """What intervals take to be independent."""
        return "blocks of time" if self.physical else "videos"

    def row_weights(self, key: str | None = None) -> Sequence[float]:
        """What each row of `per_clip` counts for in a mean: a clip its frames, an object 1."""
        if self.per_clip.groups:
            return group_weights(self.per_clip.groups)
        summary = self.summaries.get(key or self.primary) or next(iter(self.summaries.values()))
        # A convention may give one value for a whole clip, which then counts once too.
        once = summary.recall is not None or len(summary.per_step) == 1
        return [1] * len(self.per_clip.frames) if once else self.scored_frames(key)

    def scored_frames(self, key: str | None) -> list[int]:
        """Of each row. Where no frame was given, the first has no motion to score."""
        frames = self.per_clip.frames
        if key == "tof" and len(self.metrics[key].per_step) < max(frames):
            return [count - 1 for count in frames]
        return frames

    def to_line(self) -> str:
        return self.model_dump_json(exclude={"per_clip"}, ensure_ascii=True)

    def to_file_text(self) -> str:
        """One line for each field, which keeps both the file and its diffs short."""
        fields = json.loads(self.model_dump_json())
        lines = (f" {json.dumps(key)}: {json.dumps(value)}" for key, value in fields.items())
        return "{\n" + ",\n".join(lines) + "\n}\n"


def read_result(path: Path) -> Result:
    result = read_versioned(Result, path, FORMAT_VERSION, "a result file")
    if result.provenance.settings is None:
        with blaming(f"{path}: provenance.command"):
            result.provenance.settings = _settings_of(result.provenance.command)
    return result


def _settings_of(command: str) -> dict[str, Any]:
    """The first results kept their settings in the command alone."""
    given: dict[str, Any] = {}
    words = iter(shlex.split(command)[2:])
    for flag in words:
        is_switch = flag in ("--partial", "--allow-overshoot")
        given[flag.removeprefix("--").replace("-", "_")] = is_switch or next(words)
    numbers = {"samples": 1, "seed": 0, "limit": None, "batch_size": None}
    return {
        "metrics": given["metrics"].split(",") if "metrics" in given else None,
        **{key: key in given for key in ("partial", "allow_overshoot")},
        **{key: int(given[key]) if key in given else usual for key, usual in numbers.items()},
    }
