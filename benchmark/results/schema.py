"""The result file. docs/results.md describes each field."""

import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from benchmark.declarations import validate
from benchmark.errors import blaming, check_format_version

FORMAT_VERSION = 1


class Record(BaseModel):
    # JSON has no infinity, which some conventions give for an exact frame's PSNR.
    model_config = ConfigDict(ser_json_inf_nan="strings", protected_namespaces=())


class Summary(Record):
    mean: float
    ci95: tuple[float, float] | None
    per_step: list[float]


class Cost(Record):
    """None means unknown."""

    parameters: int | None = None
    flops_per_clip: int | None = None
    ms_per_clip: float | None = None
    clips_per_second: float | None = None
    batch_size: int | None = None


class Provenance(Record):
    created: str
    command: str
    protocol_version: int
    data_sha256: str
    model_version: str | None = None
    options: dict[str, Any] = {}
    weights_key: str
    weights: str | None = None
    weights_sha256: str | None = None
    code_sha256: str | None = None
    seed: int | None = None
    hardware: str
    versions: dict[str, str]


class PerClip(Record):
    names: list[str]
    videos: list[str]
    frames: list[int]
    scores: dict[str, list[float]]


class Result(Record):
    format_version: int = FORMAT_VERSION
    task: str
    protocol: str
    model: str
    convention: str
    clips: int
    complete: bool
    samples: int
    primary: str
    metrics: dict[str, Summary]
    best_of_samples: dict[str, Summary] | None
    clamped_share: float
    cost: Cost
    provenance: Provenance
    per_clip: PerClip

    def __repr_args__(self) -> Any:
        means = {key: summary.mean for key, summary in self.metrics.items()}
        return [("protocol", self.protocol), ("model", self.model), *means.items()]

    def to_line(self) -> str:
        return self.model_dump_json(exclude={"per_clip"}, ensure_ascii=True)

    def to_file_text(self) -> str:
        """One line for each field, which keeps both the file and its diffs short."""
        fields = json.loads(self.model_dump_json())
        lines = (f" {json.dumps(key)}: {json.dumps(value)}" for key, value in fields.items())
        return "{\n" + ",\n".join(lines) + "\n}\n"


def read_result(path: Path) -> Result:
    with blaming(f"{path} is not a result file"):
        content = json.loads(path.read_bytes())
        check_format_version(path, content["format_version"], FORMAT_VERSION)
    return validate(Result, content, path)
