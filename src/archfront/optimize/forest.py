"""The surrogate: a random forest that says what it expects, and how much its trees disagree."""

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import RidgeCV

from archfront.optimize.space import Floats, Space
from archfront.optimize.tuning import Tuning

PENALTIES = np.logspace(-2, 2, 9)


class Forest:
    def __init__(self, space: Space, points: Floats, values: Floats, tuning: Tuning, rng: np.random.Generator) -> None:
        self._space, features = space, space.features(points)
        self._slopes, self._level = np.zeros(2 * features.shape[1]), 0.0
        if tuning.trend:
            ridge = RidgeCV(PENALTIES).fit(_powers(features), values)
            self._slopes, self._level = ridge.coef_, ridge.intercept_
        forest = RandomForestRegressor(
            tuning.trees, max_features=float(tuning.max_features), random_state=rng.integers(2**31)
        ).fit(features, values - self._trend(features))
        self._trees = [estimator.tree_ for estimator in forest.estimators_]

    def predict(self, points: Floats) -> tuple[Floats, Floats]:
        """The expected value, and the trees' standard deviation."""
        features = self._space.features(points)
        # The estimators' own `predict` spends most of its time on checks, and MIES calls it for every generation.
        votes = np.array([tree.value[tree.apply(features), 0, 0] for tree in self._trees])
        return self._trend(features) + votes.mean(0), votes.std(0, ddof=1)

    def _trend(self, features: NDArray[np.float32]) -> Floats:
        return _powers(features) @ self._slopes + self._level


def _powers(features: NDArray[np.float32]) -> Floats:
    centred = 2 * features.astype(float) - 1
    return np.hstack([centred / 2, centred**2])
