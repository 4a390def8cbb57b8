"""A graph as a torch module."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from archfront.networks import layers
from archfront.networks.graph import Graph
from archfront.training.backbones import Backbone
from archfront.training.devices import CHANNELS_FIRST_DEVICES
from archfront.training.modules import module_for
from archfront.training.outcome import Exported

INFERENCE_VALUES = 2**23  # activations per batch: larger batches fall out of a processor's cache
NEGLIGIBLE = 1e-12
BACKBONE_BATCH = 16  # their weights are the larger part, and are read once a batch


class Network(nn.Module):
    """Takes N x C x H x W floats from 0 to 1, and gives logits. `nodes[n]` is the module of the graph's node n."""

    sharpness: float = 1  # a factor on the logits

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

    def on(self, device: torch.device | str) -> Self:
        """Moved there, and fit for a backward pass."""
        if torch.device(device).type in CHANNELS_FIRST_DEVICES:
            for module in self.modules():
                if isinstance(module, nn.BatchNorm2d | nn.MaxPool2d | nn.AvgPool2d | nn.AdaptiveAvgPool2d):
                    module.register_forward_pre_hook(lambda _, given: given[0].contiguous())
        return self.to(device)

    def forward(self, images: Tensor) -> Tensor:
        logits = self.value(len(self.nodes) - 1, images)
        return logits if self.sharpness == 1 else self.sharpness * logits

    def value(self, last: int, images: Tensor) -> Tensor:
        return self.values([last], {0: images})[0]

    def values(self, wanted: Sequence[int], given: Mapping[int, Tensor]) -> list[Tensor]:
        """Of the `wanted` nodes, from those of others."""
        values, needed = dict(given), self.graph.needed_for(wanted, given)
        for number, module in enumerate(self.nodes):
            if number in needed and number not in given:
                inputs = self.graph.nodes[number].inputs
                values[number] = module(*(values[source] for source in inputs))
                for source in inputs:
                    if self._last_reader[source] == number and source not in wanted:
                        values.pop(source, None)
        return [values[number] for number in wanted]

    def weights(self) -> dict[str, NDArray[Any]]:
        """Without those of frozen backbones."""
        own = {name: tensor for name, tensor in self.nodes.state_dict().items() if not name.startswith(self._frozen)}
        return {name: _flushed(tensor).cpu().numpy().copy(order="C") for name, tensor in own.items()}

    def load_weights(self, weights: Mapping[str, NDArray[Any]]) -> None:
        frozen = {name: tensor for name, tensor in self.nodes.state_dict().items() if name.startswith(self._frozen)}
        self.nodes.load_state_dict(frozen | {name: torch.tensor(array) for name, array in weights.items()})

    def exported_backbones(self, export: Callable[[Backbone], bytes] = Backbone.exported) -> Exported:
        return {number: export(module) for number, module in enumerate(self.nodes) if isinstance(module, Backbone)}

    def probabilities(self, images: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
        """For uint8 images, N x H x W x C. Leaves the network in evaluation mode."""
        self.eval()
        return torch.cat([self.predicted(batch, dtype)[0] for batch in images.split(self.batch_images)])

    @torch.no_grad()
    def predicted(self, batch: Tensor, dtype: torch.dtype = torch.float32) -> tuple[Tensor, Tensor]:
        """The same for one batch, with its embeddings. The network must be in evaluation mode."""
        device, wanted = next(self.parameters()).device, [len(self.nodes) - 1, self.graph.embedding]
        with torch.autocast(device.type, torch.bfloat16, enabled=dtype == torch.bfloat16):
            logits, features = self.values(wanted, {0: as_input(batch.to(device))})
        return self.graph.task.activated(self.sharpness * logits.float()), over_views(features, len(batch))

    @property
    def batch_images(self) -> int:
        """For predictions."""
        values = INFERENCE_VALUES * (1 if next(self.parameters()).is_cpu else 16)
        return max(BACKBONE_BATCH if self.graph.backbones else 4, values // self.graph.activations)


def over_views(features: Tensor, images: int) -> Tensor:
    """The mean over each image and any mirror image."""
    return features.float().flatten(1).unflatten(0, (-1, images)).mean(0)


def _flushed(tensor: Tensor) -> Tensor:
    """A long training shrinks a dead channel's weights to denormal numbers, on which processors are very slow."""
    return tensor.masked_fill(tensor.abs() < NEGLIGIBLE, 0)


def as_input(images: Tensor) -> Tensor:
    """From uint8 N x H x W x C, whose memory is channels-last already."""
    return images.permute(0, 3, 1, 2) / 255
