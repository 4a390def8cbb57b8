"""How much each parameter matters: the thesis's forest importances, and rank correlations."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import rankdata
from sklearn.ensemble import RandomForestRegressor

from archfront.report.features import Feature
from archfront.report.records import Floats

MIN_TRIALS = 10
# The thesis grows 1,000 trees. On its records a tenth of them gives the same shares to about 0.01.
TREES = 100
MAX_CELLS_A_TREE = 55_000  # trials times parameters: the thesis's largest record fits whole


def importances(features: Sequence[Feature], target: Floats) -> dict[str, float]:
    """Each feature's share of the impurity that a random forest removes, largest first. A choice is one column."""
    if len(target) < MIN_TRIALS or not any(feature.varies for feature in features) or not np.ptp(target):
        return {}
    features = sorted(features, key=lambda feature: feature.name.casefold())  # so the columns' order changes nothing
    # A tree takes tiny differences for none, so neither side may depend on its unit. Ranks keep every split.
    columns = np.column_stack([rankdata(feature.values, "dense", nan_policy="omit") for feature in features])
    rows = min(len(target), MAX_CELLS_A_TREE // len(features))
    forest = RandomForestRegressor(TREES, max_samples=rows, random_state=0)
    shares = forest.fit(columns, (target - target.min()) / np.ptp(target)).feature_importances_
    return {features[column].name: float(shares[column]) for column in np.argsort(-shares, kind="stable")}


def centred_ranks(values: Floats) -> Floats:
    """A missing value takes the middle rank, where it weighs nothing."""
    ranks = rankdata(values, nan_policy="omit")
    return np.nan_to_num(ranks - np.nanmean(ranks))


def correlations(features: Sequence[Feature]) -> Floats:
    """Spearman's, between every two features. All must vary."""
    return np.atleast_2d(np.corrcoef([centred_ranks(feature.values) for feature in features]))
