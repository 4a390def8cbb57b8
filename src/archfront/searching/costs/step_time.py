"""The time of a training step, predicted from its graph and corrected by each measurement."""

import math
from collections.abc import Mapping

import numpy as np
from scipy.optimize import nnls

from archfront.model.design import Design, Designer
from archfront.networks.graph import Graph
from archfront.networks.layers import Backbone, Conv, Shape, Zca, live_taps
from archfront.networks.tiles import tiled_share
from archfront.workers.jobs import TIMING, Time
from archfront.workers.machine import Worker

PRIOR_WEIGHT = 0.2
REMEMBERED = 100  # measurements
# In multiply-accumulates, as a first guess: a value's trips through memory, and a weight's update.
VALUE_WORK = 40
WEIGHT_WORK = 150
PREDICTING_SHARE, BACKBONE_PREDICTING_SHARE = 0.4, 0.3  # of a training step
IMAGE_WORK = 1.7e7  # what an image costs in a pass whatever its size, in a backbone's multiply-accumulates
BACKBONE_WORK = 5  # of each of its multiply-accumulates, until it has been timed


def work(graph: Graph, batch_size: int, tiled: bool = False) -> list[float]:
    """The four things that take time in a step: calls, arithmetic, activations and weights. Not a backbone's."""
    macs = 0.0
    for node in graph.nodes:
        live = float(not isinstance(node.layer, Backbone))
        if isinstance(conv := node.layer, Conv):
            for size, kernel, stride in zip(graph.shape(node.inputs[0]), conv.kernel, conv.stride, strict=False):
                taps = live_taps(size, kernel, stride)[0]
                live *= (taps.stop - taps.start) / kernel
            live *= tiled_share(conv, graph.shape(node.inputs[0])) if tiled else 1
        macs += node.macs * live
    values = VALUE_WORK * sum(math.prod(node.shape) for node in graph.nodes)
    return [len(graph.nodes), batch_size * macs, batch_size * values, WEIGHT_WORK * graph.parameters]


class StepTimeModel:
    """Time as a sum over the kinds of work. Each kind's rate is fitted, and held near its prior while data is thin."""

    def __init__(self, per_call: float, per_mac: float, tiled: bool = False) -> None:
        self._tiled = tiled
        self._prior = self._rates = np.array([per_call, per_mac, per_mac, per_mac])
        self.backbone_rates: dict[str, float] = {}  # for each of its multiply-accumulates, in torch's forward pass
        self._pass_rates: dict[str, float] = {}  # the same as observed over many images, perhaps in onnxruntime
        self._shares: list[np.ndarray] = []

    def __call__(self, graph: Graph, batch_size: int) -> float:
        forward = sum(self._rate(layer, {}) * layer.work for layer in graph.backbones.values())
        passing = batch_size * forward / BACKBONE_PREDICTING_SHARE
        return float(self._rates @ work(graph, batch_size, self._tiled)) + passing

    @property
    def mac_seconds(self) -> float:
        return float(self._prior[1])

    @property
    def typical_step(self) -> float:
        """For comparing kinds of worker."""
        return self(_resnet(16, 128, side=32).graph, 128)

    def predicting(self, graph: Graph, in_torch: bool = False) -> float:
        """For one image among many. A forward pass is about a third of a step, and is never tiled."""
        own = PREDICTING_SHARE * (1 + graph.mirrored) * float(self._rates[1:3] @ work(graph, 1)[1:3])
        return own + self._passing(graph, {} if in_torch else self._pass_rates)

    def observe_pass(self, graph: Graph, time: float) -> None:
        """Of one image through a graph whose work is its backbones'."""
        factor = time / self._passing(graph, self._pass_rates)
        self._pass_rates |= {
            each.name: factor * self._rate(each, self._pass_rates) for each in graph.backbones.values()
        }

    def _passing(self, graph: Graph, observed: Mapping[str, float]) -> float:
        return sum(
            self._rate(layer, observed) * (layer.work + IMAGE_WORK) * graph.nodes[number].views
            for number, layer in graph.backbones.items()
        )

    def _rate(self, layer: Backbone, observed: Mapping[str, float]) -> float:
        return observed.get(layer.name) or self.backbone_rates.get(layer.name, BACKBONE_WORK * self.mac_seconds)

    def preparing(self, graph: Graph, images: int) -> float:
        """For a ZCA matrix, if the graph has one: the images' moments, then their eigenvectors."""
        sizes = (math.prod(node.shape) for node in graph.nodes if isinstance(node.layer, Zca))
        return float(self._rates[1]) * sum(size**2 * (images / 3 + 4 * size) for size in sizes)

    def observe(self, graph: Graph, batch_size: int, time: float) -> None:
        self._shares = [*self._shares[-REMEMBERED:], self._prior * work(graph, batch_size, self._tiled) / time]
        overall = 1 / np.median(np.sum(self._shares, axis=1))
        equations = np.vstack([overall * np.array(self._shares), PRIOR_WEIGHT * np.eye(4)])
        factors = nnls(equations, np.repeat([1, PRIOR_WEIGHT], [len(self._shares), 4]))[0]
        self._rates = self._prior * overall * np.maximum(factors, 0.05)


def calibrated(worker: Worker) -> StepTimeModel:
    """Time one network that is all calls, and one that is all arithmetic."""
    tiled = worker.seat.device == "cpu" and not worker.seat.bfloat16

    def timed(design: Design) -> tuple[list[float], float]:
        return work(design.graph, design.recipe.batch_size, tiled), worker.submit(Time(design), TIMING).result()

    (calls, *_), idle = timed(_resnet(2, 2))
    (_, *arithmetic), busy = timed(_resnet(32, 32) if worker.seat.device == "cpu" else _resnet(128, 512))
    return StepTimeModel(idle / calls, max(busy - idle, 0.2 * busy) / sum(arithmetic), tiled)


def _resnet(width: int, batch_size: int, side: int = 16) -> Design:
    config = {"repeats": 1, "width": width, "batch_size": batch_size, "optimizer": "muon"}
    return Designer("resnet", {}, Shape(side, side, 3), 10, batch_size).design(config)
