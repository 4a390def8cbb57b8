"""The way to the infill criterion's peak: screen many points, evolve the best by MIES, and polish."""

from collections.abc import Callable, Iterator

import numpy as np

from archfront.optimize import mies
from archfront.optimize.parameters import Floats, Real
from archfront.optimize.space import Space
from archfront.optimize.tuning import Tuning

Score = Callable[[Floats], Floats]
Allowed = Callable[[Floats], bool]

POPULATIONS = 8
RANDOM_STARTS = 2  # under the thesis's surrogate; the other populations start on the front
MIN_GENERATIONS = 8
SCREENED = 400  # points, of which the best start the populations
MAX_CHECKED = 200  # against a constraint, at each stage
POLISHING_STEPS = (0.2, 0.1, 0.05, 0.02)  # of a parameter's range
POLISHED = 2  # points


def peaks(
    space: Space,
    score: Score,
    allowed: Allowed,
    leaders: Floats,
    tuning: Tuning,
    effort: float,
    rng: np.random.Generator,
) -> Floats:
    """Promising points, best first. `allowed` may be slow, so it is asked only about the best."""
    evaluations = (tuning.evaluations_per_parameter or 0) * len(space)
    generations = max(round(effort * MIN_GENERATIONS), evaluations // (POPULATIONS * mies.CHILDREN))
    leaders = leaders.clip(space.low, space.high)
    if tuning.surrogate == "forest":
        starts = np.vstack([rng.choice(leaders, POPULATIONS - RANDOM_STARTS), space.sample(RANDOM_STARTS, rng)])
        return mies.evolve(space, score, starts, generations, rng)[:MAX_CHECKED]

    pool = _variations(space, leaders, rng)
    starts = _best(pool[np.argsort(-score(pool), kind="stable")], allowed, POPULATIONS)
    found = np.vstack([starts, _best(mies.evolve(space, score, starts, generations, rng), allowed, 1)])
    found = found[np.argsort(-score(found), kind="stable")]
    polished = [_polished(space, score, allowed, point, rng) for point in found[: round(effort * POLISHED)]]
    found = np.vstack([*polished, found])
    return found[np.argsort(-score(found), kind="stable")]


def _best(ranked: Floats, allowed: Allowed, count: int) -> Floats:
    """The first that are allowed or, if none is, the first."""
    passing: Iterator[Floats] = filter(allowed, ranked[:MAX_CHECKED])
    return np.array([point for _, point in zip(range(count), passing, strict=False)] or ranked[:count])


def _variations(space: Space, leaders: Floats, rng: np.random.Generator) -> Floats:
    """Crosses of the leaders, with anything from one parameter to all of them redrawn."""
    first, second = rng.choice(leaders, (2, SCREENED))
    crosses = np.where(rng.random(first.shape) < rng.choice([0, 0.5], (SCREENED, 1)), second, first)
    redrawn = rng.random(first.shape) < (4 * len(space)) ** rng.random((SCREENED, 1)) / (2 * len(space))
    redrawn[np.arange(SCREENED), rng.integers(len(space), size=SCREENED)] = True
    return np.where(redrawn, space.sample(SCREENED, rng), crosses)


def _polished(space: Space, score: Score, allowed: Allowed, point: Floats, rng: np.random.Generator) -> Floats:
    """Try moves of one parameter each, then the best few of them together, with ever shorter steps.

    Mutations in all directions at once find little among many parameters, and never land on a bound.
    """
    count, whole = len(space), np.ones(len(space), bool)
    whole[space.columns(Real)] = False
    for share in POLISHING_STEPS:
        steps = share * (space.high - space.low)
        steps[whole] = np.ceil(steps[whole])
        targets = np.vstack([point - steps, point + steps, space.sample(1, rng), point + 3 * steps, point - 3 * steps])
        targets = targets.clip(space.low, space.high)
        moves = np.where(np.eye(count, dtype=bool), targets[:, None], point).reshape(-1, count)
        scores = score(np.vstack([point, moves]))
        by_parameter = scores[1:].reshape(-1, count)
        places = np.argsort(np.argsort(-by_parameter.max(0), kind="stable"))
        taken = np.unique(np.geomspace(1, max(np.sum(by_parameter.max(0) > scores[0]), 1), 6).round())
        together = np.where(places < taken[:, None], targets[by_parameter.argmax(0), np.arange(count)], point)
        halfway = np.where(whole, together, (together + point) / 2)
        joint = np.vstack([together, halfway])
        order = np.argsort(-np.append(scores, score(joint)), kind="stable")
        better = np.vstack([point, moves, joint])[order[: order.argmin()]]
        point = next(filter(allowed, better[: MAX_CHECKED // 10]), point)
    return point
