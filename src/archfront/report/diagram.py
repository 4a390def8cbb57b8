"""A network's graph, laid out from left to right: the longest path in the middle, skips and branches beside it."""

from itertools import count
from typing import NamedTuple

from archfront.networks import layers
from archfront.networks.graph import Graph

# These change no shape. Each is named in the box before it, which keeps the drawing short.
FOLDED = (
    layers.BatchNorm,
    layers.Activation,
    layers.Dropout,
    layers.ImageNorm,
    layers.DataNorm,
    layers.Mirror,
    layers.Unmirror,
)
MAX_TITLE = 9  # letters that fit a box
MERGES = {layers.Add: "add", layers.Concat: "concat", layers.Shake: "shake", layers.Vote: "vote"}


class Box(NamedTuple):
    kind: str
    title: str
    detail: str
    shape: str
    then: list[str]
    column: int


class Strand(NamedTuple):
    """A path from one box to another. The boxes between its ends stand in its lane."""

    lane: int
    boxes: list[int]


class Diagram(NamedTuple):
    boxes: list[Box]
    strands: list[Strand]  # the first is the main path


def diagram(graph: Graph) -> Diagram:
    boxes, inputs = _boxes(graph)
    main, *others = _paths(boxes, inputs)
    strands, taken = [Strand(0, main)], set[tuple[int, int]]()
    for path in sorted(others, key=lambda path: boxes[path[-1]].column - boxes[path[0]].column):
        columns = range(boxes[path[0]].column, boxes[path[-1]].column)
        lanes = (side * distance for distance in count(1) for side in (-1, 1))
        lane = next(lane for lane in lanes if not any((lane, column) in taken for column in columns))
        taken.update((lane, column) for column in columns)
        strands.append(Strand(lane, path))
    return Diagram(boxes, strands)


def _boxes(graph: Graph) -> tuple[list[Box], list[list[int]]]:
    """The boxes, and for each the boxes that it reads."""
    boxes: list[Box] = []
    inputs: list[list[int]] = []
    box_of: list[int] = []
    for node in graph.nodes:
        read = [box_of[source] for source in node.inputs]
        # Only a layer that directly follows its input can be told as a part of it. A skip's dropout gets a box.
        if isinstance(node.layer, FOLDED) and node.inputs[0] == len(box_of) - 1:
            boxes[read[0]].then.append(" ".join(_named(node.layer)[1:]).strip())
            box_of.append(read[0])
            continue
        column = max((boxes[source].column + 1 for source in read), default=0)
        box_of.append(len(boxes))
        boxes.append(Box(*_named(node.layer), str(node.shape), [], column))
        inputs.append(read)
    return boxes, inputs


def _paths(boxes: list[Box], inputs: list[list[int]]) -> list[list[int]]:
    """Every edge in exactly one path. Each path runs back along the longest way until it meets an earlier one."""
    by_length = [sorted(read, key=lambda source: -boxes[source].column) for read in inputs]
    placed, paths, starts = {0}, [], [[len(boxes) - 1]]
    for path in starts:
        while (box := path[-1]) not in placed:
            placed.add(box)
            longest, *others = by_length[box]
            path.append(longest)
            starts += [[box, other] for other in others]
        paths.append(path[::-1])
    return paths


def _named(layer: layers.Layer) -> tuple[str, str, str]:
    """Its kind, title and detail."""
    match layer:
        case layers.Input():
            return "end", "image", ""
        case layers.Conv(kernel=kernel, stride=stride):
            title = "whiten" if layer.whitening else "depthw." if layer.groups > 1 else "conv"
            return "convolution", title, _window(kernel, stride)
        case layers.Backbone(architecture=architecture, taps=taps, frozen=frozen):
            name = architecture.partition("_")[0][:MAX_TITLE]
            return "other" if frozen else "convolution", name, f"taps {taps[0]}" + f"-{taps[-1]}" * (len(taps) > 1)
        case layers.MaxPool(window=window, stride=stride):
            return "pool", "pool", _window(window, stride)
        case layers.Features(by=by):
            return ("pool", "flatten", "") if by == "flatten" else ("pool", "global", by)
        case layers.Dense(units=units):
            return "end", "dense", str(units)
        case layers.Activation(function=function):
            return "other", function, ""
        case layers.Dropout(rate=rate):
            return "other", "dropout", f"{rate:.2f}"
        case layers.BatchNorm():
            return "other", "batch norm", ""
        case layers.ImageNorm() | layers.DataNorm():
            return "other", "normalise", ""
    if type(layer) in MERGES:
        return "merge", MERGES[type(layer)], ""
    return "other", type(layer).__name__.lower(), ""


def _window(size: tuple[int, int], stride: tuple[int, int]) -> str:
    return f"{size[0]}x{size[1]}" + (f" /{max(stride)}" if max(stride) > 1 else "")
