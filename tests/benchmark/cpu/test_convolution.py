import copy

import pytest
import torch
import torch.nn.functional as F

from baselines.layers import Conv3x3, Linear
from benchmark.cpu.convolution import FixedConvolution


@pytest.mark.parametrize(
    ("shape", "outputs", "kernel", "stride", "padding"),
    [
        ((3, 64, 13, 18), 80, 3, 1, 1),
        ((9, 72, 10, 7), 64, 3, 1, 0),
        ((1, 64, 75, 70), 64, 3, 1, 1),
        ((1, 64, 4, 4), 64, 3, 1, 1),
        ((2, 3, 31, 40), 16, 11, 4, 2),
    ],
)
@torch.no_grad()
def test_it_equals_a_float64_convolution(shape, outputs, kernel, stride, padding, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 1)  # Winograd, on any machine.
    torch.manual_seed(0)
    x = torch.randn(shape).to(memory_format=torch.channels_last)
    weight, bias = torch.randn(outputs, shape[1], kernel, kernel), torch.randn(outputs)
    expected = F.conv2d(x.double(), weight.double(), bias.double(), stride, padding)
    error = FixedConvolution(weight, bias, stride, padding)(x) - expected
    assert error.norm() < 3e-6 * expected.norm()


@torch.no_grad()
def test_weights_are_not_laid_out_again_when_the_input_changes_size(capfd):
    convolution = FixedConvolution(torch.randn(36 * 64, 64, 1, 1), None, groups=36)
    inputs = [torch.randn(1, cells, 1, 36 * 64).permute(0, 3, 1, 2) for cells in (16, 200)]
    for x in inputs:
        convolution(x)
    with torch.backends.mkldnn.verbose(torch.backends.mkldnn.VERBOSE_ON):
        for x in inputs:
            convolution(x)
    operations = [line for line in capfd.readouterr().out.splitlines() if ",exec," in line]
    assert [",convolution," in line for line in operations] == [True, True]


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
@pytest.mark.parametrize(
    "build", [lambda: Linear(8, 4), lambda: Conv3x3(8, "reflect"), lambda: Conv3x3(8, "zeros")]
)
def test_a_frozen_layer_equals_the_plain_one(build, mode):
    x = torch.randn(2, 8, 8, 8)
    with mode():
        layer = build().requires_grad_(False)
        torch.testing.assert_close(layer(x), super(type(layer), layer).forward(x))


@torch.no_grad()
def test_a_frozen_layer_follows_new_weights_and_can_be_copied():
    layer, other, x = Linear(8, 4).requires_grad_(False), Linear(8, 4), torch.randn(3, 8)
    layer(x)
    layer.load_state_dict(other.state_dict())
    torch.testing.assert_close(layer(x), other(x))
    torch.testing.assert_close(copy.deepcopy(layer)(x), other(x))
