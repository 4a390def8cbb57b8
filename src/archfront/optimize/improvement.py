"""Expected improvement: the infill criterion of the single-objective MIP-EGO."""

import numpy as np
from scipy.special import ndtr

from archfront.optimize.space import Floats


def expected_improvement(mean: Floats, spread: Floats, best: float) -> Floats:
    """How far below `best` a normal variable falls on average, counting values above it as no gain."""
    spread = np.maximum(spread, 1e-12)
    z = (best - mean) / spread
    return spread * (z * ndtr(z) + np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi))
