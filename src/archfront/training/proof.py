"""An accelerator proves itself before it trains: a faulty kernel gives wrong gradients and no error."""

import torch
import torch.nn.functional as F
from torch import Tensor

from archfront.networks.graph import Graph
from archfront.networks.layers import Activation, BatchNorm, Conv, Dense, Features, MaxPool, Shape
from archfront.training.network import Network, as_input

IMAGES, CLASSES = 16, 4
MAX_DEVIATION = 0.3  # TensorFloat-32 changes which pixel wins some pools. The known faults are several times off


def small_graph() -> Graph:
    graph, block = Graph(Shape(16, 16, 3)), (Conv(16, (3, 3), bias=False), BatchNorm(), Activation("gelu"))
    graph.chain(0, *block, MaxPool((2, 2), (2, 2)), *block, Features("mean"), Dense(CLASSES))
    return graph


def prove(device: str) -> None:
    """Raises unless one small step there has the processor's gradients."""
    pairs = zip(_gradients(device), _gradients("cpu"), strict=True)
    deviation = float(torch.stack([(found - right).norm() / right.norm() for found, right in pairs]).max())
    if not deviation <= MAX_DEVIATION:
        raise ArithmeticError(f"its gradients differ from the processor's by {deviation:.0%}")


def _gradients(device: str) -> list[Tensor]:
    torch.manual_seed(0)
    network = Network(graph := small_graph()).on(device)
    images = torch.randint(256, (IMAGES, *graph.image), dtype=torch.uint8).to(device)
    loss = F.cross_entropy(network(as_input(images)), (torch.arange(IMAGES) % (CLASSES - 1)).to(device))
    return [gradient.cpu() for gradient in torch.autograd.grad(loss, [*network.parameters()])]
