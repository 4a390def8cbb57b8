"""The building block of Dutta et al., and the network that repeats it."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from archfront.networks.graph import Graph
from archfront.networks.layers import (
    Activation,
    Add,
    BatchNorm,
    Concat,
    Conv,
    Dense,
    Features,
    Layer,
    Shake,
    Shape,
    square_conv,
)
from archfront.networks.normalisation import normalised

Join = Literal["concat", "add_det", "add_stc"]
Branch = Literal[
    "conv(1)", "conv(3)", "conv(5)", "rc_conv(1)", "rc_conv(3)", "rc_conv(5)", "sp_conv(1)", "sp_conv(3)", "sp_conv(5)"
]
MAX_BRANCHES = 4
JOINS = {"concat": Concat(), "add_det": Add(), "add_stc": Shake()}

# The best block for each data set, from the paper's Table 2.
PUBLISHED: dict[str, tuple[Sequence[Branch], Join]] = {
    "cifar10": (["conv(5)", "sp_conv(1)", "sp_conv(3)", "rc_conv(3)"], "add_det"),
    "cifar100": (["conv(5)", "conv(1)", "sp_conv(3)", "sp_conv(3)"], "add_det"),
    "svhn": (["conv(1)", "rc_conv(3)", "conv(5)", "rc_conv(1)"], "concat"),
    "fer2013": (["conv(5)", "conv(3)", "sp_conv(5)", "rc_conv(1)"], "concat"),
}


def operation(branch: Branch, width: int, stride: int) -> list[Layer]:
    kind, kernel = branch[:-3], int(branch[-2])
    if kind == "conv":
        return [square_conv(width, kernel, stride)]
    if kind == "rc_conv":
        return [Conv(width, (kernel, 1), (stride, 1), bias=False), Conv(width, (1, kernel), (1, stride), bias=False)]
    return [Conv(width, (kernel, kernel), (stride, stride), bias=False, groups=width), square_conv(width, 1)]


def add_block(graph: Graph, node: int, width: int, stride: int, branches: Sequence[Branch], join: Join) -> int:
    after = BatchNorm(), Activation("relu")
    narrow = max(1, width // 4)
    bottleneck = graph.chain(node, square_conv(narrow, 1), *after)
    ends = [graph.chain(bottleneck, *operation(branch, narrow, stride), *after) for branch in branches]
    joined = graph.add(JOINS[join], *ends) if len(ends) > 1 else ends[0]
    residual = graph.chain(joined, square_conv(width, 1), *after)
    if stride > 1 or graph.shape(node).channels != width:
        node = graph.chain(node, square_conv(width, 1, stride), BatchNorm())
    return graph.add(Add(), node, residual)


def build_blocks(config: Mapping[str, Any], image: Shape, classes: int) -> Graph:
    graph = Graph(image)
    branches = [branch for index in range(MAX_BRANCHES) if (branch := config[f"branch_{index}"]) != "none"]
    node = graph.chain(normalised(graph, config), square_conv(config["width"], 3), BatchNorm(), Activation("relu"))
    for stage in range(config["stages"]):
        for repeat in range(config["repeats"]):
            stride = 2 if stage and not repeat else 1
            node = add_block(graph, node, config["width"] * 2**stage, stride, branches, config["join"])
    graph.chain(node, Features("mean"), Dense(classes))
    return graph
