"""A graph as a torch module."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from archfront.networks import layers
from archfront.networks.graph import Graph
from archfront.training.backbones import Backbone
from archfront.training.modules import module_for
from archfront.training.outcome import Exported

INFERENCE_VALUES = 2**23  # activations per batch: larger batches fall out of a processor's cache
NEGLIGIBLE = 1e-12
BACKBONE_BATCH = 16  # their weights are the larger part, and are read once a batch


class Network(nn.Module):
    """Takes N x C x H x W floats from 0 to 1, and gives logits. `nodes[n]` is the module of the graph's node n."""

    def __init__(self, graph: Graph, folder: Path = Path(), pretrained: bool = False) -> None:
        """`folder` has the files of the frozen backbones, and with `pretrained` those of the others too."""
        super().__init__()
        self.graph = graph
        self._last_reader = {source: number for number, node in enumerate(graph.nodes) for source in node.inputs}
        self._frozen = tuple(f"{number}." for number, layer in graph.backbones.items() if layer.frozen)
        self.nodes = nn.ModuleList([nn.Identity()])
        for node in graph.nodes[1:]:
            layer, given = node.layer, graph.shape(node.inputs[0])
            if isinstance(layer, layers.Backbone):
                self.nodes.append(Backbone(layer, given, folder / layer.file if layer.frozen or pretrained else None))
            else:
                self.nodes.append(module_for(layer, given))
        self.to(memory_format=torch.channels_last)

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
        """Without those of frozen backbones."""
        own = {name: tensor for name, tensor in self.nodes.state_dict().items() if not name.startswith(self._frozen)}
        return {name: _flushed(tensor).cpu().numpy().copy(order="C") for name, tensor in own.items()}

    def load_weights(self, weights: Mapping[str, NDArray[Any]]) -> None:
        frozen = {name: tensor for name, tensor in self.nodes.state_dict().items() if name.startswith(self._frozen)}
        self.nodes.load_state_dict(frozen | {name: torch.tensor(array) for name, array in weights.items()})

    def exported_backbones(self, export: Callable[[Backbone], bytes] = Backbone.exported) -> Exported:
        return {number: export(module) for number, module in enumerate(self.nodes) if isinstance(module, Backbone)}

    @torch.no_grad()
    def probabilities(self, images: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
        """For uint8 images, N x H x W x C. Leaves the network in evaluation mode."""
        self.eval()
        device = next(self.parameters()).device
        least = BACKBONE_BATCH if self.graph.backbones else 4
        size = max(least, INFERENCE_VALUES * (1 if device.type == "cpu" else 16) // self.graph.activations)
        with torch.autocast(device.type, torch.bfloat16, enabled=dtype == torch.bfloat16):
            return torch.cat([self(as_input(batch.to(device))).float().softmax(1) for batch in images.split(size)])


def _flushed(tensor: Tensor) -> Tensor:
    """A long training shrinks a dead channel's weights to denormal numbers, on which processors are very slow."""
    return tensor.masked_fill(tensor.abs() < NEGLIGIBLE, 0)


def as_input(images: Tensor) -> Tensor:
    """From uint8 N x H x W x C, whose memory is channels-last already."""
    return images.permute(0, 3, 1, 2) / 255
