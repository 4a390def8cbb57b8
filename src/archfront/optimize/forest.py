"""The thesis's surrogate: a random forest that says what it expects, and how much its trees disagree."""

import numpy as np

from archfront.optimize.parameters import Floats
from archfront.optimize.posterior import Posterior
from archfront.optimize.space import Space


class Forest:
    def __init__(self, space: Space, points: Floats, values: Floats, trees: int, rng: np.random.Generator) -> None:
        from sklearn.ensemble import RandomForestRegressor  # takes a second, which the default surrogate saves

        forest = RandomForestRegressor(trees, random_state=rng.integers(2**31)).fit(space.features(points), values)
        self._space, self._trees = space, [estimator.tree_ for estimator in forest.estimators_]

    def predict(self, points: Floats) -> Posterior:
        features = self._space.features(points).astype(np.float32, order="C")
        # The estimators' own `predict` spends most of its time on checks, and MIES calls it for every generation.
        votes = np.array([tree.value[tree.apply(features), 0, 0] for tree in self._trees])
        return Posterior(votes.mean(0), votes.std(0, ddof=1))
