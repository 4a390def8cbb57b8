"""The S-metric infill criterion: a candidate is worth the hypervolume that it may add to the front."""

from statistics import NormalDist

import numpy as np

from archfront.optimize.fronts import front_rows, hypervolume
from archfront.optimize.parameters import Floats

# On objectives scaled to [0, 1]. The margin lets a candidate earn by extending an end of the front.
REFERENCE = 1.1


def optimism(progress: float) -> float:
    """Standard deviations taken off a prediction: the thesis's 1.28 at first, falling to 0 but never below it."""
    return NormalDist().inv_cdf(0.9 - 0.4 * min(max(progress, 0), 1))


def s_metric(candidates: Floats, trials: Floats, epsilon: float = 0) -> Floats:
    """The hypervolume that each candidate adds or, where trials dominate it, a penalty that grows with the gaps.

    A candidate adds nothing if the front would dominate it after improving by the share `epsilon`.
    """
    gaps = candidates[:, None] - trials
    dominating = (gaps >= 0).all(2)
    scores = -np.where(dominating, (1 + gaps).prod(2) - 1, 0).sum(1)
    front, reference = trials[front_rows(trials)], np.full(trials.shape[1], REFERENCE)
    covered = hypervolume(front, reference)
    for row in np.flatnonzero(~np.all(gaps >= -epsilon * np.abs(trials), axis=2).any(1)):
        scores[row] = hypervolume(np.vstack([front, candidates[row]]), reference) - covered
    return scores
