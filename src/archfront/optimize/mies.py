"""MIES, the mixed-integer evolution strategy, which maximises the infill criterion.

Several independent (4, 10) populations evolve side by side, so that one call scores a generation of them all.
Arrays are population x individual x parameter.
"""

from collections.abc import Callable

import numpy as np

from archfront.optimize.parameters import Choice, Floats, Integer, Real
from archfront.optimize.space import Space

PARENTS = 4
CHILDREN = 10
FIRST_STEP = 0.05  # of a parameter's range


def evolve(
    space: Space, score: Callable[[Floats], Floats], starts: Floats, generations: int, rng: np.random.Generator
) -> Floats:
    """Evolve one population from each start. Returns every child that was scored, best first.

    It never stops early: a forest is piecewise constant, so a tie says nothing about convergence.
    """
    points = np.repeat(starts[:, None], PARENTS, axis=1)
    steps = np.broadcast_to(first_steps(space), points.shape)
    seen, scores = [], []
    for _ in range(generations):
        points, steps = mutate(space, *recombine(points, steps, rng), rng)
        seen.append(points.reshape(-1, len(space)))
        scores.append(score(seen[-1]))
        best = np.argsort(-scores[-1].reshape(-1, CHILDREN), kind="stable")[:, :PARENTS, None]
        points, steps = np.take_along_axis(points, best, 1), np.take_along_axis(steps, best, 1)
    # Ties go to the earlier child, which has drifted less in the parameters that the forests know nothing of.
    return np.vstack(seen)[np.argsort(-np.concatenate(scores), kind="stable")]


def first_steps(space: Space) -> Floats:
    """A step size for each real and integer. The choices' columns all hold their one mutation rate."""
    steps = FIRST_STEP * (space.high - space.low)
    choices = space.columns(Choice)
    steps[choices] = 1 / max(len(choices), 2)
    return steps


def recombine(points: Floats, steps: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Each child takes every parameter from one of two parents, and the mean of their steps.

    The mean is geometric: an arithmetic one makes steps that mutate by a factor drift upward.
    """
    populations = np.arange(len(points))[:, None]
    first, second = rng.integers(points.shape[1], size=(2, len(points), CHILDREN))
    from_first = rng.random((*first.shape, points.shape[2])) < 0.5
    children = np.where(from_first, points[populations, first], points[populations, second])
    return children, np.sqrt(steps[populations, first] * steps[populations, second])


def mutate(space: Space, points: Floats, steps: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Mutate the steps, then the parameters by the new steps, so that selection judges both."""
    points, steps = points.copy(), steps.copy()
    for kind, rule in ((Real, _mutate_reals), (Integer, _mutate_integers), (Choice, _mutate_choices)):
        if len(at := space.columns(kind)):
            low, span = space.low[at], space.high[at] - space.low[at]
            offsets, steps[..., at] = rule(points[..., at] - low, steps[..., at], span, rng)
            points[..., at] = low + span - np.abs(offsets % (2 * span) - span)  # reflected at both bounds
    return points, steps


def _adapted(steps: Floats, rng: np.random.Generator) -> Floats:
    count = steps.shape[-1]
    shared = rng.standard_normal((*steps.shape[:-1], 1)) / np.sqrt(2 * count)
    return steps * np.exp(shared + rng.standard_normal(steps.shape) / np.sqrt(2 * np.sqrt(count)))


def _mutate_reals(values: Floats, steps: Floats, span: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    steps = np.minimum(_adapted(steps, rng), span)
    return values + steps * rng.standard_normal(values.shape), steps


def _mutate_integers(values: Floats, steps: Floats, span: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    count = values.shape[-1]
    steps = _adapted(steps, rng).clip(1, span * count)
    mean_move = steps / count
    success = np.maximum(1 - mean_move / (1 + np.sqrt(1 + mean_move**2)), 1e-15)
    return values + rng.geometric(success) - rng.geometric(success), steps


def _mutate_choices(values: Floats, rates: Floats, span: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    count = values.shape[-1]
    shared = rng.standard_normal((*rates.shape[:-1], 1)) / np.sqrt(2 * count)
    rates = (1 / (1 + (1 - rates) / rates * np.exp(-shared))).clip(1 / (3 * count), 0.5)
    redrawn = np.floor(rng.random(values.shape) * (span + 1))
    return np.where(rng.random(values.shape) < rates, redrawn, values), rates
