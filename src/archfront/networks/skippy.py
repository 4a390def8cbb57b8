"""The Skippy builder (Lamers 2019): stacks of convolutions under chains of skips, with the thesis's parameter names."""

from collections.abc import Mapping
from typing import Any

from archfront.networks.graph import Graph
from archfront.networks.layers import Activation, Dense, Dropout, Features, MaxPool, Shape, square_conv
from archfront.networks.normalisation import normalised
from archfront.networks.skips import Chain, Skips

STACKS = 7
CHAINS = 5
DENSE_LAYERS = 2


def build_skippy(config: Mapping[str, Any], image: Shape, classes: int) -> Graph:
    graph = Graph(image)
    chains = [Chain(config[f"skstart_{c}"], config[f"skstep_{c}"]) for c in range(CHAINS)]
    skips = Skips(graph, chains, config["merge"], config["max_width_ratio"])
    activation = Activation(config["activation"])

    def convolved(node: int, index: int, stride: int = 1) -> int:
        node = graph.add(square_conv(config[f"filters_{index}"], config[f"k_{index}"], stride, bias=True), node)
        if config["merge_after_activation"]:
            return skips.point(graph.add(activation, node))
        return graph.add(activation, skips.point(node))

    def dropped(node: int, index: int) -> int:
        dropout = Dropout(config[f"dropout_{index}"])
        if config["skip_dropout"]:
            skips.note_dropout(dropout)
        return graph.add(dropout, node)

    node = dropped(skips.point(normalised(graph, config)), 0)
    for stack in range(STACKS):
        if config["prune"] and graph.shape(node)[:2] == (1, 1):
            break
        if not config[f"stack_{stack}"]:
            continue
        for _ in range(config[f"stack_{stack}"]):
            node = convolved(node, 2 * stack)
        stride = config[f"s_{stack}"]
        if config["max_pooling"]:
            window = config[f"k_{2 * stack + 1}"]
            node = graph.add(MaxPool((window, window), (stride, stride)), node)
        else:
            node = convolved(node, 2 * stack + 1, stride)
        node = dropped(node, stack + 1)

    node = graph.add(Features("mean" if config["global_pooling"] else "flatten"), node)
    for layer in range(DENSE_LAYERS):
        if units := config[f"dense_size_{layer}"]:
            node = dropped(graph.add(activation, graph.add(Dense(units), node)), STACKS + 1 + layer)
    graph.add(Dense(classes), node)
    return graph
