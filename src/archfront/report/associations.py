"""Association rules (Lamers 2019, section 14): conditions that together make a trial likely to be good.

Apriori would list every frequent set of conditions, and one that matters makes all its supersets look strong. So a rule
takes a further condition only if that stands out among the trials that meet the rule so far. The next rule is sought
among the trials that no earlier one covers.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from archfront.report.conditions import CUTS, MIN_SIDE, Condition, conditions_on, effects
from archfront.report.contrasts import Mask
from archfront.report.features import Feature
from archfront.report.records import Record
from archfront.report.significance import MIN_TRIALS, significant, trial_lengths

MAX_RULES, MAX_CONDITIONS = 5, 4
MAX_PAIR_CELLS = 8_000_000  # trials times pairs, the most frequent first: the thesis's records fit whole
MAX_PAIRED = 1000  # conditions, likewise


class AssociationRule(NamedTuple):
    conditions: list[Condition]
    trials: int  # that meet them all
    good: int  # of those
    support: float  # the share of all trials that meet them and are good
    confidence: float  # the share of good trials among those that meet them
    lift: float  # that, over the share among all trials
    p_value: float  # of the weakest step, corrected for the comparisons in it

    def figures(self) -> dict[str, Any]:
        features = [condition.feature.name for condition in self.conditions]
        return {"features": features, **self._asdict(), "conditions": [*map(str, self.conditions)]}


class Step(NamedTuple):
    conditions: list[Condition]
    p_value: float


def association_rules(record: Record, parameters: Sequence[Feature], good: Mask) -> list[AssociationRule]:
    if len(good) < MIN_TRIALS:
        return []
    lengths = trial_lengths(record, parameters)
    features = [feature for feature in parameters if feature not in lengths]
    singles, halves = _both_sides(features, CUTS), _both_sides(features, [0.5])
    rules, uncovered = [], np.ones(len(good), bool)
    with threadpool_limits(1):  # as for the rules of thumb
        for _ in range(MAX_RULES):
            # Two parameters may matter together and neither alone. The two ways to start share the false alarms.
            step = _single(singles, good, uncovered, lengths, tests=2) or _pair(halves, good, uncovered, lengths)
            if not step:
                break
            conditions, p_value = _grown(step, singles, good, uncovered, lengths)
            met = _meeting(conditions)
            uncovered &= ~met
            hits, confidence = int(good[met].sum()), float(good[met].mean())
            if (lift := confidence / float(good.mean())) > 1:  # else it only holds among what the others left
                figures = int(met.sum()), hits, hits / len(good), confidence, lift, p_value
                rules.append(AssociationRule(conditions, *figures))
    return rules


def _both_sides(features: Sequence[Feature], cuts: Sequence[float]) -> list[Condition]:
    return [side for feature in features for each in conditions_on(feature, cuts) for side in (each, each.opposite)]


def _meeting(conditions: Sequence[Condition]) -> Mask:
    return np.all([condition.holds for condition in conditions], axis=0)


def _grown(step: Step, singles: Sequence[Condition], good: Mask, among: Mask, known: Sequence[Feature]) -> Step:
    while len(step.conditions) < MAX_CONDITIONS:
        used = [condition.feature for condition in step.conditions]
        others = [condition for condition in singles if condition.feature not in used]
        if not (further := _single(others, good, among & _meeting(step.conditions), [*known, *used])):
            break
        step = Step(step.conditions + further.conditions, max(step.p_value, further.p_value))
    return step


def _single(
    conditions: Sequence[Condition], good: Mask, among: Mask, known: Sequence[Feature], tests: int = 1
) -> Step | None:
    found = _strongest(_masks(conditions, among), good, among, known, tests)
    return found and Step([conditions[found[0]]], found[1])


def _pair(conditions: Sequence[Condition], good: Mask, among: Mask, known: Sequence[Feature]) -> Step | None:
    conditions = sorted(conditions, key=lambda condition: -condition.holds.sum())[:MAX_PAIRED]
    masks, names = _masks(conditions, among), np.array([condition.feature.name for condition in conditions])
    # They are chosen by how many trials meet them, which the shuffling of the results cannot change.
    counts = masks.T.astype(np.float32) @ masks
    pairs = np.argwhere(np.triu(names[:, None] != names) & (counts >= MIN_SIDE))
    pairs = pairs[np.argsort(-counts[tuple(pairs.T)], kind="stable")[: MAX_PAIR_CELLS // max(len(masks), 1)]]
    found = _strongest(masks[:, pairs[:, 0]] & masks[:, pairs[:, 1]], good, among, known, tests=2)
    return found and Step([conditions[n] for n in sorted(pairs[found[0]], key=names.__getitem__)], found[1])


def _masks(conditions: Sequence[Condition], among: Mask) -> Mask:
    return np.array([condition.holds[among] for condition in conditions], bool).reshape(len(conditions), among.sum()).T


def _strongest(masks: Mask, good: Mask, among: Mask, known: Sequence[Feature], tests: int) -> tuple[int, float] | None:
    """The column that goes with good trials most closely, if any does beyond chance, and its p-value."""
    met = masks.sum(0)
    tried = np.flatnonzero((met >= MIN_SIDE) & (met <= len(masks) - MIN_SIDE))
    explained = [column[among] for feature in known for column in effects(feature)]
    passed = significant(good[among].astype(float), masks[:, tried], explained, tests)
    return next(((int(tried[each.column]), each.p_value) for each in passed if each.strength > 0), None)
