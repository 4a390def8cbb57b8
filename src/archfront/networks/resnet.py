"""The pre-activation CIFAR ResNet that the thesis compares itself with."""

from collections.abc import Mapping
from typing import Any

from archfront.networks.graph import Graph
from archfront.networks.layers import Activation, Add, BatchNorm, Dense, Features, Shape, square_conv
from archfront.networks.normalisation import normalised


def build_resnet(config: Mapping[str, Any], image: Shape, classes: int) -> Graph:
    graph = Graph(image)
    before = BatchNorm(), Activation("relu")
    node = graph.add(square_conv(config["width"], 3), normalised(graph, config))
    for stage in range(config["stages"]):
        width = config["width"] * 2**stage
        for repeat in range(config["repeats"]):
            stride = 2 if stage and not repeat else 1
            activated = graph.chain(node, *before)
            residual = graph.chain(activated, square_conv(width, 3, stride), *before, square_conv(width, 3))
            node = graph.add(
                Add(), residual, graph.add(square_conv(width, 1, stride), activated) if stride > 1 else node
            )
    graph.chain(node, *before, Features("mean"), Dense(classes))
    return graph
