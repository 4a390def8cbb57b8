"""What a candidate is worth, under forests fitted to the trials so far."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from archfront.optimize.forest import Forest
from archfront.optimize.improvement import expected_improvement
from archfront.optimize.smetric import optimism, s_metric
from archfront.optimize.space import Floats, Space
from archfront.optimize.tuning import Tuning

Criterion = Callable[[Floats], Floats]


class History(NamedTuple):
    measured: Floats
    values: Floats
    failed: Floats
    pending: Floats


def infill(
    method: str, space: Space, history: History, progress: float, tuning: Tuning, rng: np.random.Generator
) -> Criterion:
    """A score for points. Higher is better."""
    measured, values, failed, pending = history
    spans = np.ptp(values, axis=0)
    scaled = (values - values.min(0)) / np.where(spans > 0, spans, 1)

    def fitted(points: Floats, targets: Floats) -> Forest:
        return Forest(space, points, targets, tuning, rng)

    if method == "ego":
        # A pending trial counts as a mediocre one until it is told, which sends the next proposal elsewhere.
        forest = fitted(np.vstack([measured, pending]), np.append(scaled, np.full(len(pending), scaled.mean())))

        def gain(points: Floats) -> Floats:
            return expected_improvement(*forest.predict(points), best=0)
    else:
        forests, deviations = [fitted(measured, column) for column in scaled.T], optimism(progress)

        def hoped(points: Floats) -> Floats:
            predictions = (forest.predict(points) for forest in forests)
            return np.column_stack([mean - deviations * spread for mean, spread in predictions])

        # A pending trial counts as having met the hope placed in it, so its neighbours have nothing left to add.
        believed = np.vstack([scaled, hoped(pending)])
        epsilon = 0.1 - 0.08 * min(progress, 1) if tuning.epsilon_dominance else 0

        def gain(points: Floats) -> Floats:
            return s_metric(hoped(points), believed, epsilon)

    if not len(failed):
        return gain
    failures = fitted(np.vstack([measured, failed]), np.repeat([0.0, 1.0], [len(measured), len(failed)]))

    def wary_gain(points: Floats) -> Floats:
        scores, risk = gain(points), failures.predict(points)[0]
        return np.where(scores > 0, scores * (1 - risk), scores) - np.maximum(2 * risk - 1, 0)

    return wary_gain
