"""An ONNX file in 8 bits, calibrated on some of the training images."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from archfront.data.pictures import Pixels
from archfront.model.in_onnxruntime import Session
from archfront.model.novelty import KNOWN_SHARE
from archfront.model.onnx_edits import compact, with_novelty_over
from archfront.networks.graph import MIN_INT8_VALUES
from archfront.training.outcome import Outputs

BATCH_IMAGES = 4
AVERAGED_IMAGES = 16
OUTPUT_AXES = {"Conv": 0, "Gemm": 0, "MatMul": 1}  # of their weights


def int8_files(content: bytes, images: Pixels) -> Iterator[bytes]:
    """The faster one first, then the more faithful one."""
    model = onnx.load_from_string(content)
    del model.metadata_props[:]
    nodes, content = model.graph.node, model.SerializeToString()
    # The channels after a depthwise convolution or in a transformer differ too much to share a scale. MobileNetV3
    # then changes a quarter of its labels, and is slower than in floats.
    if not any(node.op_type == "LayerNormalization" or _setting(node, "group", 1) > 1 for node in nodes):
        with suppress(Exception):  # the quantiser's errors have no common base, and the other file needs no quantiser
            Session(file := _with_int8_activations(content, images))(images[:1])
            yield file
    yield _with_int8_weights(content, images[:AVERAGED_IMAGES])


def with_limit_kept(file: bytes, before: Outputs, after: Outputs) -> bytes:
    """Rounding makes every picture a little stranger. These are the outputs on the same images, in floats and now."""
    if before.novelty is None or after.novelty is None:
        return file
    was, now = np.quantile([before.novelty, after.novelty], KNOWN_SHARE, axis=1)
    return with_novelty_over(file, now / was)


def _with_int8_activations(content: bytes, images: Pixels) -> bytes:
    from onnxruntime.quantization import QuantType, quantize_static

    feeds = ({"images": images[at : at + BATCH_IMAGES]} for at in range(0, len(images), BATCH_IMAGES))
    reader, disabled = SimpleNamespace(get_next=lambda: next(feeds, None)), logging.root.manager.disable
    # Without `reduce_range`, products saturate on processors that lack VNNI.
    settings: dict[str, Any] = {"per_channel": True, "reduce_range": True, "activation_type": QuantType.QUInt8}
    settings["op_types_to_quantize"] = ["Conv", "Gemm", "MatMul", "Add", "Relu", "MaxPool"]
    # The novelty's operators come last. They must take values beyond any that they are calibrated on.
    nodes = (model := onnx.load_from_string(content)).graph.node
    for number, node in enumerate(nodes):
        node.name = str(number)
    last = next(number for number, node in enumerate(nodes) if "probabilities" in node.output)
    settings["nodes_to_exclude"] = [node.name for node in nodes[last + 1 :]]
    with TemporaryDirectory() as folder:
        onnx.save(model, source := Path(folder, "float.onnx"))
        logging.disable(logging.WARNING)  # its advice goes to the root logger
        try:
            quantize_static(source, Path(folder, "int8.onnx"), reader, **settings)
        finally:
            logging.disable(disabled)
        model = onnx.load(Path(folder, "int8.onnx"))
    del model.metadata_props[:]  # its own is no JSON
    compact(model.graph)
    return model.SerializeToString()


def _with_int8_weights(content: bytes, images: Pixels) -> bytes:
    """A runtime turns them back into floats as it loads the file.

    Rounding shifts the mean of each layer's output, and the bias takes that back. It is two thirds of the harm.
    """
    graph = (model := onnx.load_from_string(content)).graph
    tensors = {tensor.name: tensor for tensor in graph.initializer}
    large = {name for name, tensor in tensors.items() if np.prod(tensor.dims) >= MIN_INT8_VALUES and tensor.dims[1:]}
    nodes = [node for node in graph.node if node.op_type in OUTPUT_AXES and node.input[1] in large]
    nodes = [node for node in nodes if node.op_type != "Gemm" or _setting(node, "transB", 0)]
    biased = [node for node in nodes if node.input[2:] and node.input[2] in tensors]
    means = _channel_means(content, list(dict.fromkeys(node.input[0] for node in biased)), images)

    def added(name: str, array: NDArray[Any]) -> str:
        graph.initializer.append(numpy_helper.from_array(array, name))
        return name

    restoring = []
    for number, node in enumerate(nodes):
        weight, name = numpy_helper.to_array(tensors[node.input[1]]), f"weight {number}"
        others = tuple(axis for axis in range(weight.ndim) if axis != OUTPUT_AXES[node.op_type])
        scale = np.abs(weight).max(others, keepdims=True).clip(1e-12) / np.float32(127)
        steps = (weight / scale).round()
        if any(node is each for each in biased):
            lost = (weight - steps * scale).reshape(*weight.shape[:2], -1).sum(2)
            mean = means[node.input[0]].reshape(groups := _setting(node, "group", 1), -1)
            shift = (lost * mean.repeat(len(weight) // groups, 0)).sum(1)
            node.input[2] = added(f"{name} bias", numpy_helper.to_array(tensors[node.input[2]]) + shift)
        restoring += [
            helper.make_node(
                "Cast", [added(f"{name} int8", steps.astype(np.int8))], [f"{name} steps"], to=onnx.TensorProto.FLOAT
            ),
            helper.make_node("Mul", [f"{name} steps", added(f"{name} scale", scale)], [name]),
        ]
        node.input[1] = name
    for node in reversed(restoring):
        graph.node.insert(0, node)
    compact(graph)
    return model.SerializeToString()


def _channel_means(content: bytes, names: list[str], images: Pixels) -> dict[str, NDArray[np.float32]]:
    model = onnx.load_from_string(content)
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    session = Session(model.SerializeToString()).inner
    means = [
        [
            value.swapaxes(0, 1).reshape(value.shape[1], -1).mean(1)
            for value in session.run(names, {"images": image[None]})
        ]
        for image in (images if names else ())
    ]
    return {name: np.mean([each[place] for each in means], 0) for place, name in enumerate(names)}


def _setting(node: onnx.NodeProto, name: str, default: int) -> int:
    return next((attribute.i for attribute in node.attribute if attribute.name == name), default)
