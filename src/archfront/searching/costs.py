"""What a design will cost, predicted from its graph and corrected by each measurement."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from scipy.optimize import nnls

from archfront.networks.graph import Graph
from archfront.networks.layers import Conv, Zca, live_taps
from archfront.networks.tiles import tiled_share
from archfront.runs.measures import Limit
from archfront.searching.designs import Design

PRIOR_WEIGHT = 0.2
REMEMBERED = 100  # measurements
# In multiply-accumulates, as a first guess: a value's trips through memory, and a weight's update.
VALUE_WORK = 40
WEIGHT_WORK = 150
PREDICTING_SHARE = 0.4
LATENCY_MARGIN = 1.15  # a second timing of one network differs by about a tenth


def work(graph: Graph, batch_size: int, tiled: bool = False) -> list[float]:
    """The four things that take time in a step: calls, arithmetic, activations and weights."""
    macs = 0.0
    for node in graph.nodes:
        live = 1.0
        if isinstance(conv := node.layer, Conv):
            for size, kernel, stride in zip(graph.shape(node.inputs[0]), conv.kernel, conv.stride, strict=False):
                taps = live_taps(size, kernel, stride)[0]
                live *= (taps.stop - taps.start) / kernel
            live *= tiled_share(conv, graph.shape(node.inputs[0])) if tiled else 1
        macs += node.macs * live
    values = VALUE_WORK * graph.activations
    return [len(graph.nodes), batch_size * macs, batch_size * values, WEIGHT_WORK * graph.parameters]


class Pace:
    """Time as a sum over the kinds of work. Each kind's rate is fitted, and held near its prior while data is thin."""

    def __init__(self, per_call: float, per_mac: float, tiled: bool = False) -> None:
        self._tiled = tiled
        self._prior = self._rates = np.array([per_call, per_mac, per_mac, per_mac])
        self._shares: list[np.ndarray] = []

    def __call__(self, graph: Graph, batch_size: int) -> float:
        return float(self._rates @ work(graph, batch_size, self._tiled))

    def predicting(self, graph: Graph) -> float:
        """For one image among many. A forward pass is about a third of a step, and is never tiled."""
        return PREDICTING_SHARE * (1 + graph.mirrored) * float(self._rates[1:3] @ work(graph, 1)[1:3])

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


class Gate:
    """Judges a design against the limits and the memory, before anything is trained."""

    def __init__(self, limits: Sequence[Limit], memory: float, time_graph: Callable[[Graph], float]) -> None:
        self.limits, self.memory, self._time_graph = limits, memory, time_graph
        self._latencies: dict[int, float] = {}
        self._latency_pace = Pace(per_call=1e-4, per_mac=2e-9)  # faster than any machine, until one is timed

    def most(self, measure: str) -> float:
        return min((limit.most for limit in self.limits if limit.measure == measure), default=math.inf)

    def latency(self, graph: Graph) -> float:
        if (key := hash((*graph.nodes, graph.mirrored))) not in self._latencies:
            self._latencies[key] = self._time_graph(graph)
            self._latency_pace.observe(graph, 1, self._latencies[key] / (1 + graph.mirrored))
        return self._latencies[key]

    def excess(self, design: Design, *ratios: float) -> float:
        """Zero if the design may be trained, and otherwise a measure of how far it is from that.

        `ratios` are further costs, each over what is allowed.
        """
        graph = design.graph
        ratios += (
            graph.parameters / self.most("parameters"),
            graph.macs / self.most("macs"),
            graph.training_bytes(design.recipe.batch_size) / self.memory,
        )
        if (latency := self.most("latency") / LATENCY_MARGIN) < math.inf:
            predicted = (1 + graph.mirrored) * self._latency_pace(graph, 1) / latency
            # Timing takes a moment, so it is kept for the designs that pass everything else.
            ratios += (self.latency(graph) / latency if max(*ratios, predicted / 1.2) <= 1 else predicted,)
        return sum(math.log(ratio) for ratio in ratios if ratio > 1)
