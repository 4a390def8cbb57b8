"""The surrogate: a random forest that says what it expects, and how much its trees disagree."""

import numpy as np
from sklearn.ensemble import RandomForestRegressor

from archfront.optimize.space import Floats, Space
from archfront.optimize.tuning import Tuning


class Forest:
    def __init__(self, space: Space, points: Floats, values: Floats, tuning: Tuning, rng: np.random.Generator) -> None:
        forest = RandomForestRegressor(
            tuning.trees, max_features=float(tuning.max_features), random_state=rng.integers(2**31)
        )
        self._space = space
        self._trees = [estimator.tree_ for estimator in forest.fit(space.features(points), values).estimators_]

    def predict(self, points: Floats) -> tuple[Floats, Floats]:
        """The trees' mean and standard deviation."""
        features = self._space.features(points)
        # The estimators' own `predict` spends most of its time on checks, and MIES calls it for every generation.
        votes = np.array([tree.value[tree.apply(features), 0, 0] for tree in self._trees])
        return votes.mean(0), votes.std(0, ddof=1)
