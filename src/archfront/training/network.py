"""A graph as a torch module."""

from collections.abc import Mapping
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from archfront.networks.graph import Graph
from archfront.training.modules import module_for

INFERENCE_VALUES = 2**23  # activations per batch: larger batches fall out of a processor's cache


class Network(nn.Module):
    """Takes N x C x H x W floats from 0 to 1, and gives logits. `nodes[n]` is the module of the graph's node n."""

    def __init__(self, graph: Graph) -> None:
        super().__init__()
        self.graph = graph
        self._last_reader = {source: number for number, node in enumerate(graph.nodes) for source in node.inputs}
        self.nodes = nn.ModuleList([nn.Identity()])
        self.nodes.extend(module_for(node.layer, graph.shape(node.inputs[0])) for node in graph.nodes[1:])
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, images: Tensor) -> Tensor:
        return self.value(len(self.nodes) - 1, images)

    def value(self, last: int, images: Tensor) -> Tensor:
        """Of node `last`."""
        values = {0: images}
        for number, module in enumerate(self.nodes):
            if 0 < number <= last:
                inputs = self.graph.nodes[number].inputs
                values[number] = module(*(values[source] for source in inputs))
                for source in inputs:
                    if self._last_reader[source] == number:
                        values.pop(source, None)
        return values[last]

    def weights(self) -> dict[str, NDArray[Any]]:
        return {name: tensor.cpu().numpy().copy(order="C") for name, tensor in self.nodes.state_dict().items()}

    def load_weights(self, weights: Mapping[str, NDArray[Any]]) -> None:
        self.nodes.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})

    @torch.no_grad()
    def probabilities(self, images: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
        """For uint8 images, N x H x W x C. Leaves the network in evaluation mode."""
        self.eval()
        device = next(self.parameters()).device
        size = max(4, INFERENCE_VALUES * (1 if device.type == "cpu" else 16) // self.graph.activations)
        with torch.autocast(device.type, torch.bfloat16, enabled=dtype == torch.bfloat16):
            return torch.cat([self(as_input(batch.to(device))).float().softmax(1) for batch in images.split(size)])


def as_input(images: Tensor) -> Tensor:
    """From uint8 N x H x W x C, whose memory is channels-last already."""
    return images.permute(0, 3, 1, 2) / 255
