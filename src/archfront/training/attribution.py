"""Where in a picture a network finds a class: class activation maps, from the gradient at the maps that it pools."""

from contextlib import ExitStack

import torch
import torch.nn.functional as F
from torch import Tensor

from archfront.networks.graph import Graph
from archfront.networks.layers import Backbone, Features
from archfront.training.network import Network, as_input

MIN_POSITIONS = 16  # of a map that can show a place


@torch.enable_grad()
def class_activations(network: Network, pixels: Tensor, target: int) -> Tensor:
    """For each pixel of one uint8 image, how much more its place speaks for the class than the average place."""
    graph, maps = network.eval().graph, []
    image = as_input(pixels[None].to(next(network.parameters()).device)).requires_grad_()
    with ExitStack() as hooks:
        for number in graph.backbones:  # each tap passes through it on its way to the pooling
            expansion = network.nodes[number].get_submodule("expansion")
            hooks.enter_context(expansion.register_forward_hook(lambda _, __, output: maps.append(output)))
        logits, *own = network.values([len(graph.nodes) - 1, *_pooled_nodes(graph)], {0: image})
    maps += own
    # A place's own gradient finds a small spot, but credits a maximum to one place alone. The mean shows whole things.
    both = image.new_zeros(2, *image.shape[2:])
    for values, gradient in zip(maps, torch.autograd.grad(graph.task.evidence(logits, target), maps), strict=True):
        centred = (values - values.mean((2, 3), keepdim=True)).detach()
        views = torch.stack([(each * centred).sum(1) for each in (gradient, gradient.mean((2, 3), keepdim=True))], 1)
        density = centred[0, 0].numel() * (views[0] + views[1:].flip(3).sum(0))
        both += F.interpolate(density[None], image.shape[2:], mode="bilinear")[0]
    return (both / both.square().mean((1, 2), keepdim=True).sqrt().clamp(min=1e-12)).sum(0)


def _pooled_nodes(graph: Graph) -> list[int]:
    """Before each pooling of a network from scratch, its last map that is large enough."""
    found = set()
    for number in (node.inputs[0] for node in graph.nodes if isinstance(node.layer, Features)):
        while (node := graph.nodes[number]).inputs and node.shape.height * node.shape.width < MIN_POSITIONS:
            if isinstance(node.layer, Backbone):
                break
            number = node.inputs[0]
        else:
            found.add(number)
    return sorted(found)
