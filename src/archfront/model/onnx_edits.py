"""Changes to a finished ONNX graph."""

from collections.abc import Iterator, Sequence
from itertools import count

import numpy as np
import onnx


def with_taps(content: bytes, kept: Sequence[int]) -> bytes:
    """An exported backbone ends by joining its taps. This one joins only some, and ends with the last of them."""
    graph = (model := onnx.load_from_string(content)).graph
    join = graph.node[-1]
    join.input[:] = [join.input[place] for place in kept]
    graph.output[0].type.tensor_type.ClearField("shape")
    prune(graph)
    return model.SerializeToString()


def with_novelty_over(content: bytes, divisor: float) -> bytes:
    """Only the part that comes from the features is divided."""
    graph = (model := onnx.load_from_string(content)).graph
    makers = {node.output[0]: node for node in graph.node}
    name = makers[makers[makers["novelty"].input[0]].input[0]].input[2]
    tensor = next(tensor for tensor in graph.initializer if tensor.name == name)
    offsets = onnx.numpy_helper.to_array(tensor).copy()
    offsets[0] -= np.log(divisor)
    tensor.CopyFrom(onnx.numpy_helper.from_array(offsets, name))
    return model.SerializeToString()


def compact(graph: onnx.GraphProto) -> None:
    """Short names and nothing needless. In a small 8-bit file the names would take as much room as the weights."""
    if any(attribute.HasField("g") for node in graph.node for attribute in node.attribute):
        prune(graph)
        return  # an inner graph refers to outer names
    names = {"": "", **{value.name: value.name for value in (*graph.input, *graph.output)}}
    unused: Iterator[str] = (np.base_repr(number, 36) for number in count())
    small: dict[tuple[object, ...], str] = {}
    for tensor in graph.initializer:
        # Equal small ones, such as zero points, become one.
        key = (
            (tensor.name,)
            if np.prod(tensor.dims) > 4096
            else (*tensor.dims, onnx.numpy_helper.to_array(tensor).tobytes(), tensor.data_type)
        )
        is_first = key not in small
        names[tensor.name] = small.setdefault(key, next(unused))
        tensor.name = names[tensor.name] if is_first else ""
    for node in graph.node:
        node.input[:] = [names[name] for name in node.input]
        if node.op_type == "Identity" and node.output[0] not in names:
            names[node.output.pop()] = node.input[0]
        node.output[:] = [names.setdefault(name, next(unused)) for name in node.output]
        node.ClearField("name")
    del graph.value_info[:]
    prune(graph)


def prune(graph: onnx.GraphProto) -> None:
    needed = {output.name for output in graph.output}
    for place in reversed(range(len(graph.node))):
        if needed.isdisjoint(filter(None, graph.node[place].output)):
            del graph.node[place]
        else:
            needed.update(_inputs(graph.node[place]))
    for place in reversed(range(len(graph.initializer))):
        if graph.initializer[place].name not in needed:
            del graph.initializer[place]


def _inputs(node: onnx.NodeProto) -> Iterator[str]:
    yield from filter(None, node.input)
    for attribute in node.attribute:
        for inner in attribute.g.node:
            yield from _inputs(inner)
