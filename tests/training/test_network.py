import copy
from itertools import product

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from configs import SPACES, graphs, lived_in
from hypothesis import given
from hypothesis import strategies as st
from pictures import textures

from archfront.networks import layers
from archfront.networks.auto import whitening_stem
from archfront.networks.graph import Graph
from archfront.networks.layers import Shape
from archfront.training.initialization import initialize
from archfront.training.modules import module_for
from archfront.training.network import Network, as_input


def network_of(image, *some):
    graph = Graph(image)
    graph.chain(0, *some)
    return Network(graph)


def padded(x, window, stride, value=0):
    totals = (max((-(-size // stride) - 1) * stride + window - size, 0) for size in x.shape[:1:-1])
    return F.pad(x, [side for total in totals for side in (total // 2, total - total // 2)], value=value)


@pytest.mark.parametrize("family", SPACES)
@given(data=st.data())
def test_the_module_has_the_graph_s_shapes_and_parameters(family, data):
    graph = data.draw(graphs(family))
    network, shapes = Network(graph), []
    for module in network.nodes[1:]:
        module.register_forward_hook(lambda _, __, out: shapes.append((*(out.shape[2:] or (1, 1)), out.shape[1])))
    network(as_input(torch.from_numpy(textures(3, graph.image)))).sum().backward()
    assert shapes == [node.shape for node in graph.nodes[1:]]
    assert sum(weight.numel() for weight in network.parameters()) == graph.parameters
    assert all(weight.grad is not None for weight in network.parameters() if weight.requires_grad)


@given(st.integers(1, 12), st.integers(1, 12), st.integers(1, 9), st.integers(1, 5), st.integers(1, 9))
def test_a_convolution_and_its_gradients_are_those_of_the_plain_padded_one(height, width, kernel, stride, channels):
    network = network_of(Shape(height, width, channels), layers.square_conv(8, kernel, stride, bias=True))
    plain = copy.deepcopy(network.nodes[1]).double()
    x = torch.randn(16, height, width, channels).permute(0, 3, 1, 2)
    ours = network(x)
    expected = F.conv2d(padded(x.double(), kernel, stride), plain.weight, plain.bias, stride)
    ours.square().mean().backward()
    expected.square().mean().backward()
    torch.testing.assert_close(ours, expected.float(), atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(network.nodes[1].weight.grad, plain.weight.grad.float(), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("stride", range(1, 6))
def test_a_pool_is_the_plain_padded_one(stride):
    for height, extra, window in product(range(1, 10), (0, 1, stride), range(1, 13)):
        pool = module_for(layers.MaxPool((window, window), (stride, stride)), Shape(height, height + extra, 2))
        x = torch.randn(2, 2, height, height + extra)
        assert torch.equal(pool(x), F.max_pool2d(padded(x, window, stride, -torch.inf), window, stride))


def test_a_pool_pads_after_and_with_minus_infinity():
    network = network_of(Shape(1, 3, 1), layers.MaxPool((2, 2), (2, 2)))
    assert network(torch.tensor([[[[-3.0, -2, -5]]]])).flatten().tolist() == [-2, -5]


def test_a_stochastic_join_is_random_in_training_and_its_mean_in_evaluation():
    graph = Graph(Shape(1, 1, 1))
    graph.add(layers.Shake(), 0, graph.add(layers.Activation("relu"), 0))
    network, x = Network(graph), -torch.ones(4000, 1, 1, 1)
    shaken = network(x)
    assert shaken.std() > 0.1
    assert float(shaken.mean()) == pytest.approx(-0.5, abs=0.02)
    assert (network.eval()(x) == -0.5).all()


def test_the_stem_gives_uncorrelated_features_of_unit_variance():
    images = (
        torch.randint(256, (200, 32, 32, 3), dtype=torch.uint8) // 2 + torch.from_numpy(textures(200, (32, 32, 3))) // 2
    )
    network = network_of(Shape(32, 32, 3), layers.DataNorm(), whitening_stem(Shape(32, 32, 3), 16))
    initialize(network, "muon", images)
    features = network(as_input(images))[:, :16].permute(0, 2, 3, 1).flatten(0, 2)
    torch.testing.assert_close(features.T @ features / len(features), torch.eye(16), atol=0.02, rtol=0)


def test_zca_follows_its_formula_in_evaluation_too():
    images = np.random.default_rng(0).integers(256, size=(400, 3, 2, 3), dtype=np.uint8)
    graph = Graph(Shape(3, 2, 3))
    graph.chain(0, layers.DataNorm(scale=False), layers.Zca(1e-3))
    flat = (images / 255 - (images / 255).mean((0, 1, 2))).reshape(400, -1)
    u, s, _ = np.linalg.svd(flat.T @ flat / 400)
    result = lived_in(graph, images).eval()(as_input(torch.from_numpy(images))).permute(0, 2, 3, 1).flatten(1)
    np.testing.assert_allclose(result, flat @ u @ np.diag(1 / np.sqrt(s + 1e-3)) @ u.T, atol=1e-3)


def test_each_image_is_centred_and_scaled_by_itself():
    result = network_of(Shape(9, 9, 3), layers.ImageNorm())(
        torch.rand(5, 3, 9, 9) * torch.arange(1, 6).view(-1, 1, 1, 1)
    )
    assert result.mean((1, 2, 3)).abs().max() < 1e-5
    assert result.std((1, 2, 3)).tolist() == pytest.approx([1] * 5, abs=0.01)


def test_weights_that_have_dwindled_to_nothing_are_kept_as_zeros():
    network = network_of(Shape(1, 1, 3), layers.Features("flatten"), layers.Dense(1))
    network.nodes[2].weight.data = torch.tensor([[1e-40, -1e-20, 2**-20]])
    assert network.weights()["2.weight"].tolist() == [[0, 0, 2**-20]]
