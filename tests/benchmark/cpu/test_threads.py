import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from benchmark.cpu.threads import even_runs, in_parallel


def test_each_piece_has_one_thread_and_everyone_else_keeps_theirs():
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        seen = in_parallel(lambda piece: (piece, torch.get_num_threads()), range(7))
        with ThreadPoolExecutor(1) as later:
            assert torch.get_num_threads() == later.submit(torch.get_num_threads).result() == 3
    finally:
        torch.set_num_threads(before)
    assert seen == [(piece, 1) for piece in range(7)]


def test_importing_allocates_nothing_large_and_needs_no_private_name():
    script = """
import tracemalloc, cv2, torch
import benchmark.devices, benchmark.files.hub
del torch.utils._python_dispatch.is_in_torch_dispatch_mode
tracemalloc.start()
from baselines.common.layers import Linear
import benchmark.metrics
assert tracemalloc.get_traced_memory()[1] < 2**24
with torch.no_grad():
    layer, x = Linear(4, 2), torch.ones(3, 4)
    assert torch.allclose(layer(x), x @ layer.weight.T + layer.bias, atol=1e-6)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("count", [0, 1, 4, 9, 20])
def test_even_runs_cover_everything_once_and_differ_by_one_at_most(count):
    parts = [range(9)[run] for run in even_runs(9, count)]
    assert [n for part in parts for n in part] == list(range(9))
    assert len(parts) == min(max(count, 1), 9)
    assert max(map(len, parts)) - min(map(len, parts)) <= 1
