"""The space for the next search: what the rules of thumb speak against is cut off (Lamers 2019, section 7)."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from typing import Any, NamedTuple

import numpy as np

from archfront.optimize import Choice, Integer, Real
from archfront.optimize.parameters import Parameter
from archfront.report.conditions import MIN_SIDE, Condition
from archfront.report.contrasts import Mask, good_trials
from archfront.report.features import Feature
from archfront.report.findings import Findings
from archfront.runs.trial import Trial

DIGITS = 3
KEPT_SHARE = 0.05  # the best trials, which the next space must still hold unless `--good` says which


class Change(NamedTuple):
    parameter: Parameter
    reason: str


def narrowed(findings: Findings, space: Mapping[str, Parameter]) -> dict[str, Change]:
    """Only the rules for the quality measure count: what a trial costs is the front's to weigh."""
    kept, changes = _kept_trials(findings), {}
    for rule in findings.rules:
        feature, name = rule.condition.feature, rule.feature.casefold()
        if rule.measure != findings.record.quality or feature.derived or name not in space:
            continue
        values = [trial.config[feature.name] for trial in kept if feature.name in trial.config]
        advised, parameter = (_narrowed(space[name], rule.condition, some) for some in ([], values))
        if parameter != space[name]:
            reason = f"{rule.advice}. {findings.evidence(rule)}"
            spared = f" More is left in, to hold the {len(kept):,} best trials." if parameter != advised else ""
            untried = isinstance(parameter, Choice) and any(_is_untried(feature, o) for o in parameter.options)
            changes[name] = Change(parameter, reason + spared + untried * " Options that were hardly tried stay.")
    return changes


def lies_outside(feature: Feature, parameter: Parameter) -> bool:
    """Whether a trial has a value that the parameter cannot take."""
    if feature.options:
        options = parameter.options if isinstance(parameter, Choice) else ()
        return not {*map(_text, feature.options)} <= {*map(_text, options)}
    return not all(map(parameter.holds, np.unique(feature.values[~np.isnan(feature.values)]).tolist()))


def _kept_trials(findings: Findings) -> list[Trial]:
    """The best ones, and the good ones of the front, so that its cheap end stays within reach."""
    record = replace(findings.record, trials=[findings.record.complete[row] for row in findings.exploring_rows])
    good = {record.complete[row].number for row in np.flatnonzero(good_trials(record, findings.good_accuracy))}
    best = max(MIN_SIDE, round(KEPT_SHARE * len(record.trials)) if findings.good_accuracy is None else len(good))
    kept = [*record.ranked[:best], *(trial for trial in record.front if trial.number in good)]
    return list({trial.number: trial for trial in kept}.values())


def _narrowed(parameter: Parameter, condition: Condition, kept: Sequence[Any]) -> Parameter:
    if isinstance(parameter, Choice):
        texts = {*map(_text, kept)}
        options = [o for o in parameter.options if _admits(condition, o) or o in kept or _text(o) in texts]
        return Choice(options) if options else parameter
    if condition.feature.options:  # a table has words where the space has numbers
        return parameter
    if condition.inside:
        low, high = condition.low, condition.high
    elif condition.low == -math.inf:
        low, high = math.floor(condition.high) + 1 if isinstance(parameter, Integer) else condition.high, math.inf
    else:  # one range cannot leave out its middle
        return parameter
    low, high = max(min([low, *kept]), parameter.low), min(max([high, *kept]), parameter.high)
    if isinstance(parameter, Integer):
        low, high = math.ceil(low), math.floor(high)
        return Integer(low, high, parameter.log) if low <= high else parameter
    if low >= high:
        return parameter
    # Rounded outward. A narrow range far from zero, as 0.999 to 0.9999, takes more digits.
    digits = DIGITS + max(0, math.floor(math.log10(max(-low, high) / (high - low))))
    low = float(Context(digits, ROUND_FLOOR).create_decimal(str(low)))
    high = float(Context(digits, ROUND_CEILING).create_decimal(str(high)))
    return Real(parameter.nearest(low), parameter.nearest(high), parameter.log)


def _admits(condition: Condition, option: Any) -> bool:
    feature = condition.feature
    if not feature.options:
        return not isinstance(option, int | float) or bool(condition.admits(np.array([option], float))[0])
    return _is_untried(feature, option) or bool(condition.holds[_having(feature, option)].any())


def _is_untried(feature: Feature, option: Any) -> bool:
    return bool(feature.options and _having(feature, option).sum() < MIN_SIDE)


def _having(choice: Feature, option: Any) -> Mask:
    return np.isin(choice.values, [n for n, each in enumerate(choice.options or ()) if _text(each) == _text(option)])


def _text(value: Any) -> str:
    """A table may spell an option in any letter case."""
    return str(value).casefold()
