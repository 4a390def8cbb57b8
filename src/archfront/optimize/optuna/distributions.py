"""Optuna's distributions as parameters. Options and steps are counted from 0."""

import copy
from collections.abc import Sequence
from typing import Any

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from archfront.optimize.parameters import LARGEST_INTEGER, Choice, Integer, Parameter, Real

Numeric = FloatDistribution | IntDistribution


def is_searchable(distribution: BaseDistribution) -> bool:
    """Whole numbers beyond a float's precision are seeds, or as good as."""
    if isinstance(distribution, Numeric) and distribution.step:
        return (
            not distribution.single() and (distribution.high - distribution.low) / distribution.step < LARGEST_INTEGER
        )
    return not distribution.single()


def spanning(distributions: Sequence[BaseDistribution]) -> BaseDistribution:
    """The last one, as wide as all of them. Optuna lets only a parameter's range and step change."""
    if isinstance(last := copy.copy(distributions[-1]), Numeric):
        alike: list[Any] = [each for each in distributions if isinstance(each, type(last))]
        last.low, last.high = min(each.low for each in alike), max(each.high for each in alike)
    return last


def parameter_of(distribution: BaseDistribution) -> Parameter:
    if isinstance(distribution, CategoricalDistribution):
        return Choice(range(len(distribution.choices)))
    assert isinstance(distribution, Numeric)
    if not distribution.step:
        return Real(distribution.low, distribution.high, distribution.log)
    if distribution.log:
        return Integer(int(distribution.low), int(distribution.high), log=True)
    return Integer(0, encoded(distribution, distribution.high))


def encoded(distribution: BaseDistribution, value: Any) -> Any:
    if isinstance(distribution, Numeric) and distribution.step and not distribution.log:
        return round((value - distribution.low) / distribution.step)
    return distribution.to_internal_repr(value)


def decoded(distribution: BaseDistribution, value: Any) -> Any:
    if isinstance(distribution, Numeric) and distribution.step and not distribution.log:
        return min(distribution.low + value * distribution.step, distribution.high)
    return distribution.to_external_repr(value)
