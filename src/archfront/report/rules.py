"""Rules of thumb: conditions on one feature under which trials did better than chance explains.

Once a feature has its rule, its effect is taken out of the results, so that another feature gets no rule for having
moved along with it.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from archfront.report.conditions import Condition, conditions_on, effects
from archfront.report.features import Feature
from archfront.report.influence import centred_ranks
from archfront.report.records import Record
from archfront.report.significance import MIN_TRIALS, significant, trial_lengths
from archfront.runs.measures import ERRORS

MAX_RULES, MAX_COST_RULES = 6, 3


class Rule(NamedTuple):
    condition: Condition
    measure: str
    trials: int
    median: float
    other_trials: int
    other_median: float
    p_value: float  # corrected for all the comparisons
    comparisons: int

    @property
    def feature(self) -> str:
        return self.condition.feature.name

    @property
    def advice(self) -> str:
        return self.condition.advice

    def figures(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("feature", "advice", *self._fields[1:])}


def rules_of_thumb(record: Record, features: Sequence[Feature]) -> list[Rule]:
    """For the quality measure first, then for each objective that is a cost."""
    if len(record.complete) < MIN_TRIALS:
        return []
    lengths = trial_lengths(record, features)
    settled = {record.quality, *(ERRORS if record.run else ()), *(["time"] if lengths else [])}
    measures = [record.quality, *(name for name in record.objectives if name not in settled)]
    conditions = [condition for feature in features if feature not in lengths for condition in conditions_on(feature)]
    with threadpool_limits(1):  # where the cores are busy, threads that wait for one another take ten times as long
        return [rule for name in measures for rule in _rules(record, name, conditions, lengths, len(measures))]


def _rules(
    record: Record, measure: str, conditions: Sequence[Condition], known: Sequence[Feature], measures: int
) -> Iterator[Rule]:
    costs = record.costs(record.complete, [measure])[:, 0]
    ranks, comparisons = centred_ranks(costs), len(conditions) * measures
    explained = [column for feature in known for column in effects(feature)]
    for _ in range(MAX_RULES if measure == record.quality else MAX_COST_RULES):
        if not (passed := significant(ranks, np.array([c.holds for c in conditions]).T, explained, measures)):
            return
        # A parameter can be set. A derived feature often only mirrors one.
        best = min(passed, key=lambda each: conditions[each.column].feature.derived)
        better = conditions[best.column].opposite if best.strength > 0 else conditions[best.column]
        sides = costs[better.holds], costs[better.opposite.holds]
        medians = [float(np.median(side)) for side in sides]
        if medians[0] < medians[1]:  # else the evidence, as a reader can check it, would not bear the rule out
            median, other_median = (record.sign(measure) * value for value in medians)
            yield Rule(better, measure, len(sides[0]), median, len(sides[1]), other_median, best.p_value, comparisons)
        explained += effects(better.feature)
        conditions = [condition for condition in conditions if condition.feature is not better.feature]
