"""The ONNX file, checked against the model's own predictions, and its latency."""

import json
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray

from archfront.data.pictures import Pixels, resized
from archfront.data.pictures.resizing import MODES
from archfront.errors import InputError, SearchError
from archfront.files import write_whole
from archfront.model.onnx_graph import onnx_model
from archfront.model.saved import SavedModel
from archfront.networks.graph import FLOAT_BYTES, Graph
from archfront.training.outcome import Exported, Weights

TOLERANCE = 1e-4
CHECKED_IMAGES, CHECKED_MACS = 16, 1e10
TIMING_SECONDS = 0.03
MIN_TIMED_RUNS = 5
THREAD_IMAGES = 4


def checked_images(graph: Graph, images: Pixels | None = None) -> Pixels:
    """Those that an export is tried on: fewer where each takes long."""
    if images is None:  # coarse noise, since pictures are mostly smooth
        images = np.random.default_rng(0).integers(
            256, size=(CHECKED_IMAGES, 6, 6, graph.image.channels), dtype=np.uint8
        )
    return np.array(resized(images[: int(np.clip(CHECKED_MACS / graph.macs, 2, CHECKED_IMAGES))], graph.image))


def export_onnx(
    model: SavedModel,
    path: Path,
    predict: Callable[[Pixels], NDArray[np.float32]],
    images: Pixels | None = None,
    backbones: Exported | None = None,
) -> float:
    """Write the file only if onnxruntime agrees with `predict`. Returns their largest difference."""
    if model.graph.parameters * FLOAT_BYTES > onnx.checker.MAXIMUM_PROTOBUF:
        raise InputError(
            f"{model.graph.parameters:,} parameters do not fit one ONNX file of 2 GiB: train a smaller network"
        )
    images, proto = checked_images(model.graph, images), onnx_model(model.graph, model.weights, backbones)
    metadata = {"classes": model.classes, "preparation": _preparation(model), "backbones": model.graph.licences}
    onnx.helper.set_model_props(proto, {key: json.dumps(value) for key, value in metadata.items()})
    content = proto.SerializeToString()
    difference = float(np.abs(_session(content).run(None, {"images": images})[0] - predict(images)).max())
    if not difference <= TOLERANCE:
        raise SearchError(
            f"onnxruntime and the model differ by {difference:.2g} in a probability, so {path} was not written. "
            "The model itself is whole"
        )
    write_whole(path, content)
    return difference


def _preparation(model: SavedModel) -> dict[str, Any]:
    """How a picture becomes the input. docs/deploying.md explains each key."""
    format, shape = model.format, model.graph.image
    return {
        "mode": MODES.get(shape.channels),
        "bands": shape.channels,
        "exif_transpose": True,
        "background": "white",
        "color_profile": "sRGB" if format.version > 1 and shape.channels in MODES else None,
        "resize": list(dict.fromkeys((step.width, step.height) for step in (format.shape, shape))),
        "resample": "bilinear",
        "levels": format.levels or (0, 65535),
        "band_levels": format.band_levels,
    }


def latency_timer(
    graph: Graph, weights: Weights | None = None, backbones: Exported | None = None
) -> Callable[[], float]:
    """A function that measures the median milliseconds for one image on one thread. Preparing it takes longer."""
    return onnx_timer(onnx_model(graph, weights, backbones).SerializeToString(), checked_images(graph)[:1])


def onnx_timer(content: bytes, images: NDArray[Any]) -> Callable[[], float]:
    """The same for any ONNX file whose input is called `images`."""
    session, feed = _session(content), {"images": images}

    def measure() -> float:
        session.run(None, feed)
        times: list[float] = []
        end = time.perf_counter() + TIMING_SECONDS
        while len(times) < MIN_TIMED_RUNS or time.perf_counter() < end:
            start = time.perf_counter()
            session.run(None, feed)
            times.append(time.perf_counter() - start)
        return 1000 * statistics.median(times)

    return measure


def parallel_runner(content: bytes, threads: int) -> Callable[[NDArray[Any]], NDArray[np.float32]]:
    """For many images. A thread for each few is faster than all threads on each layer."""
    session = _session(content)

    def run(images: NDArray[Any]) -> NDArray[np.float32]:
        feeds = ({"images": images[at : at + THREAD_IMAGES]} for at in range(0, len(images), THREAD_IMAGES))
        with ThreadPoolExecutor(threads) as pool:
            return np.concatenate([outputs[0] for outputs in pool.map(partial(session.run, None), feeds)])

    return run


def _session(content: bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 3  # errors only
    return onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
