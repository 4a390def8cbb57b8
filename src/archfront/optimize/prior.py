"""Values that are believed to be good before any result is in (after Hvarfner et al. 2022).

After a few trials of many parameters, a surrogate expects the most from the far corners, of which it knows least.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from archfront.optimize.parameters import Floats
from archfront.optimize.space import Space

RESULTS = 10  # after so many, one step away from the prior divides a candidate's worth by e
STEP = 1 / 3  # of a number's range. Another choice is one step, and so is a parameter's absence.


class LocationPrior:
    def __init__(self, space: Space, values: Mapping[str, Any]) -> None:
        self._space, self._centre = space, space.features_as_if_present(space.placed(values)[None])
        self._named = np.array([name in values for name in space.parameters])
        self._weights = self._named[space.owners] * np.where(space.numeric, STEP**-2, 0.5)

    def weight(self, points: Floats, results: int) -> Floats:
        """1 at the prior and less away from it. It fades as the results come in."""
        space, present = self._space, self._space.active(points)
        squares = (space.features_as_if_present(points) - self._centre) ** 2 * present[:, space.owners]
        return np.exp(-RESULTS / results * (squares @ self._weights + (self._named & ~present).sum(1)))
