"""Skippy's chains of skip connections, and the three ways to merge them (Lamers 2019, section 3)."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import ceil
from typing import Literal, NamedTuple

from archfront.networks.graph import Graph
from archfront.networks.layers import Add, BatchNorm, Concat, Dropout, MaxPool, square_conv

Merge = Literal["concat", "dense", "add"]


class Chain(NamedTuple):
    """Links point `start` to `start + step`, that one to `start + 2 * step`, and so on. Off if `step` is under 2."""

    start: int
    step: int

    def reaches(self, point: int) -> bool:
        return self.step > 1 and point > self.start and (point - self.start) % self.step == 0


@dataclass
class Skips:
    """Numbers the points of a main path as it is built, and merges the links that arrive at each."""

    graph: Graph
    chains: Sequence[Chain]
    merge: Merge
    max_width_ratio: int = 1
    batch_norm: bool = False
    _points: list[int] = field(default_factory=list)
    _last_dropout: tuple[int, Dropout] | None = None

    def point(self, node: int) -> int:
        """Make `node` the next point. Returns the node that holds its value after the merge."""
        number = len(self._points)
        sources = sorted({number - chain.step for chain in self.chains if chain.reaches(number)})
        if sources:
            node = self._merged(node, [self._arrival(source, node) for source in sources])
        self._points.append(node)
        return node

    def note_dropout(self, dropout: Dropout) -> None:
        """The main path has a dropout here: the links that pass it get one of their own."""
        self._last_dropout = len(self._points), dropout

    def _arrival(self, source: int, target: int) -> int:
        node = self._points[source]
        given, wanted = self.graph.shape(node), self.graph.shape(target)
        window = ceil(given.height / wanted.height), ceil(given.width / wanted.width)
        if window != (1, 1):
            node = self.graph.add(MaxPool(window, window), node)
        if self._last_dropout and source < self._last_dropout[0]:
            node = self.graph.add(self._last_dropout[1], node)
        return node

    def _merged(self, node: int, arrivals: list[int]) -> int:
        graph, width = self.graph, self.graph.shape(node).channels
        if self.merge == "concat":
            return self._projected(graph.add(Concat(), node, *arrivals), width)
        if self.merge == "dense":
            most = self.max_width_ratio * width
            narrowed = [self._projected(a, most) if graph.shape(a).channels > most else a for a in arrivals]
            return graph.add(Concat(), node, *narrowed)
        matched = [self._projected(a, width) if graph.shape(a).channels != width else a for a in arrivals]
        return graph.add(Add(), node, *matched)

    def _projected(self, node: int, width: int) -> int:
        node = self.graph.add(square_conv(width, 1, bias=not self.batch_norm), node)
        return self.graph.add(BatchNorm(), node) if self.batch_norm else node
