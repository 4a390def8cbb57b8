"""A way into a small allowed region, where random draws would never land."""

from collections.abc import Callable

import numpy as np

from archfront.optimize.parameters import Floats
from archfront.optimize.space import Config, Space

STEPS = 600
REDRAWN_SHARE = 0.05


def repaired(space: Space, point: Floats, excess: Callable[[Config], float], rng: np.random.Generator) -> Floats:
    """Redraw a few parameters at a time, and keep what lowers `excess`, until it is zero or the steps run out."""
    least = excess(space.decode(point))
    for step, draw in enumerate(space.sample(STEPS, rng)):
        if least <= 0:
            break
        if step > STEPS // 3:  # what is left by now may lie at the very edge
            draw = np.where(rng.random(len(space)) < 0.5, draw, space.low)
        redrawn = rng.random(len(space)) < REDRAWN_SHARE
        redrawn[rng.integers(len(space))] = True
        candidate = np.where(redrawn, draw, point)
        if (value := excess(space.decode(candidate))) < least:
            point, least = candidate, value
    return point
