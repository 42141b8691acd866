"""Counts FLOPs as two per multiply-add in matrix products and convolutions.

Torch's own counter gives 0 for fused attention and recurrent kernels. Here attention runs as its
plain products, recurrent kernels have formulas, and any heavy work that still has none makes the
count unknown.
"""

import math
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.flop_counter import flop_registry, shape_wrapper

aten = torch.ops.aten
HEAVY = re.compile(
    r"conv(olution|\d|_)|mm(_|$)|matmul|linear$|attention|rnn|lstm|gru"
    r"|fft|linalg_(?!vector_norm|check_errors)|dist|sparse"
)
LIGHT_NAMESPACES = ("aten", "prim", "prims", "profiler", "c10d")
# The ways in which a tensor's values reach code that torch does not run.
EXITS = {"numpy", "tolist", "__array__", "__dlpack__", "data_ptr"}


@dataclass
class Count:
    flops: int | None = None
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


def _linear_system(matrix: Any, right: Any, *_: Any, **__: Any) -> int:
    """An LU factorisation, and two triangular solves for each column."""
    return 2 * math.prod(matrix) * matrix[-1] // 3 + 2 * matrix[-1] * math.prod(right)


FORMULAS: dict[Any, Callable[..., int]] = {
    aten.dot: lambda vector, *_, **__: 2 * math.prod(vector),
    aten.mv: lambda matrix, *_, **__: 2 * math.prod(matrix),
    aten.addmv: lambda _, matrix, *__, **___: 2 * math.prod(matrix),
    aten._linalg_solve_ex: _linear_system,
    aten.mkldnn_rnn_layer: _recurrent_layer,
    aten._cudnn_rnn: _cudnn_recurrent,
    aten.convolution_backward: _convolution_backward,
}


class _CountOperators(TorchDispatchMode):
    """In place of `FlopCounterMode`, whose module hooks fail on views of parameters."""

    def __init__(self, count: Count) -> None:
        super().__init__()
        self.count, self.total, self.complete = count, 0, True
        self.formulas = flop_registry | {key: shape_wrapper(each) for key, each in FORMULAS.items()}

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Skipping it would import it.

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.count.parameters.update(each for each in args if isinstance(each, torch.nn.Parameter))
        operator, kwargs = func.overloadpacket, kwargs or {}
        if operator not in self.formulas and func.namespace != "prim":
            # In inference mode, composite operators such as `linear` arrive whole.
            with self:
                if (output := func.decompose(*args, **kwargs)) is not NotImplemented:
                    return output
        output = func(*args, **kwargs)
        if operator in self.formulas:
            self.total += self.formulas[operator](*args, **kwargs, out_val=output)
        elif func.namespace not in LIGHT_NAMESPACES or HEAVY.search(operator.__name__):
            self.complete = False
        return output


class _WatchExits(TorchFunctionMode):
    left_torch = False

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        # Sizes and indices leave torch all the time; only a sizeable tensor carries work.
        if getattr(func, "__name__", "") in EXITS and args[0].numel() >= 64:
            self.left_torch = True
        return func(*args, **kwargs or {})


@contextmanager
def count_flops() -> Iterator[Count]:
    """Count the block's work. `flops` is set on leaving it, and stays None if any went unseen."""
    count = Count()
    operators, exits = _CountOperators(count), _WatchExits()
    # Nothing is compiled unless the compiler was imported, and importing it takes seconds.
    compiling = "torch._dynamo" in sys.modules
    uncompiled = torch.compiler.set_stance("force_eager") if compiling else nullcontext()
    fast_path = torch.backends.mha.get_fastpath_enabled()
    torch.backends.mha.set_fastpath_enabled(False)
    try:
        with (
            sdpa_kernel(SDPBackend.MATH),
            uncompiled,
            operators,
            exits,
        ):
            yield count
    finally:
        torch.backends.mha.set_fastpath_enabled(fast_path)
    if operators.complete and not exits.left_torch:
        count.flops = operators.total
