import pytest
import torch
import torch.nn.functional as F
from configs import random_config
from hypothesis import given
from hypothesis import strategies as st

from archfront.networks.families import build
from archfront.networks.layers import Shape
from archfront.training.network import Network
from archfront.training.winograd import convolved


def assert_near(got, expected, share):
    assert (got - expected).norm() <= share * expected.norm() + 1e-5


@given(st.integers(1, 3), st.integers(1, 5), st.integers(1, 5), st.integers(1, 35), st.integers(1, 35))
def test_it_gives_the_values_and_gradients_of_a_direct_convolution(images, channels, filters, height, width):
    torch.manual_seed(0)
    x = torch.randn(images, channels, height, width, requires_grad=True)
    weight = torch.randn(filters, channels, 3, 3, requires_grad=True)
    pull = torch.randn(images, filters, height, width)
    tiled, direct = (
        (y, *torch.autograd.grad(y, (x, weight), pull)) for y in (convolved(x, weight), F.conv2d(x, weight, padding=1))
    )
    for got, expected in zip(tiled, direct, strict=True):
        assert_near(got, expected, 5e-4)


@pytest.mark.parametrize("seed", range(12))
def test_a_network_trains_on_tiles_as_it_does_in_double_precision_without(seed):
    config = random_config("auto", seed, width=40, growth=1.3, stacks=3, depth=3, first_stack=True, activation="silu")
    torch.manual_seed(0)
    network = Network(build("auto", config, Shape(24 + seed, 32, 3), 4))
    assert any(getattr(module, "tiled", False) for module in network.nodes)
    images = torch.rand(6, 3, 24 + seed, 32)

    def step(dtype):
        torch.manual_seed(1)
        logits = network.to(dtype)(images.to(dtype))
        gradients = torch.autograd.grad(logits.square().sum(), [p for p in network.parameters() if p.requires_grad])
        return logits, torch.cat([gradient.flatten() for gradient in gradients])

    (logits, gradient), (exact_logits, exact_gradient) = step(torch.float32), step(torch.float64)
    assert_near(logits, exact_logits, 2e-3)
    assert_near(gradient, exact_gradient, 0.1)  # rounding moves the odd maximum to another pixel
