"""The ONNX file, checked against the model's own predictions, and its latency."""

import json
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray

from archfront.data.pictures import Pixels, resized
from archfront.errors import InputError, SearchError
from archfront.files import write_whole
from archfront.model.onnx_graph import onnx_model
from archfront.model.saved import SavedModel
from archfront.networks.graph import FLOAT_BYTES, Graph
from archfront.training.outcome import Weights

TOLERANCE = 1e-4
CHECKED_IMAGES = 16
TIMING_SECONDS = 0.03
LEAST_TIMED_RUNS = 5


def export_onnx(
    model: SavedModel, path: Path, predict: Callable[[Pixels], NDArray[np.float32]], images: Pixels | None = None
) -> float:
    """Write the file only if onnxruntime agrees with `predict`. Returns their largest difference."""
    if model.graph.parameters * FLOAT_BYTES > onnx.checker.MAXIMUM_PROTOBUF:
        raise InputError(
            f"{model.graph.parameters:,} parameters do not fit one ONNX file of 2 GiB: train a smaller network"
        )
    shape = model.graph.image
    if images is None:  # coarse noise, since pictures are mostly smooth
        images = np.random.default_rng(0).integers(256, size=(CHECKED_IMAGES, 6, 6, shape.channels), dtype=np.uint8)
    images = np.array(resized(images[:CHECKED_IMAGES], shape))
    proto = onnx_model(model.graph, model.weights)
    preparation = {
        "mode": "L" if shape.channels == 1 else "RGB",
        "exif_transpose": True,
        "background": "white",
        "resize": list(dict.fromkeys((step.width, step.height) for step in (model.format.shape, shape))),
        "resample": "bilinear",
        "levels": model.format.levels or (0, 65535),
    }
    onnx.helper.set_model_props(proto, {"classes": json.dumps(model.classes), "preparation": json.dumps(preparation)})
    content = proto.SerializeToString()
    difference = float(np.abs(_session(content).run(None, {"images": images})[0] - predict(images)).max())
    if not difference <= TOLERANCE:
        raise SearchError(
            f"onnxruntime and the model differ by {difference:.2g} in a probability, so {path} was not written. "
            "The model itself is whole"
        )
    write_whole(path, content)
    return difference


def latency_timer(graph: Graph, weights: Weights | None = None) -> Callable[[], float]:
    """A function that measures the median milliseconds for one image on one thread. Preparing it takes longer."""
    image = np.random.default_rng(0).integers(256, size=(1, *graph.image), dtype=np.uint8)
    return onnx_timer(onnx_model(graph, weights).SerializeToString(), image)


def onnx_timer(content: bytes, images: NDArray[Any]) -> Callable[[], float]:
    """The same for any ONNX file whose input is called `images`."""
    session, feed = _session(content), {"images": images}

    def measure() -> float:
        session.run(None, feed)
        times: list[float] = []
        end = time.perf_counter() + TIMING_SECONDS
        while len(times) < LEAST_TIMED_RUNS or time.perf_counter() < end:
            start = time.perf_counter()
            session.run(None, feed)
            times.append(time.perf_counter() - start)
        return 1000 * statistics.median(times)

    return measure


def _session(content: bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 3  # errors only
    return onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
