"""A network as a list of nodes, with its size, work and memory known before anything is allocated."""

from copy import copy
from dataclasses import asdict, dataclass
from math import prod
from typing import Any

from archfront.networks.layers import Conv, Features, Input, Layer, Shape

FLOAT_BYTES = 4


@dataclass(frozen=True)
class Node:
    layer: Layer
    inputs: tuple[int, ...]
    shape: Shape
    parameters: int = 0
    macs: int = 0


class Graph:
    """Node 0 is the image, every node reads earlier ones, and the last gives one logit per class."""

    def __init__(self, image: Shape) -> None:
        self.nodes = [Node(Input(), (), image)]
        self.mirrored = False  # a prediction averages the logits of the image and of its mirror image

    def with_mirror(self) -> "Graph":
        graph = copy(self)
        graph.mirrored = True
        return graph

    def add(self, layer: Layer, *inputs: int) -> int:
        """Append a layer, and return its node's number."""
        shapes = [self.nodes[number].shape for number in inputs]
        self.nodes.append(Node(layer, inputs, layer.shape(*shapes), layer.parameters(shapes[0]), layer.macs(shapes[0])))
        return len(self.nodes) - 1

    def chain(self, node: int, *layers: Layer) -> int:
        """Append layers that follow one another."""
        for layer in layers:
            node = self.add(layer, node)
        return node

    def shape(self, node: int) -> Shape:
        return self.nodes[node].shape

    @property
    def image(self) -> Shape:
        return self.shape(0)

    @property
    def parameters(self) -> int:
        return sum(node.parameters for node in self.nodes)

    @property
    def macs(self) -> int:
        """Multiply-accumulates to predict one image."""
        return (1 + self.mirrored) * sum(node.macs for node in self.nodes)

    @property
    def conv_layers(self) -> int:
        return sum(isinstance(node.layer, Conv) for node in self.nodes)

    @property
    def features(self) -> int:
        """The length of the vector that enters the first dense layer."""
        return next(node.shape.channels for node in self.nodes if isinstance(node.layer, Features))

    @property
    def activations(self) -> int:
        """Values computed for one image."""
        return sum(prod(node.shape) for node in self.nodes)

    def training_bytes(self, batch_size: int) -> int:
        """An estimate of the memory that training takes, in fp32."""
        # A weight comes with its gradient, two moments and a working copy. All activations are kept for the backward
        # pass; their gradients, pooling indices and the allocator's slack take about as much again.
        return FLOAT_BYTES * (5 * self.parameters + 2 * batch_size * self.activations)

    def to_json(self) -> dict[str, Any]:
        layers = [
            {"layer": type(node.layer).__name__, "inputs": list(node.inputs), **asdict(node.layer)}
            for node in self.nodes[1:]
        ]
        return {"input": list(self.image), "layers": layers, "mirrored": self.mirrored}

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> "Graph":
        kinds = {kind.__name__: kind for kind in Layer.__subclasses__()}
        graph = cls(Shape(*content["input"]))
        for entry in content["layers"]:
            fields: dict[str, Any] = {
                key: tuple(value) if isinstance(value, list) else value for key, value in entry.items()
            }
            kind, inputs = kinds[fields.pop("layer")], fields.pop("inputs")
            graph.add(kind(**fields), *inputs)
        return graph.with_mirror() if content.get("mirrored") else graph
