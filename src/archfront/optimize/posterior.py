"""What a surrogate holds about one measure at some points."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from archfront.optimize.parameters import Floats


class Posterior(NamedTuple):
    """Normal at each point: in the value or, with a `floor`, in the logarithm of its excess over that."""

    mean: Floats
    spread: Floats
    floor: float | None = None

    def value(self, deviations: float = 0) -> Floats:
        """The median, or the value so many standard deviations above it."""
        level = self.mean + deviations * self.spread
        return level if self.floor is None else self.floor + np.exp(np.minimum(level, 300))

    def chance_below(self, mark: float) -> Floats:
        return ndtr(self._standardised(np.array([mark]))[:, 0])

    def improvement(self, marks: Floats) -> Floats:
        """How far the value falls below each mark on average, counting values above it as no gain. Points x marks."""
        z, spread = self._standardised(marks), self._spread
        if self.floor is None:
            return spread * (z * ndtr(z) + np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi))
        excess = np.exp(np.minimum(self.mean[:, None] + spread**2 / 2, 300))
        return np.maximum((marks - self.floor) * ndtr(z) - excess * ndtr(z - spread), 0)

    @property
    def _spread(self) -> Floats:
        return np.maximum(self.spread, 1e-12)[:, None]

    def _standardised(self, marks: Floats) -> Floats:
        levels = marks if self.floor is None else np.log(np.maximum(marks - self.floor, 1e-300))
        return (levels - self.mean[:, None]) / self._spread
