"""Several models as one graph that averages their probabilities."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from math import prod

import numpy as np
from numpy.typing import NDArray

from archfront.model.saved import SavedModel, renumbered
from archfront.networks.graph import Graph
from archfront.networks.layers import Resize, Vote
from archfront.training.outcome import Weights


def combined(members: Sequence[SavedModel]) -> SavedModel:
    """The members must come from one data set. The result takes the largest of their inputs."""
    graph = Graph(max((member.graph.image for member in members), key=prod))
    weights: Weights = {}
    outputs = []
    for member in members:
        image = member.graph.image
        numbers = graph.embed(member.graph, 0 if image == graph.image else graph.add(Resize(image[:2]), 0))
        weights |= renumbered(member.weights, numbers)
        outputs.append(numbers[-1])
    graph.add(Vote(), *outputs)
    return replace(members[0], graph=graph, weights=weights, about={"members": [member.about for member in members]})


def greedy_selection(
    probabilities: Sequence[NDArray[np.float32]], cost: Callable[[NDArray[np.float32]], tuple[float, ...]], most: int
) -> list[int]:
    """Add, one at a time, the model that leaves the average with the lowest cost, and keep the best such prefix."""

    def cost_of(members: list[int]) -> tuple[float, ...]:
        return cost(np.mean([probabilities[member] for member in members], axis=0))

    prefixes: list[list[int]] = [[]]
    for _ in range(min(most, len(probabilities))):
        grown = ([*prefixes[-1], member] for member in range(len(probabilities)) if member not in prefixes[-1])
        prefixes.append(min(grown, key=cost_of))
    return min(prefixes[1:], key=cost_of)
