"""Parameters, and the space that they span.

Inside the optimiser a configuration is a point: a row of floats, one a parameter. A real is its position in
[0, 1], an integer is itself, and a choice is the index of its option.
"""

import copy
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Config = dict[str, Any]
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
class Real:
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

    def features(self, column: Floats) -> Floats:
        return column


@dataclass(frozen=True)
class Integer:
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

    def features(self, column: Floats) -> Floats:
        values, (low, high) = (np.log(column), np.log(self.bounds)) if self.log else (column, self.bounds)
        return (values - low) / (high - low or 1)


@dataclass(frozen=True)
class Choice:
    """One of several options that have no order."""

    options: Sequence[Any]

    def __post_init__(self) -> None:
        if isinstance(self.options, str) or not len(self.options):
            raise ValueError("a choice needs a list of one or more options")
        object.__setattr__(self, "options", tuple(self.options))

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

    def features(self, column: Floats) -> Floats:
        return (column == np.arange(len(self.options))).astype(float)


Parameter = Real | Integer | Choice


class Space:
    """Named parameters."""

    def __init__(self, parameters: Mapping[str, Parameter]) -> None:
        if not parameters:
            raise ValueError("a space needs at least one parameter")
        for name, parameter in parameters.items():
            if not isinstance(parameter, Parameter):
                raise TypeError(f"parameter {name!r} must be a Real, an Integer or a Choice, not {parameter!r}")
        self.parameters = dict(parameters)
        self.low, self.high = np.array([parameter.bounds for parameter in parameters.values()], float).T

    def __len__(self) -> int:
        return len(self.parameters)

    def __repr__(self) -> str:
        return f"Space({self.parameters})"

    def narrowed(self, bounds: Mapping[str, tuple[float, float]]) -> "Space":
        """The same points, of which only those within `bounds` are drawn or evolved."""
        narrow = copy.copy(self)
        ranges = [
            [p.encode(p.nearest(bound)) for bound in bounds[name]] if name in bounds else p.bounds
            for name, p in self.parameters.items()
        ]
        narrow.low, narrow.high = np.array(ranges, float).T
        return narrow

    def columns(self, kind: type) -> NDArray[np.intp]:
        """Where in a point the parameters of one kind stand, less those that have a single value."""
        of_kind = np.array([isinstance(parameter, kind) for parameter in self.parameters.values()])
        return np.flatnonzero(of_kind & (self.low < self.high))

    def nearest(self, config: Mapping[str, Any]) -> Config:
        """The configuration with each value brought into its range."""
        return {name: parameter.nearest(config[name]) for name, parameter in self.parameters.items()}

    def encode(self, config: Mapping[str, Any]) -> Floats:
        if odd := config.keys() ^ self.parameters.keys():
            raise ValueError(f"the configuration and the space differ in these parameters: {', '.join(sorted(odd))}")
        for name, parameter in self.parameters.items():
            if parameter.nearest(config[name]) != config[name]:
                raise ValueError(f"{name} = {config[name]!r} lies outside {parameter}")
        return np.array([parameter.encode(config[name]) for name, parameter in self.parameters.items()], float)

    def decode(self, point: Floats) -> Config:
        pairs = zip(self.parameters.items(), point.tolist(), strict=True)
        return {name: parameter.decode(position) for (name, parameter), position in pairs}

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        return self._quantiles(rng.random((len(self), count))).clip(self.low, self.high)

    def latin_hypercube(self, count: int, rng: np.random.Generator) -> Floats:
        """Points that meet each of `count` equal slices of every parameter's range once."""
        slices = rng.permuted(np.tile(np.arange(count), (len(self), 1)), axis=1)
        return self._quantiles((slices + rng.random(slices.shape)) / count)

    def features(self, points: Floats) -> NDArray[np.float32]:
        """Points as a model takes them: numbers from 0 to 1 on their own scale, and choices one-hot."""
        parts = [p.features(column[:, None]) for p, column in zip(self.parameters.values(), points.T, strict=True)]
        return np.ascontiguousarray(np.hstack(parts), np.float32)

    def _quantiles(self, shares: Floats) -> Floats:
        return np.column_stack([p.quantile(row) for p, row in zip(self.parameters.values(), shares, strict=True)])
