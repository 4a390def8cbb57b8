"""ONNX written straight from our graph, which takes milliseconds where torch's exporter takes seconds.

Only a backbone goes through that one, and is spliced in here.
"""

from collections import Counter
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from archfront.model.novelty import Novelty
from archfront.model.onnx_edits import compact
from archfront.model.onnx_novelty import log_novelty
from archfront.model.saved import SavedModel
from archfront.networks import layers
from archfront.networks.graph import Graph
from archfront.networks.layers import BATCH_NORM_EPSILON, DEVIATION_FLOOR, OPSET, live_taps, same_padding
from archfront.training.outcome import Exported, Weights

IR_VERSION = 8  # the oldest that carries this opset, so that old runtimes load the file
TO_CHANNELS_FIRST, TO_CHANNELS_LAST = [0, 3, 1, 2], [0, 2, 3, 1]


def onnx_model(
    graph: Graph,
    weights: Weights | None,
    backbones: Exported | None = None,
    sharpness: float = 1,
    novelty: Novelty | None = None,
) -> onnx.ModelProto:
    """Without `weights` the model is only good for timing."""
    writer = _Writer(graph, weights, backbones or {})
    pixels = writer.op("Cast", "images", to=TensorProto.FLOAT)
    values = [writer.op("Div", writer.op("Transpose", pixels, perm=TO_CHANNELS_FIRST), 255.0)]
    for number, node in enumerate(graph.nodes[1:], 1):
        values.append(writer.layer(number, *(values[source] for source in node.inputs)))
    logits = values[-1] if sharpness == 1 else writer.op("Mul", values[-1], float(sharpness))
    writer.nodes.append(helper.make_node("Sigmoid" if graph.task.several else "Softmax", [logits], ["probabilities"]))
    images = helper.make_tensor_value_info("images", TensorProto.UINT8, ["N", *graph.image])
    outputs = [helper.make_tensor_value_info("probabilities", TensorProto.FLOAT, ["N", graph.shape(-1).channels])]
    if novelty:
        node, features = graph.nodes[graph.embedding], values[graph.embedding]
        features = writer.unmirrored(features, node.shape) if node.views > 1 else features
        logarithm = log_novelty(writer.op, novelty, features, graph.image, graph.task)
        writer.nodes.append(helper.make_node("Exp", [logarithm], ["novelty"]))
        outputs.append(helper.make_tensor_value_info("novelty", TensorProto.FLOAT, ["N"]))
    model = helper.make_model(
        helper.make_graph(writer.nodes, "archfront", [images], outputs, writer.constants),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="archfront",
    )
    compact(model.graph)
    return model


def onnx_file(model: SavedModel, backbones: Exported | None = None) -> bytes:
    """Without its metadata."""
    novelty = Novelty(**model.novelty) if model.novelty else None
    return onnx_model(model.graph, model.weights, backbones, model.sharpness, novelty).SerializeToString()


class _Writer:
    def __init__(self, graph: Graph, weights: Weights | None, backbones: Exported) -> None:
        self.graph, self.weights, self._backbones = graph, weights, backbones
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self._rng = np.random.default_rng(0)
        readers = Counter(source for node in graph.nodes for source in node.inputs)
        # For each convolution that can take one in, the batch normalisation that follows it.
        self._folded: dict[int, int] = {}
        for number, node in enumerate(graph.nodes):
            if isinstance(node.layer, layers.BatchNorm):
                source = node.inputs[0]
                if isinstance(graph.nodes[source].layer, layers.MaxPool) and readers[source] == 1:
                    source = graph.nodes[source].inputs[0]
                alone = isinstance(graph.nodes[source].layer, layers.Conv) and readers[source] == 1
                # Scaling commutes with taking a maximum only while the scale is not negative.
                if alone and (source == node.inputs[0] or (self._affine(number)[0] >= 0).all()):
                    self._folded[source] = number

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """Add one operator. An input that is not a name becomes a constant."""
        names = [given if isinstance(given, str) else self._constant(given) for given in inputs]
        self.nodes.append(helper.make_node(kind, names, [f"value_{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def layer(self, number: int, x: str, *others: str) -> str:
        op, node = self.op, self.graph.nodes[number]
        given = self.graph.shape(node.inputs[0])
        match node.layer:
            case layers.Conv() as conv:
                return self._conv(number, conv, given, x)
            case layers.Backbone():
                return self._backbone(number, x)
            case layers.BatchNorm() if number not in self._folded.values():
                scale, shift = self._affine(number)
                return op("Add", op("Mul", x, scale[:, None, None]), shift[:, None, None])
            case layers.BatchNorm() | layers.Dropout():
                return x
            case layers.Activation("silu"):
                return op("Mul", x, op("Sigmoid", x))
            case layers.Activation("gelu"):
                return op("Mul", op("Mul", x, op("Add", op("Erf", op("Div", x, 2**0.5)), 1.0)), 0.5)
            case layers.Activation(function):
                return op(function.capitalize(), x)
            case layers.MaxPool(window, stride):
                (top, bottom), (left, right) = map(same_padding, given[:2], window, stride)
                return op("MaxPool", x, kernel_shape=window, strides=stride, pads=[top, left, bottom, right])
            case layers.Add():
                return op("Sum", x, *others)
            case layers.Shake():
                return op("Div", op("Sum", x, *others), 1.0 + len(others))
            case layers.Concat():
                return op("Concat", x, *others, axis=1)
            case layers.Mirror():
                return op("Concat", x, op("Gather", x, np.arange(given.width)[::-1], axis=3), axis=0)
            case layers.Unmirror():
                return self.unmirrored(x, given)
            case layers.Vote(several_labels=True):  # a sigmoid would round a small share to zero
                yes, no = (
                    op("Sum", *(op("Exp", op("Neg", op("Softplus", op("Mul", each, sign)))) for each in (x, *others)))
                    for sign in (-1.0, 1.0)
                )
                return op("Sub", op("Log", yes), op("Log", no))
            case layers.Vote():
                return op("Log", op("Sum", *(op("Softmax", logits, axis=1) for logits in (x, *others))))
            case layers.Features("flatten"):
                return op("Flatten", op("Transpose", x, perm=TO_CHANNELS_LAST))
            case layers.Features(by):
                return op("Flatten", op("GlobalAveragePool" if by == "mean" else "GlobalMaxPool", x))
            case layers.Dense(units):
                weight, bias = (
                    self._weight(number, "weight", units, given.channels),
                    self._weight(number, "bias", units),
                )
                return op("Gemm", x, weight, bias, transB=1)
            case layers.Resize(size):  # with `axes` in place of all four sizes, a quantised file would not load
                sizes = op("Concat", op("Shape", x, end=2), np.array(size, np.int64), axis=0)
                return op("Resize", x, "", "", sizes, mode="linear", antialias=1, exclude_outside=1)
            case layers.DataNorm():
                mean, deviation = (self._weight(number, name, given.channels, 1, 1) for name in ("mean", "deviation"))
                return op("Div", op("Sub", x, mean), deviation)
            case layers.ImageNorm(center, scale):
                axes = np.array([1, 2, 3], np.int64)
                centred = op("Sub", x, op("ReduceMean", x, axes))
                x = centred if center else x
                if not scale:
                    return x
                return op(
                    "Div",
                    x,
                    op("Add", op("Sqrt", op("ReduceMean", op("Mul", centred, centred), axes)), DEVIATION_FLOOR),
                )
            case layers.Zca():
                flat = op("Flatten", op("Transpose", x, perm=TO_CHANNELS_LAST))
                white = op("MatMul", flat, self._weight(number, "matrix", *[int(np.prod(given))] * 2))
                return op("Transpose", op("Reshape", white, np.array([-1, *given], np.int64)), perm=TO_CHANNELS_FIRST)
        raise TypeError(f"no ONNX for {node.layer}")

    def unmirrored(self, x: str, given: layers.Shape) -> str:
        halves = self.op("Reshape", x, np.array([2, -1, given.channels], np.int64))
        return self.op("ReduceMean", halves, np.array([0], np.int64), keepdims=0)

    def _backbone(self, number: int, x: str) -> str:
        own = onnx.compose.add_prefix_graph(
            onnx.load_from_string(self._backbones[number]).graph, f"{number}/", inplace=True
        )
        self.nodes += [helper.make_node("Identity", [x], [own.input[0].name]), *own.node]
        self.constants += own.initializer
        return own.output[0].name

    def _conv(self, number: int, conv: layers.Conv, given: layers.Shape, x: str) -> str:
        (rows, (top, bottom)), (columns, (left, right)) = map(live_taps, given[:2], conv.kernel, conv.stride)
        weight = self._weight(number, "weight", conv.filters, given.channels // conv.groups, *conv.kernel)
        bias = self._weight(number, "bias", conv.filters) if conv.bias else np.zeros(conv.filters)
        weight = weight[:, :, rows, columns]
        if number in self._folded:
            scale, shift = self._affine(self._folded[number])
            weight, bias = weight * scale[:, None, None, None], bias * scale + shift
        return self.op("Conv", x, weight, bias, strides=conv.stride, pads=[top, left, bottom, right], group=conv.groups)

    def _affine(self, number: int) -> tuple[NDArray[Any], NDArray[Any]]:
        """A batch normalisation as a scale and a shift."""
        weight, bias, mean, variance = (
            self._weight(number, name, self.graph.shape(number).channels)
            for name in ("weight", "bias", "running_mean", "running_var")
        )
        scale = weight / np.sqrt(variance + BATCH_NORM_EPSILON)
        return scale, bias - mean * scale

    def _weight(self, number: int, name: str, *shape: int) -> NDArray[Any]:
        if self.weights is not None:
            return self.weights[f"{number}.{name}"]
        # Rows that sum to about one keep values in the normal range of floats, where arithmetic has its usual speed.
        return (self._rng.random(shape, np.float32) + 0.5) / int(np.prod(shape[1:]))

    def _constant(self, value: Any) -> str:
        array = np.asarray(value)
        array = np.asarray(array, np.float32 if array.dtype == np.float64 else None, order="C")
        self.constants.append(numpy_helper.from_array(array, f"constant_{len(self.constants)}"))
        return self.constants[-1].name
