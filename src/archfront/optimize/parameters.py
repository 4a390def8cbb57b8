"""The three kinds of parameter.

Inside the optimiser each value is a float: a real is its position in [0, 1], an integer is itself, and a choice is
the index of its option.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


def _check_range(low: float, high: float, log: bool) -> None:
    if not (math.isfinite(low) and math.isfinite(high)):
        raise ValueError(f"the bounds {low} and {high} must be finite")
    if low > high:
        raise ValueError(f"the range {low} to {high} is empty: put the lower bound first")
    if log and low <= 0:
        raise ValueError(f"a log scale needs bounds above zero, not {low}")


def _between(low: float, high: float, log: bool, position: Any) -> Any:
    return low * (high / low) ** position if log else low + (high - low) * position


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

    def quantile(self, shares: Floats) -> Floats:
        return shares * self.bounds[1]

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

    @property
    def bounds(self) -> tuple[float, float]:
        return self.low, self.high

    def quantile(self, shares: Floats) -> Floats:
        # Half a step beyond each bound gives the bounds their full share of the draws.
        return np.rint(_between(self.low - 0.5, self.high + 0.5, self.log, shares)).clip(self.low, self.high)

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
        options = list(self.options)
        object.__setattr__(self, "options", tuple(o for at, o in enumerate(options) if options.index(o) == at))

    @property
    def bounds(self) -> tuple[float, float]:
        return 0, len(self.options) - 1

    def quantile(self, shares: Floats) -> Floats:
        return np.floor(shares * len(self.options)).clip(*self.bounds)

    def nearest(self, value: Any) -> Any:
        if value in self.options:
            return value
        numbers = [option for option in self.options if isinstance(option, int | float)]
        if numbers and isinstance(value, int | float):
            return min(numbers, key=lambda option: abs(option - value))
        return self.options[0]

    def encode(self, value: Any) -> float:
        return self.options.index(value)

    def decode(self, position: float) -> Any:
        return self.options[round(position)]


Parameter = Real | Integer | Choice
