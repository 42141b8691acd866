import copy

import pytest
import torch
import torch.nn.functional as F

from baselines.layers import Conv3x3, Linear
from benchmark.cpu_convolution import FixedConvolution


@pytest.mark.parametrize(
    ("shape", "outputs", "kernel", "stride", "padding"),
    [
        ((3, 8, 13, 18), 256, 3, 1, 1),
        ((9, 8, 10, 7), 256, 3, 1, 0),
        ((1, 8, 4, 4), 256, 3, 1, 1),
        ((2, 3, 31, 40), 16, 11, 4, 2),
    ],
)
@torch.no_grad()
def test_it_equals_a_float64_convolution(shape, outputs, kernel, stride, padding):
    torch.manual_seed(0)
    x = torch.randn(shape).to(memory_format=torch.channels_last)
    weight, bias = torch.randn(outputs, shape[1], kernel, kernel), torch.randn(outputs)
    expected = F.conv2d(x.double(), weight.double(), bias.double(), stride, padding)
    error = FixedConvolution(weight, bias, stride, padding)(x) - expected
    assert error.norm() < 3e-6 * expected.norm()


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
