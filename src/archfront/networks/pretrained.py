"""Networks around pretrained backbones: a probe on frozen ones, and a fine-tune of one."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from archfront.networks.graph import INT8_CHANNEL_BYTES, INT8_NODE_BYTES, Graph
from archfront.networks.layers import Backbone, BatchNorm, Concat, Dense, Dropout, Features, Shape

STAGES = 4  # the places at which any backbone may be tapped or cut


@dataclass(frozen=True)
class Stage:
    """The costs are those of the backbone up to here."""

    index: int
    width: int
    weights: int
    tensors: int
    work: float  # for each pixel
    values: float
    overhead: int = 0
    positions: float = 0  # of its map, for each pixel


@dataclass(frozen=True)
class Pretrained:
    name: str
    licence: str
    architecture: str
    digest: str
    mean: tuple[float, ...]
    deviation: tuple[float, ...]
    stride: int = 32
    has_batch_norm: bool = False
    stages: tuple[Stage, ...] = ()
    by_blocks: bool = False

    def shape(self, stored: Shape, size: int) -> Shape:
        """About as many pixels as a square of that side, in the pictures' proportions and in whole strides."""
        scale = size / math.sqrt(stored.height * stored.width)
        height, width = (max(1, round(scale * side / self.stride)) * self.stride for side in stored[:2])
        return Shape(height, width, stored.channels)

    def layer(self, shape: Shape, cut: int, taps: int, **training: Any) -> Backbone:
        """Its first `cut` stages, of which the last `taps` skip to the head."""
        tapped, pixels = self.stages[:cut][-taps:], shape.height * shape.width
        last, source = tapped[-1], (self.name, self.licence, self.architecture, self.digest, self.mean, self.deviation)
        indices, widths = tuple(stage.index for stage in tapped), tuple(stage.width for stage in tapped)
        costs = last.weights, round(last.work * pixels), round(last.values * pixels)
        return Backbone(*source, indices, widths, *costs, by_blocks=self.by_blocks, overhead=last.overhead, **training)


def probed(config: Mapping[str, Any]) -> dict[str, tuple[int, int, int]]:
    """The size, the cut and the taps of each backbone in a probe's configuration."""
    names = [key.removesuffix(":cut") for key, cut in config.items() if key.endswith(":cut") and cut]
    return {name: (config[f"{name}:size"], config[f"{name}:cut"], config[f"{name}:taps"]) for name in names}


def build_probe(config: Mapping[str, Any], backbones: Mapping[str, Pretrained], stored: Shape, classes: int) -> Graph:
    shapes = {name: backbones[name].shape(stored, size) for name, (size, _, _) in probed(config).items()}
    graph = Graph(_input(stored, *shapes.values()))
    nodes = [
        graph.add(backbones[name].layer(shapes[name], cut, taps), graph.resized(shapes[name]))
        for name, (_, cut, taps) in probed(config).items()
    ]
    graph.chain(graph.add(Concat(), *nodes) if len(nodes) > 1 else nodes[0], Features("flatten"), Dense(classes))
    return graph


def build_fine_tune(
    config: Mapping[str, Any], backbones: Mapping[str, Pretrained], stored: Shape, classes: int
) -> Graph:
    backbone = backbones[config["backbone"]]
    graph = Graph(_input(stored, shape := backbone.shape(stored, config["side"])))
    held = backbone.stages[config["held_stages"] - 1].tensors if config["held_stages"] else 0
    layer = backbone.layer(shape, config["cut"], config["taps"], frozen=False, held=held)
    if channels := config.get("expansion"):
        layer = _expanded(layer, backbone.stages[config["cut"] - 1], shape, channels)
    graph.chain(graph.resized(shape), layer, BatchNorm(), Features("flatten"), Dropout(0.2), Dense(classes))
    return graph


def _expanded(layer: Backbone, last: Stage, shape: Shape, channels: int) -> Backbone:
    """A mobile network's stages end in a few channels with no activation, of which pooling keeps too little."""
    given, positions = last.width // 2, round(last.positions * shape.height * shape.width)
    costs: dict[str, Any] = {
        "weights": layer.weights + (given + 2) * channels,
        "work": layer.work + given * channels * positions,
        "values": layer.values + 3 * channels * positions,
        "overhead": layer.overhead + INT8_NODE_BYTES + INT8_CHANNEL_BYTES * channels,
    }
    return replace(layer, taps=layer.taps[-1:], widths=(2 * channels,), expansion=channels, **costs)


def _input(stored: Shape, first: Shape, *others: Shape) -> Shape:
    """Each backbone's pixels come from the stored ones in one step, as they did when its head was fitted."""
    return first if set(others) <= {first} and first.height <= stored.height and first.width <= stored.width else stored
