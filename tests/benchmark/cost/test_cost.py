import pytest
import torch
import torch.nn.functional as F
from torch import nn

import benchmark
from benchmark.cost.flops import count_flops

X = torch.ones(1, 64, 64)


def flops_of(work):
    with torch.no_grad(), count_flops() as count:
        work()
    return count.flops


@pytest.mark.parametrize(
    ("layer", "expected"),
    [
        (nn.TransformerEncoderLayer(64, 4, 128, batch_first=True), 3_145_728 + 4 * 64 * 64 * 128),
        (nn.LSTM(64, 32, 2, batch_first=True), 2 * 64 * 4 * 32 * (96 + 64)),
        (nn.LSTM(64, 32, bidirectional=True, bias=False), 2 * 2 * 64 * 4 * 32 * 96),
        (nn.GRU(64, 32, batch_first=True), 2 * 64 * 3 * 32 * 96),
        (nn.Conv1d(64, 8, 3, padding=1, groups=2), 2 * 64 * 8 * 32 * 3),
    ],
)
def test_layers_in_eval_mode(layer, expected):
    assert flops_of(lambda: layer.eval()(X)) == expected


def test_a_compiled_model():
    compiled = torch.compile(nn.Linear(64, 8), backend="eager")
    compiled(X)
    assert flops_of(lambda: compiled(X)) == 2 * 64 * 64 * 8


def test_attention():
    attention = nn.MultiheadAttention(64, 4, batch_first=True).eval()
    assert flops_of(lambda: attention(X, X, X, need_weights=False)) == 3_145_728
    heads = X.view(1, 4, 64, 16)
    assert flops_of(lambda: F.scaled_dot_product_attention(heads, heads, heads)) == 4 * 64**3


def test_a_linear_system():
    assert flops_of(lambda: torch.linalg.solve(torch.eye(6), torch.ones(6, 4))) == 144 + 288


def test_a_depthwise_backward_pass_costs_twice_its_forward_pass():
    layer, x = nn.Conv2d(8, 8, 3, groups=8), torch.ones(1, 8, 6, 6, requires_grad=True)
    with count_flops() as count:
        layer(x).sum().backward()
    assert count.flops == 3 * 2 * 8 * 9 * 16


@pytest.mark.parametrize(
    "work", [lambda: X.numpy() @ X.numpy(), lambda: torch.fft.fft2(X), lambda: X.tolist()]
)
def test_unseen_work_is_unknown_not_zero(work):
    assert flops_of(work) is None


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_learned_queries(mode):
    layer, queries = nn.Linear(8, 4), nn.Parameter(torch.ones(3, 8))
    with mode(), count_flops() as count:
        layer(queries.expand(2, -1, -1))
    assert count.flops == 2 * 6 * 8 * 4


def test_a_function_that_hides_its_network_is_still_measured():
    shared = nn.Conv2d(10, 10, 1)
    gain = nn.Parameter(torch.zeros(1))

    def model(context, steps):
        return (gain * shared(shared(context[:, :, 0]))).sigmoid()[:, :, None]

    cost = benchmark.evaluate(model, limit=3, metrics="mse").cost
    assert (cost.parameters, cost.flops_per_clip) == (111, 2 * 2 * 100 * 4096)
    assert cost.ms_per_clip > 0
    assert cost.clips_per_second > 0
