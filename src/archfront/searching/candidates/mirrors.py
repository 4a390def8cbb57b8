"""What flips do to the labels, as a model that never trained with them sees it."""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from archfront.runs.trial import BOTH_FLIPS, Verdict
from archfront.task import NONE, Targets, task_of
from archfront.training.recipe import FLIP_AXES

SHOWN_FLIPS = {name: (axis,) for name, axis in FLIP_AXES.items()} | {BOTH_FLIPS: tuple(FLIP_AXES.values())}
# Below the first, trials are too near chance to show harm. Below the second, a model's indifference shows nothing.
MIN_SKILL, TELLING_SKILL = 0.1, 0.25
MIN_SWAPPED = 2  # images, each way

Labels = NDArray[np.intp]


def verdicts(targets: Targets, plain: Targets, flipped: Mapping[tuple[int, ...], Targets]) -> dict[str, Verdict]:
    """`flipped` is a trial's `Outcome.flipped`, and `plain` its decisions on the images as they are."""

    def judged(decided: Targets) -> Verdict:
        (truth, before), (_, after) = (
            task_of(targets).paired(targets[: len(decided)], each[: len(decided)]) for each in (plain, decided)
        )
        count = np.count_nonzero(truth != NONE)
        return verdict(truth[:count], before[:count], after[:count]) if count else "unknown"

    return {name: judged(flipped[axes]) for name, axes in SHOWN_FLIPS.items() if axes in flipped}


def verdict(truth: Labels, plain: Labels, flipped: Labels) -> Verdict:
    right = plain == truth
    if _swaps_classes(truth[right], flipped[right]):
        return "swaps"
    members = np.unique(truth, return_inverse=True)[1]
    recalls = np.bincount(members, right) / np.bincount(members)
    skill = (recalls.sum() - 1) / max(len(recalls) - 1, 1)  # from 0 for guessing to 1
    lost, won = int(np.sum(right & (flipped != truth))), int(np.sum(~right & (flipped == truth)))
    if skill >= TELLING_SKILL and lost - won <= 2 * math.sqrt(lost + won):  # McNemar's test
        return "unnoticed"
    return "noticed" if skill >= MIN_SKILL else "unknown"


def _swaps_classes(truth: Labels, flipped: Labels) -> bool:
    """Whether two classes are each other's mirror image, as left and right arrows are.

    Among many classes, one such pair costs a short trial too little to show in its error.
    """
    pairs, counts = np.unique([truth, flipped], axis=1, return_counts=True)
    mostly = (counts >= MIN_SWAPPED) & (2 * counts > np.bincount(truth)[pairs[0]])
    turns_into = dict(pairs.T[mostly & (pairs[0] != pairs[1])].tolist())
    return any(turns_into.get(other) == label for label, other in turns_into.items())
