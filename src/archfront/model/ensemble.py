"""Several models as one graph that averages their probabilities."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from archfront.model.saved import SavedModel, renumbered
from archfront.networks.graph import Graph
from archfront.networks.layers import Vote
from archfront.training.outcome import Weights


def combined(members: Sequence[SavedModel], folder: Path) -> SavedModel:
    """The members must come from one data set. Their frozen backbones are gathered in `folder`."""
    graph, numbers = Graph.joined([member.graph for member in members], Vote(members[0].graph.task.several))
    weights: Weights = {}
    for member, own in zip(members, numbers, strict=True):
        weights |= renumbered(member.weights, own)
        member.link_backbones(folder)
    about = {"members": [member.about for member in members]}
    model = replace(members[0], graph=graph, weights=weights, about=about, frozen_in=folder)
    return replace(model, sharpness=1, thresholds=[], novelty={})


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
