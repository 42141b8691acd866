"""Choosing a device, naming it, and keeping its arithmetic at float32 accuracy."""

import errno
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor

from benchmark.errors import Refusal, blaming
from benchmark.hardware import processor

# Few libraries have a class for it.
OUT_OF_MEMORY = re.compile(
    r"can't allocate memory|not enough memory"  # Torch on a CPU: Linux and macOS, and Windows.
    r"|out of memory|Invalid buffer size|_ALLOC(ATION)?_FAILED"  # MPS, CUDA and its libraries.
    r"|bad_alloc|bad allocation|Insufficient memory|Failed to allocate"  # C++ and OpenCV.
    r"|array is too big|paging file is too small"  # NumPy, and Windows itself.
)


def choose_device(name: str | None) -> torch.device:
    with blaming(f"the device {name!r} is not available"):
        device = torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))
        torch.zeros(1, device=device).item()
    return device


def is_out_of_memory(error: BaseException | None) -> bool:
    """Whether the error, or its cause, is so."""
    if error is None:
        return False
    named = isinstance(error, torch.OutOfMemoryError | MemoryError)
    numbered = isinstance(error, OSError) and error.errno == errno.ENOMEM
    # A refusal may quote a name of the user's.
    worded = not isinstance(error, Refusal) and bool(OUT_OF_MEMORY.search(str(error)))
    return named or numbered or worded or is_out_of_memory(error.__cause__)


def to_device(frames: Tensor, device: torch.device) -> Tensor:
    """From pinned memory, a copy to a GPU does not wait for the work that is queued there."""
    if frames.is_cpu and device.type == "cuda":
        # A copy of our own, since the caller may change its frames before they have crossed.
        pinned = torch.empty(frames.shape, dtype=frames.dtype, device="cpu", pin_memory=True)
        return pinned.copy_(frames).to(device, non_blocking=True)
    return frames.to(device)


@lru_cache(64)
def constant(values: tuple, device: torch.device, dtype: torch.dtype = torch.float32) -> Tensor:
    """On a tensor's device, and never to be changed. Sending it each time would wait for a GPU."""
    return torch.tensor(values, dtype=dtype, device=device)


def has_float64(frames: Tensor) -> bool:
    """Other devices, such as MPS, may not."""
    return frames.is_cpu or frames.is_cuda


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
    if device.type == "cuda":
        parents, settings = [backends, backends.cudnn], [backends.cuda.matmul, backends.cudnn.conv]
    else:
        parents, settings = [backends], [backends.mkldnn.matmul, backends.mkldnn.conv]
    with ExitStack() as undo:
        if any(each.fp32_precision not in ("ieee", "none") for each in settings):
            # A setting reads as its parent's until it is set, and writing that back would cut it
            # loose. From the top down, only those that have a value of their own are written.
            for each in parents + settings:
                if (before := each.fp32_precision) != "ieee":
                    undo.callback(setattr, each, "fp32_precision", before)
                    each.fp32_precision = "ieee"
        with torch.autocast(device.type, enabled=False):
            yield
