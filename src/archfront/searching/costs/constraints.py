"""The limits and the memory, checked before anything is trained."""

import math
from collections.abc import Callable, Sequence
from copy import copy

from archfront.model.design import Design
from archfront.model.novelty import novelty_bytes
from archfront.networks.graph import Graph
from archfront.runs.measures import Limit
from archfront.searching.costs.step_time import StepTimeModel
from archfront.training.outcome import Exported

LATENCY_MARGIN = 1.15  # a second timing of one network differs by about a tenth


class Constraints:
    def __init__(
        self,
        limits: Sequence[Limit],
        memory: float,
        lone_memory: float,
        time_graph: Callable[[Graph, Exported | None], float],
        metadata_bytes: int = 0,
        may_quantise: bool = False,
        resident_images: int = 0,
    ) -> None:
        """An accelerator holds so many `resident_images` beside a training."""
        self._resident_images = resident_images
        self.limits, self.memory, self.lone_memory, self._time_graph = limits, memory, lone_memory, time_graph
        self._metadata_bytes, self.may_quantise = metadata_bytes, may_quantise and self.most("size") < math.inf
        self._latencies: dict[int, float] = {}
        self._predicted = StepTimeModel(per_call=1e-4, per_mac=2e-9)  # faster than any machine, until one is timed

    def most(self, measure: str) -> float:
        return min((limit.most for limit in self.limits if limit.measure == measure), default=math.inf)

    def tightened(self, *limits: Limit) -> "Constraints":
        tighter = copy(self)
        tighter.limits = [*self.limits, *limits]
        return tighter

    def size(self, graph: Graph, int8: bool = False) -> int:
        return graph.file_bytes(int8) + novelty_bytes(graph) + self._metadata_bytes

    def latency(self, graph: Graph, backbones: Exported | None = None) -> float:
        """Each graph is timed once. One with backbones is only estimated, until they come as ONNX."""
        if (key := hash(tuple(graph.nodes))) not in self._latencies:
            if graph.backbones and not backbones:
                return self._estimate(graph)
            self._latencies[key] = self._time_graph(graph, backbones)
            self.observe(graph, self._latencies[key])
        return self._latencies[key]

    def observe(self, graph: Graph, latency: float) -> None:
        if graph.backbones:
            self._predicted.observe_pass(graph, latency)
        else:
            self._predicted.observe(graph, 1, latency / (1 + graph.mirrored))

    def _estimate(self, graph: Graph) -> float:
        return (
            self._predicted.predicting(graph) if graph.backbones else (1 + graph.mirrored) * self._predicted(graph, 1)
        )

    def fits_memory(self, design: Design, alone: bool = False) -> bool:
        return self._memory_share(design, alone) <= 1

    def excess(self, design: Design, *ratios: float, alone: bool = False) -> float:
        """Zero if the design may be trained, and otherwise a measure of how far it is from that.

        `ratios` are further costs, each over what is allowed.
        """
        graph = design.graph
        ratios += graph.parameters / self.most("parameters"), graph.macs / self.most("macs")
        ratios += self._memory_share(design, alone), self.size(graph, self.may_quantise) / self.most("size")
        if (latency := self.most("latency") / LATENCY_MARGIN) < math.inf:
            predicted = self._estimate(graph) / latency
            # Timing takes a moment, so it is kept for the designs that pass everything else.
            ratios += (self.latency(graph) / latency if max(*ratios, predicted / 1.2) <= 1 else predicted,)
        return sum(math.log(ratio) for ratio in ratios if ratio > 1)

    def _memory_share(self, design: Design, alone: bool) -> float:
        graph = design.graph
        images = 0 if graph.frozen_before(graph.embedding) else self._resident_images * math.prod(graph.image)
        return (graph.training_bytes(design.recipe.batch_size) + images) / (self.lone_memory if alone else self.memory)
