"""The S-metric's expected value: the hypervolume that a candidate adds on average.

With one objective this is the expected improvement of MIP-EGO.
"""

from collections.abc import Sequence

import numpy as np

from archfront.optimize.belief import Belief
from archfront.optimize.fronts import front_rows
from archfront.optimize.parameters import Floats

FAR_BELOW = -1e3  # stands for minus infinity, on objectives scaled to about [0, 1]
MOST_BOXES = 300


class ExpectedGain:
    def __init__(self, values: Floats, reference: Floats) -> None:
        inside = values[(values < reference).all(1)]
        lower, upper = open_boxes(inside[front_rows(inside)], reference)
        # A large front in three or four objectives leaves thousands of slivers.
        kept = np.argsort(-(upper - np.maximum(lower, -0.1)).prod(1), kind="stable")[:MOST_BOXES]
        self._edges = [np.unique(column, return_inverse=True) for column in np.vstack([lower[kept], upper[kept]]).T]

    def __call__(self, beliefs: Sequence[Belief]) -> Floats:
        """The objectives are independent, so the expected volume gained in a box is a product over them."""
        volumes = np.ones(1)
        for belief, (marks, at) in zip(beliefs, self._edges, strict=True):
            lower, upper = np.split(belief.improvement(marks)[:, at], 2, axis=1)
            volumes = volumes * (upper - lower)
        return volumes.sum(1)


def open_boxes(front: Floats, reference: Floats) -> tuple[Floats, Floats]:
    """The lower and upper corners of boxes that tile what the front does not dominate below `reference`."""
    lower, upper = np.full((1, len(reference)), FAR_BELOW), np.array([reference], float)
    for point in front[np.argsort(front[:, -1], kind="stable")]:
        hit = (upper > point).all(1)
        lowers, uppers, low, high = [lower[~hit]], [upper[~hit]], lower[hit], upper[hit]
        for axis, level in enumerate(point):  # slice off what lies below the point, axis by axis
            below = low[:, axis] < level
            lowers.append(low[below])
            uppers.append(high[below])
            uppers[-1][:, axis] = low[below, axis] = level
        lower, upper = np.vstack(lowers), np.vstack(uppers)
    return lower, upper
