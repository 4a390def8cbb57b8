"""The three kinds of parameter.

Inside the optimiser each value is a float: a real is its position in [0, 1], an integer is itself, and a choice is
the index of its option.
"""

import math
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

LARGEST_INTEGER = 10**15  # a float holds every whole number up to there


def _check_range(low: float, high: float, log: bool) -> None:
    if not (math.isfinite(low) and math.isfinite(high)):
        raise ValueError(f"the bounds {low} and {high} must be finite")
    if low > high:
        raise ValueError(f"the range {low} to {high} is empty: put the lower bound first")
    if log and low <= 0:
        raise ValueError(f"a log scale needs bounds above zero, not {low}")


def _between(low: float, high: float, log: bool, position: Any) -> Any:
    return low * (high / low) ** position if log else low + (high - low) * position


def _same(first: Any, second: Any) -> bool:
    """Unlike `==`, this tells False from 0, and takes arrays and NaN."""
    if first is second or isinstance(first, bool | np.bool_) != isinstance(second, bool | np.bool_):
        return first is second
    try:
        return isinstance(equal := first == second, bool | np.bool_) and bool(equal)
    except ValueError:  # a container of arrays
        return False


@dataclass(frozen=True)
class _Conditional:
    # Such as {"kernel": ["poly", "rbf"]}: the parameter exists only while each of those has one of these values.
    when: Mapping[str, Any] | None = field(default=None, kw_only=True, repr=False, hash=False)


@dataclass(frozen=True)
class Real(_Conditional):
    """A number from `low` to `high`."""

    low: float
    high: float
    log: bool = False

    def __post_init__(self) -> None:
        _check_range(self.low, self.high, self.log)

    @property
    def bounds(self) -> tuple[float, float]:
        return 0, 1 if self.low < self.high else 0

    def quantile(self, shares: Floats, low: float, high: float) -> Floats:
        return _between(low, high, False, shares)

    def holds(self, value: Any) -> bool:
        return isinstance(value, numbers.Real) and self.low <= float(value) <= self.high

    def nearest(self, value: float) -> float:
        return float(min(max(value, self.low), self.high))

    def encode(self, value: float) -> float:
        if self.low == self.high:
            return 0
        if self.log:
            return math.log(value / self.low) / math.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low)

    def decode(self, position: float) -> float:
        return self.nearest(_between(self.low, self.high, self.log, position))


@dataclass(frozen=True)
class Integer(_Conditional):
    """A whole number from `low` to `high`, both included."""

    low: int
    high: int
    log: bool = False

    def __post_init__(self) -> None:
        _check_range(self.low, self.high, self.log)
        if self.low % 1 or self.high % 1:
            raise ValueError(f"the bounds {self.low} and {self.high} must be whole numbers")
        if max(-self.low, self.high) > LARGEST_INTEGER:
            raise ValueError(f"the bounds {self.low} and {self.high} must lie within ±{LARGEST_INTEGER:.0e}")

    @property
    def bounds(self) -> tuple[float, float]:
        return self.low, self.high

    def holds(self, value: Any) -> bool:
        return isinstance(value, numbers.Real) and self.low <= float(value) <= self.high and not float(value) % 1

    def quantile(self, shares: Floats, low: float, high: float) -> Floats:
        # Half a step beyond each bound gives the bounds their full share of the draws.
        return np.rint(_between(low - 0.5, high + 0.5, self.log, shares))

    def nearest(self, value: float) -> int:
        return round(min(max(value, self.low), self.high))

    def encode(self, value: float) -> float:
        return value

    def decode(self, position: float) -> int:
        return round(position)


@dataclass(frozen=True)
class Choice(_Conditional):
    """One of several options that have no order."""

    options: Sequence[Any]

    def __post_init__(self) -> None:
        if isinstance(self.options, str) or not len(self.options):
            raise ValueError("a choice needs a list of one or more options")
        distinct: list[Any] = []
        for option in self.options:
            if not any(_same(option, earlier) for earlier in distinct):
                distinct.append(option)
        object.__setattr__(self, "options", tuple(distinct))

    @property
    def bounds(self) -> tuple[float, float]:
        return 0, len(self.options) - 1

    def holds(self, value: Any) -> bool:
        return any(_same(value, option) for option in self.options)

    def quantile(self, shares: Floats, low: float, high: float) -> Floats:
        return np.floor(_between(low, high + 1, False, shares))

    def nearest(self, value: Any) -> Any:
        if self.holds(value):
            return value
        numeric = [option for option in self.options if isinstance(option, int | float)]
        if numeric and isinstance(value, int | float):
            return min(numeric, key=lambda option: abs(option - value))
        return self.options[0]

    def encode(self, value: Any) -> float:
        return next(at for at, option in enumerate(self.options) if _same(value, option))

    def decode(self, position: float) -> Any:
        return self.options[round(position)]


Parameter = Real | Integer | Choice
