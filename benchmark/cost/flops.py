"""Counts FLOPs as two per multiply-add in matrix products and convolutions.

Torch's own counter gives 0 for fused attention and recurrent kernels. Here attention runs as its
plain products, recurrent kernels have formulas, and any heavy work that still has none
makes the count unknown.
"""

import math
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.flop_counter import FlopCounterMode, flop_registry

aten = torch.ops.aten
HEAVY = re.compile(
    r"conv(olution|\d|_)|mm(_|$)|matmul|linear$|attention|rnn|lstm|gru|fft|linalg_(?!vector_norm)|dist|sparse"
)
# The ways in which a tensor's values reach code that torch does not run.
EXITS = {"numpy", "tolist", "__array__", "__dlpack__", "data_ptr"}


@dataclass
class Count:
    flops: int | None = None
    left_torch: bool = False
    uncounted: set[str] = field(default_factory=set)
    # Those that the work read, whether or not a module holds them.
    parameters: set[torch.nn.Parameter] = field(default_factory=set)


def _convolution_backward(
    grad_shape: Any, x_shape: Any, w_shape: Any, *arguments: Any, **_: Any
) -> int:
    # Torch's formula overlooks groups in the weight's gradient.
    transposed, wanted = arguments[4], arguments[-1]
    shape = x_shape if transposed else grad_shape
    return 2 * math.prod(w_shape) * shape[0] * math.prod(shape[2:]) * sum(wanted[:2])


def _recurrent_layer(x_shape: Any, input_weight: Any, state_weight: Any, *_: Any, **__: Any) -> int:
    return 2 * math.prod(x_shape[:-1]) * (math.prod(input_weight) + math.prod(state_weight))


def _cudnn_recurrent(x_shape: Any, weights: Any, *_: Any, **__: Any) -> int:
    return 2 * math.prod(x_shape[:-1]) * sum(math.prod(each) for each in weights if len(each) == 2)


FORMULAS: dict[Any, Callable[..., int]] = {
    aten.dot: lambda vector, *_, **__: 2 * math.prod(vector),
    aten.mv: lambda matrix, *_, **__: 2 * math.prod(matrix),
    aten.addmv: lambda _, matrix, *__, **___: 2 * math.prod(matrix),
    aten.mkldnn_rnn_layer: _recurrent_layer,
    aten._cudnn_rnn: _cudnn_recurrent,
    aten.convolution_backward: _convolution_backward,
}


class _WatchOperators(TorchDispatchMode):
    def __init__(self, count: Count) -> None:
        super().__init__()
        self.count = count

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.count.parameters.update(each for each in args if isinstance(each, torch.nn.Parameter))
        operator = func.overloadpacket
        foreign = func.namespace not in ("aten", "prim", "prims", "profiler", "c10d")
        known = operator in flop_registry or operator in FORMULAS
        if not known and (foreign or HEAVY.search(operator.__name__)):
            self.count.uncounted.add(operator.__name__)
        return func(*args, **kwargs or {})


class _WatchExits(TorchFunctionMode):
    def __init__(self, count: Count) -> None:
        super().__init__()
        self.count = count

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        # Sizes and indices leave torch all the time; only a sizeable tensor carries work.
        if getattr(func, "__name__", "") in EXITS and args[0].numel() >= 64:
            self.count.left_torch = True
        return func(*args, **kwargs or {})


@contextmanager
def count_flops() -> Iterator[Count]:
    """Count the block's work. `flops` is set on leaving it, and stays None if any went unseen."""
    count = Count()
    counter = FlopCounterMode(display=False, custom_mapping=FORMULAS)
    with ExitStack() as stack:
        stack.callback(
            torch.backends.mha.set_fastpath_enabled, torch.backends.mha.get_fastpath_enabled()
        )
        torch.backends.mha.set_fastpath_enabled(False)
        for context in (
            sdpa_kernel(SDPBackend.MATH),
            torch.compiler.set_stance("force_eager"),
            _WatchOperators(count),
            counter,
            _WatchExits(count),
        ):
            stack.enter_context(context)
        yield count
    if not (count.left_torch or count.uncounted):
        count.flops = counter.get_total_flops()
