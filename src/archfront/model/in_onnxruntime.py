"""ONNX files at work: predicting, and being timed. Nothing here needs torch."""

import json
import os
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NoReturn

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from archfront.data.pictures import Pixels
from archfront.model.heat import by_occlusion
from archfront.model.metadata import format_of
from archfront.model.model import Model
from archfront.model.saved import SavedModel
from archfront.networks.layers import Shape
from archfront.task import task_with
from archfront.training.outcome import Outputs

TIMING_SECONDS = 0.03
MIN_TIMED_RUNS = 3
THREAD_IMAGES = 4
THREADS = min(os.cpu_count() or 1, 16)


class Session:
    """Of any ONNX file whose input is called `images`."""

    def __init__(self, content: bytes, threads: int = THREADS) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4  # errors are raised all the same
        self.inner = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
        self._threads = threads

    def __call__(self, images: NDArray[Any]) -> NDArray[np.float32]:
        return self.outputs(images)[0]

    def outputs(self, images: NDArray[Any]) -> list[NDArray[np.float32]]:
        """A thread for each few images is faster than all threads on each layer."""
        feeds = ({"images": images[at : at + THREAD_IMAGES]} for at in range(0, len(images), THREAD_IMAGES))
        with ThreadPoolExecutor(self._threads) as pool:
            return [*map(np.concatenate, zip(*pool.map(partial(self.inner.run, None), feeds), strict=True))]

    def latency(self, images: NDArray[Any]) -> float:
        """The median milliseconds for the first of them, on one thread."""
        self.inner.run(None, feed := {"images": images[:1]})
        times: list[float] = []
        end = time.perf_counter() + TIMING_SECONDS
        while len(times) < MIN_TIMED_RUNS or time.perf_counter() < end:
            start = time.perf_counter()
            self.inner.run(None, feed)
            times.append(time.perf_counter() - start)
        return 1000 * statistics.median(times)


class OnnxModel(Model):
    def __init__(self, content: bytes, saved: SavedModel | None = None) -> None:
        """Without `saved`, the file's metadata says what it is."""
        self.session = Session(content)
        if saved:
            super().__init__(saved.classes, saved.format, saved.graph.image, saved.graph.task, saved.thresholds, saved)
            return
        stored, inner = self.session.inner.get_modelmeta().custom_metadata_map, self.session.inner
        classes, image = json.loads(stored["classes"]), Shape(*inner.get_inputs()[0].shape[1:])
        thresholds = [*map(float, json.loads(stored.get("thresholds", "[]")))]
        if len(classes) != inner.get_outputs()[0].shape[1] or len(thresholds) not in (0, len(classes)):
            raise ValueError("the classes do not fit the output")
        format = format_of(json.loads(stored["preparation"]), image)
        super().__init__([*map(str, classes)], format, image, task_with(thresholds), thresholds, None)

    @property
    def has_novelty(self) -> bool:
        return len(self.session.inner.get_outputs()) > 1

    def outputs(self, pixels: Pixels) -> Outputs:
        return Outputs(*self.session.outputs(pixels)[:2])

    def evidence(self, pixels: Pixels, target: int) -> NDArray[np.float32]:
        return by_occlusion(self.session, self.task, pixels, target)

    @property
    def module(self) -> NoReturn:
        raise AttributeError("an ONNX or 8-bit model has no torch module: load a trial that is in floats")
