"""The S-metric's expected value: the hypervolume that a candidate adds on average.

With one objective this is the expected improvement of MIP-EGO.
"""

from collections.abc import Sequence

import numpy as np

from archfront.optimize.fronts import front_rows
from archfront.optimize.parameters import Floats
from archfront.optimize.posterior import Posterior

FAR_BELOW = -1e3  # stands for minus infinity, on objectives scaled to about [0, 1]
MAX_BOXES = 1000


class ExpectedGain:
    def __init__(self, values: Floats, reference: Floats, ideal: Floats | float = FAR_BELOW) -> None:
        """Nothing below the `ideal` counts."""
        inside = values[(values < reference).all(1)]
        lower, upper = np.maximum(open_boxes(inside[front_rows(inside)], reference), ideal)
        # A large front in four objectives leaves thousands of slivers.
        kept = np.argsort(-(upper - np.maximum(lower, -0.1)).prod(1), kind="stable")[:MAX_BOXES]
        self._edges = [np.unique(column, return_inverse=True) for column in np.vstack([lower[kept], upper[kept]]).T]

    def __call__(self, posteriors: Sequence[Posterior]) -> Floats:
        """The objectives are independent, so the expected volume gained in a box is a product over them."""
        volumes = np.ones(1)
        for posterior, (marks, at) in zip(posteriors, self._edges, strict=True):
            lower, upper = np.split(posterior.improvement(marks)[:, at], 2, axis=1)
            volumes = volumes * (upper - lower)
        return volumes.sum(1)


def open_boxes(front: Floats, reference: Floats) -> tuple[Floats, Floats]:
    """The lower and upper corners of boxes that tile what the front does not dominate below `reference`.

    There is one under each local upper bound (Lacour, Klamroth and Fonseca 2017): 2n + 1 for three objectives. Their
    rule needs distinct coordinates, so it runs on ranks.
    """
    count, axes = len(front), np.arange(len(reference))
    diagonal = np.eye(len(axes), dtype=bool)
    # For each bound and axis, the point that sets the bound on that axis. Rank `count` is the reference.
    setters = np.where(diagonal, count, -1)[None]
    for point in np.argsort(np.argsort(front, 0, kind="stable"), 0):
        broken = (setters[:, axes, axes] > point).all(1)
        old, axis = np.nonzero(point > np.where(diagonal, -1, setters[broken]).max(1))
        fresh = setters[broken][old]
        fresh[np.arange(len(fresh)), axis] = point
        setters = np.concatenate([setters[~broken], fresh])
    levels = np.vstack([np.sort(front, 0), reference, np.full(len(axes), FAR_BELOW)])
    return levels[np.where(axes[:, None] < axes, setters, -1).max(1), axes], levels[setters[:, axes, axes], axes]
