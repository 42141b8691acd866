"""Choosing a device, naming it, and keeping its arithmetic at float32 accuracy."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from benchmark.errors import blaming
from benchmark.results.provenance import processor


def choose_device(name: str | None) -> torch.device:
    with blaming(f"the device {name!r} is not available"):
        device = torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))
        torch.zeros(1, device=device).item()
    return device


def is_out_of_memory(error: BaseException | None) -> bool:
    """Whether the error, or its cause, is so. Torch has no class for it on a CPU."""
    if error is None:
        return False
    on_cpu = isinstance(error, RuntimeError) and "can't allocate memory" in str(error)
    named = isinstance(error, torch.OutOfMemoryError | MemoryError)
    return on_cpu or named or is_out_of_memory(error.__cause__)


def synchronise(device: torch.device) -> None:
    if device.type != "cpu":
        torch.accelerator.synchronize(device)


def describe_hardware(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    if device.type != "cpu":
        return f"{processor()}, {device.type}"
    threads = torch.get_num_threads()
    vectors = torch.backends.cpu.get_cpu_capability()
    return f"{processor()} ({vectors}), {threads} thread{'s' * (threads > 1)}"


@contextmanager
def full_precision(device: torch.device) -> Iterator[None]:
    """Turn off autocast, and the TF32 and bfloat16 products that a model may have turned on."""
    backends: Any = torch.backends
    cpu = backends.mkldnn
    settings = backends.cuda.matmul, backends.cudnn.conv, cpu.matmul, cpu.conv
    before = [each.fp32_precision for each in settings]
    for each in settings:
        each.fp32_precision = "ieee"
    try:
        with torch.autocast(device.type, enabled=False):
            yield
    finally:
        for each, value in zip(settings, before, strict=True):
            each.fp32_precision = value
