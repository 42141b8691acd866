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
from benchmark.tasks.task import Batch, Task

BUDGET_SECONDS, SLOW_SECONDS = 0.5, 5
FEWEST_CALLS, MOST_CALLS = 3, 50
MODE_DEPENDENT = nn.modules.dropout._DropoutNd, nn.modules.batchnorm._BatchNorm


def measure_cost(
    model: Callable[..., Any], task: Task, clips: Any, indices: list[int], device: torch.device
) -> Cost:
    """`indices` are the largest batch. The cost of one clip is that of its first."""
    modules = {model} if isinstance(model, nn.Module) else set()
    first, frames = task.cost_batch(clips, indices[:1])
    inputs = task.arguments(first, device)
    # A function may hold its networks anywhere, so they are found by watching them run.
    watching = nn.modules.module.register_module_forward_pre_hook(lambda seen, _: modules.add(seen))
    with watching, count_flops() as count:
        task.run(model, inputs)
    if any(each.training and isinstance(each, MODE_DEPENDENT) for each in modules):
        notice("The model ran dropout or batch norm in training mode; did you mean to call eval()?")
    tensors = {each for module in modules for each in module.parameters()} | count.parameters
    parameters = sum(each.numel() for each in tensors)

    single = _median_seconds(model, task, first, device)
    # A slow model gains little from a large batch, and would take minutes to time on one.
    batch = max(1, min(len(indices), int(BUDGET_SECONDS / single)))
    batched = single
    if batch > 1:
        batched = _median_seconds(model, task, task.cost_batch(clips, indices[:batch])[0], device)
    return Cost(
        parameters=None if count.flops is None and not parameters else parameters,
        flops_per_clip=count.flops,
        ms_per_clip=1000 * single,
        clips_per_second=batch / batched,
        batch_size=batch,
        frames=frames,
    )


def _median_seconds(
    model: Callable[..., Any], task: Task, batch: Batch, device: torch.device
) -> float:
    """The first call warms up, and is left out, unless it is so slow that it can stand alone."""
    times: list[float] = []
    while len(times) <= FEWEST_CALLS or (sum(times) < BUDGET_SECONDS and len(times) <= MOST_CALLS):
        inputs = task.arguments(batch, device)
        synchronise(device)
        start = time.perf_counter()
        task.run(model, inputs)
        synchronise(device)
        times.append(time.perf_counter() - start)
        if times[0] > SLOW_SECONDS and len(batch.indices) == 1:
            return times[0]
    return statistics.median(times[1:])
