"""A network as a list of nodes, with its size, work and memory known before anything is allocated."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import asdict, dataclass
from math import prod
from typing import Any

from archfront.networks.layers import (
    Add,
    Backbone,
    Concat,
    Conv,
    Dense,
    Features,
    Input,
    Layer,
    Mirror,
    Resize,
    Shape,
    Unmirror,
    Vote,
)
from archfront.task import ONE_LABEL, Task, task_with

FLOAT_BYTES = 4
NODE_BYTES, INT8_NODE_BYTES, INT8_CHANNEL_BYTES = 150, 250, 14
MIN_INT8_VALUES = 600  # a smaller tensor stays in floats: it would save little, and the first layers are the touchiest


@dataclass(frozen=True)
class Node:
    layer: Layer
    inputs: tuple[int, ...]
    shape: Shape
    parameters: int = 0
    macs: int = 0  # for one view
    views: int = 1


class Graph:
    """Node 0 is the image, every node reads earlier ones, and the last gives one logit per class."""

    def __init__(self, image: Shape, task: Task = ONE_LABEL) -> None:
        self.nodes, self.task = [Node(Input(), (), image)], task

    def add(self, layer: Layer, *inputs: int) -> int:
        """Append a layer, and return its node's number."""
        shapes, views = [self.shape(number) for number in inputs], layer.views(self.nodes[inputs[0]].views)
        costs = layer.parameters(shapes[0]), layer.macs(shapes[0])
        self.nodes.append(Node(layer, inputs, layer.shape(*shapes), *costs, views))
        return len(self.nodes) - 1

    def embed(self, other: "Graph", image: int) -> list[int]:
        """Append a whole graph that reads the node `image`. Returns the new number of each of its nodes."""
        numbers = [image]
        for node in other.nodes[1:]:
            numbers.append(self.add(node.layer, *(numbers[source] for source in node.inputs)))
        return numbers

    @classmethod
    def joined(cls, members: Sequence["Graph"], join: Layer) -> tuple["Graph", list[list[int]]]:
        """It takes the largest of their inputs. With it come the new numbers of each member's nodes."""
        graph = cls(max((member.image for member in members), key=prod), members[0].task)
        numbers = [graph.embed(member, graph.resized(member.image)) for member in members]
        graph.add(join, *(own[-1] for own in numbers))
        return graph, numbers

    def resized(self, shape: Shape) -> int:
        """The node that has the image in this shape."""
        return 0 if shape == self.image else self.add(Resize(shape[:2]), 0)

    def with_mirror(self) -> "Graph":
        """Its predictions average the logits of the image and of its mirror image. Each node moves up by one."""
        graph = Graph(self.image, self.task)
        graph.add(Unmirror(), graph.embed(self, graph.add(Mirror(), 0))[-1])
        return graph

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
        return sum(node.views * node.macs for node in self.nodes)

    @property
    def mirrored(self) -> bool:
        return any(node.views > 1 for node in self.nodes)

    @property
    def backbones(self) -> dict[int, Backbone]:
        return {number: node.layer for number, node in enumerate(self.nodes) if isinstance(node.layer, Backbone)}

    @property
    def licences(self) -> dict[str, str]:
        """Of its backbones, by name."""
        return {layer.name: layer.licence for layer in self.backbones.values()}

    @property
    def conv_layers(self) -> int:
        return sum(isinstance(node.layer, Conv) for node in self.nodes)

    @property
    def features(self) -> int:
        """The length of the vector that enters the first dense layer."""
        return next(node.shape.channels for node in self.nodes if isinstance(node.layer, Features))

    @property
    def head_weights(self) -> tuple[str, str]:
        """The names of those of the last dense layer, which have a row for each class."""
        last = max(number for number, node in enumerate(self.nodes) if isinstance(node.layer, Dense))
        return f"{last}.weight", f"{last}.bias"

    @property
    def embedding(self) -> int:
        """The node that the last dense layer reads. Of several members, a probe's, or else the first's."""

        def of_members(number: int) -> list[int]:
            node = self.nodes[number]
            if isinstance(node.layer, Add | Vote | Unmirror):
                return [found for source in node.inputs for found in of_members(source)]
            return [node.inputs[0] if isinstance(node.layer, Dense) else number]

        return max(of_members(len(self.nodes) - 1), key=lambda number: bool(self.frozen_before(number)))

    def needed_for(self, wanted: Iterable[int], given: Container[int] = ()) -> set[int]:
        """Those nodes and all that lead to them, back as far as the `given` ones."""
        needed = set(wanted)
        for number in reversed(range(len(self.nodes))):
            needed.update(self.nodes[number].inputs if number in needed and number not in given else ())
        return needed

    def frozen_before(self, number: int) -> list[int]:
        """The frozen backbones whose features a node holds unchanged, in their order."""
        layer, inputs = self.nodes[number].layer, self.nodes[number].inputs
        if isinstance(layer, Features | Concat):
            return [found for source in inputs for found in self.frozen_before(source)]
        return [number] if isinstance(layer, Backbone) and layer.frozen else []

    @property
    def activations(self) -> int:
        """Values computed for one image."""
        return sum(prod(node.shape) for node in self.nodes) + sum(layer.values for layer in self.backbones.values())

    def file_bytes(self, int8: bool = False) -> int:
        """Of its ONNX file without the metadata: an estimate that errs upwards."""
        total = 0
        for node in self.nodes:
            if isinstance(layer := node.layer, Backbone):
                total += layer.weights * (1 if int8 else FLOAT_BYTES) + layer.overhead
            elif int8 and node.parameters >= MIN_INT8_VALUES and isinstance(layer, Conv | Dense):
                total += node.parameters + INT8_CHANNEL_BYTES * node.shape.channels + INT8_NODE_BYTES
            else:
                total += FLOAT_BYTES * node.parameters + (INT8_NODE_BYTES if int8 else NODE_BYTES)
        return total + 2 * NODE_BYTES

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
        return {"input": list(self.image), "layers": layers, "several_labels": self.task.several}

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> "Graph":
        kinds = {kind.__name__: kind for kind in Layer.__subclasses__()}
        graph = cls(Shape(*content["input"]), task_with(content.get("several_labels")))
        for entry in content["layers"]:
            fields: dict[str, Any] = {
                key: tuple(value) if isinstance(value, list) else value for key, value in entry.items()
            }
            kind, inputs = kinds[fields.pop("layer")], fields.pop("inputs")
            graph.add(kind(**fields), *inputs)
        return graph
