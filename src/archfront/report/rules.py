"""Rules of thumb: conditions on one feature under which trials did better than chance explains.

Many conditions are tried, so the strongest always looks good. It is therefore held against the strongest that turns up
when the results are shuffled among the trials (Westfall and Young's max-T test). Once a feature has its rule, its
effect is taken out of the results, so that another feature gets no rule for having moved along with it.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import orth
from threadpoolctl import threadpool_limits

from archfront.report.contrasts import Mask
from archfront.report.features import Feature
from archfront.report.influence import centred_ranks
from archfront.report.records import Floats, Record
from archfront.runs.measures import ERRORS

FALSE_ALARMS = 0.01  # the chance that pure noise gives a page any rule at all
SHUFFLES = 1999
MIN_TRIALS, MIN_SIDE = 20, 5
MAX_RULES, MAX_COST_RULES = 6, 3
CUTS = [0.1, 0.25, 0.5, 0.75, 0.9]  # quantiles of a number
MAX_OPTIONS = 20  # of one choice, the most frequent
LENGTH = "seconds"  # the default search lengthens its trials as it goes, which must not be credited to their designs


class Condition(NamedTuple):
    feature: Feature
    holds: Mask
    advice: str  # where the trials that meet it do better
    opposite: str  # where the others do


class Rule(NamedTuple):
    feature: str
    advice: str
    measure: str
    trials: int
    median: float
    other_trials: int
    other_median: float
    p_value: float  # corrected for all the comparisons
    comparisons: int


def rules_of_thumb(record: Record, features: Sequence[Feature]) -> list[Rule]:
    """For the quality measure first, then for each objective that is a cost."""
    if len(record.complete) < MIN_TRIALS:
        return []
    lengths = [feature for feature in features if record.run and feature.name == LENGTH and feature.varies]
    settled = {record.quality, *(ERRORS if record.run else ()), *(["time"] if lengths else [])}
    measures = [record.quality, *(name for name in record.objectives if name not in settled)]
    conditions = [c for f in features if f.varies and not (lengths and f.name == LENGTH) for c in _conditions(f)]
    with threadpool_limits(1):  # where the cores are busy, threads that wait for one another take ten times as long
        return [rule for name in measures for rule in _rules(record, name, conditions, lengths, len(measures))]


def _rules(
    record: Record, measure: str, conditions: Sequence[Condition], known: Sequence[Feature], measures: int
) -> Iterator[Rule]:
    costs = record.costs(record.complete, [measure])[:, 0]
    ranks, comparisons = centred_ranks(costs), len(conditions) * measures
    # The same shuffles serve every step.
    orders = np.random.default_rng(0).permuted(np.tile(np.arange(len(costs), dtype=np.int32), (SHUFFLES, 1)), axis=1)
    explained = [np.ones(len(costs)), *(column for feature in known for column in _effects(feature))]
    for _ in range(MAX_RULES if measure == record.quality else MAX_COST_RULES):
        if not conditions:
            return
        strengths, p_values = _tested(ranks, [c.holds for c in conditions], explained, orders)
        if not len(passed := np.flatnonzero(measures * p_values <= FALSE_ALARMS)):
            return
        # A parameter can be set. A derived feature often only mirrors one.
        best = min(passed.tolist(), key=lambda n: (conditions[n].feature.derived, -abs(strengths[n])))
        feature, holds, advice, opposite = conditions[best]
        has_value = ~np.isnan(feature.values)
        better, worse = holds, has_value & ~holds
        if strengths[best] > 0:
            better, worse, advice = worse, better, opposite
        medians = np.median(costs[better]), np.median(costs[worse])
        if medians[0] < medians[1]:  # else the evidence, as a reader can check it, would not bear the rule out
            median, other_median = (float(record.sign(measure) * value) for value in medians)
            sides = int(better.sum()), median, int(worse.sum()), other_median
            yield Rule(feature.name, advice, measure, *sides, float(measures * p_values[best]), comparisons)
        explained += _effects(feature)
        conditions = [condition for condition in conditions if condition.feature is not feature]


def _tested(
    ranks: Floats, masks: Sequence[Mask], explained: Sequence[Floats], orders: NDArray[np.int32]
) -> tuple[Floats, Floats]:
    """Each mask's partial correlation with the ranks, and how often shuffling gives any mask as strong a one."""
    basis = orth(np.column_stack(explained), rcond=1e-10)
    left = np.column_stack([ranks, *masks])
    left -= basis @ (basis.T @ left)
    lengths = np.linalg.norm(left, axis=0)
    left = (left / np.where(lengths > 1e-4, lengths, np.inf)).astype(np.float32)
    strengths, shuffled = left[:, 0] @ left[:, 1:], left[:, 0][orders]
    # Shuffled results must be fitted again like the real ones (Freedman and Lane), or they would look too weak.
    unexplained = np.sqrt((1 - np.square(shuffled @ basis.astype(np.float32)).sum(1)).clip(1e-6))
    by_chance = np.abs(shuffled @ left[:, 1:]).max(1) / unexplained
    return strengths, (1 + np.sum(by_chance[:, None] >= np.abs(strengths) - 1e-5, axis=0)) / (1 + len(orders))


def _effects(feature: Feature) -> list[Floats]:
    """Columns that between them can follow most ways in which a feature acts."""
    ranks = centred_ranks(feature.values) / len(feature.values)
    masks = [np.isnan(feature.values), *(condition.holds for condition in _conditions(feature))]
    return [ranks, ranks**2, ranks**3, *(mask.astype(float) for mask in masks)]


def _conditions(feature: Feature) -> list[Condition]:
    has_value = ~np.isnan(feature.values)
    distinct: dict[bytes, Condition] = {}
    for condition in _choices(feature, feature.options) if feature.options else _ranges(feature):
        if MIN_SIDE <= condition.holds.sum() <= has_value.sum() - MIN_SIDE:
            distinct.setdefault(condition.holds.tobytes(), condition)
    return list(distinct.values())


def _choices(feature: Feature, options: list[str]) -> Iterator[Condition]:
    if len(options) == 2:
        yield Condition(feature, feature.values == 0, *(f"Set {feature.name} to {option}" for option in options))
        return
    codes, counts = np.unique(feature.values[~np.isnan(feature.values)], return_counts=True)
    for code in codes[np.argsort(-counts, kind="stable")[:MAX_OPTIONS]]:
        name, option = feature.name, options[int(code)]
        yield Condition(feature, feature.values == code, f"Set {name} to {option}", f"Avoid {option} for {name}")


def _ranges(feature: Feature) -> Iterator[Condition]:
    name, values = feature.name, feature.values
    # Rounded before use, so that the sentence and its evidence speak of the same trials.
    cuts = [_rounded(cut, values) for cut in np.nanquantile(values, CUTS, method="lower")]
    for cut in cuts:
        yield Condition(
            feature, values <= cut, f"Keep {name} at or below {cut:,.15g}", f"Keep {name} above {cut:,.15g}"
        )
    span = f"{cuts[1]:,.15g} to {cuts[-2]:,.15g}"
    middle = (values >= cuts[1]) & (values <= cuts[-2])
    yield Condition(feature, middle, f"Keep {name} within {span}", f"Keep {name} outside {span}")


def _rounded(cut: float, values: np.ndarray) -> float:
    """To three digits, or as many more as it takes to move the cut past few trials."""
    candidates = (float(f"{cut:.{digits}g}") for digits in range(3, 16))
    return next((each for each in candidates if abs(np.mean(values <= each) - np.mean(values <= cut)) <= 0.03), cut)
