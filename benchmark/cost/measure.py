"""Measures one model's parameters, FLOPs and speed."""

import statistics
import time
from collections.abc import Callable
from typing import Any

import torch
from torch import nn

from benchmark.cost.flops import count_flops
from benchmark.devices import synchronise
from benchmark.progress import notice
from benchmark.results.schema import Cost

BUDGET_SECONDS = 0.5
FEWEST_CALLS, MOST_CALLS = 3, 50
MODE_DEPENDENT = nn.modules.dropout._DropoutNd, nn.modules.batchnorm._BatchNorm


def measure_cost(
    model: Callable[..., Any],
    arguments: Callable[[int], tuple],
    largest_batch: int,
    device: torch.device,
) -> Cost:
    """`arguments(n)` gives fresh inputs for n clips, already on the device."""
    modules = {model} if isinstance(model, nn.Module) else set()
    inputs = arguments(1)
    # A function may hold its networks anywhere, so they are found by watching them run.
    watching = nn.modules.module.register_module_forward_pre_hook(lambda seen, _: modules.add(seen))
    with watching, count_flops() as count:
        model(*inputs)
    if any(each.training and isinstance(each, MODE_DEPENDENT) for each in modules):
        notice("The model ran dropout or batch norm in training mode; did you mean to call eval()?")
    tensors = {each for module in modules for each in module.parameters()} | count.parameters
    parameters = sum(each.numel() for each in tensors)

    single = _median_seconds(model, arguments, 1, device)
    # A slow model gains little from a large batch, and would take minutes to time on one.
    batch = max(1, min(largest_batch, int(BUDGET_SECONDS / single)))
    batched = _median_seconds(model, arguments, batch, device) if batch > 1 else single
    return Cost(
        parameters=None if count.flops is None and not parameters else parameters,
        flops_per_clip=count.flops,
        ms_per_clip=1000 * single,
        clips_per_second=batch / batched,
        batch_size=batch,
    )


def _median_seconds(
    model: Callable[..., Any], arguments: Callable[[int], tuple], clips: int, device: torch.device
) -> float:
    """The first call warms up, and is left out."""
    times: list[float] = []
    while len(times) <= FEWEST_CALLS or (sum(times) < BUDGET_SECONDS and len(times) <= MOST_CALLS):
        inputs = arguments(clips)
        synchronise(device)
        start = time.perf_counter()
        model(*inputs)
        synchronise(device)
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])
