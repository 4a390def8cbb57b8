"""Named parameters. Inside the optimiser a configuration is a point: a row of floats, one a parameter."""

import copy
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from archfront.optimize.parameters import Choice, Floats, Integer, Parameter, Real

Config = dict[str, Any]


class Space:
    def __init__(self, parameters: Mapping[str, Parameter]) -> None:
        if not parameters:
            raise ValueError("a space needs at least one parameter")
        for name, parameter in parameters.items():
            if not isinstance(parameter, Parameter):
                raise TypeError(f"parameter {name!r} must be a Real, an Integer or a Choice, not {parameter!r}")
        self.parameters = dict(parameters)
        self._all = list(parameters.values())
        self.low, self.high = np.array([parameter.bounds for parameter in self._all], float).T
        self.middle = self.at(np.full((1, len(self)), 0.5))[0]
        self._conditions = [condition for name in parameters for condition in self._conditions_of(name)]
        self._kinds = {kind: np.array([isinstance(p, kind) for p in self._all]) for kind in (Real, Integer, Choice)}

        # A model sees each number as one feature, and each choice as one an option.
        self._numbers = np.flatnonzero(~self._kinds[Choice])
        self._logs = np.array([isinstance(p, Integer) and p.log for p in self._all])[self._numbers]
        self._origin, self._end = self._on_own_scale(np.array([self.low, self.high]))
        options = [(at, code) for at in np.flatnonzero(self._kinds[Choice]) for code in range(int(self.high[at]) + 1)]
        self._chosen, self._codes = np.array(options, np.intp).reshape(-1, 2).T
        self.owners = np.concatenate([self._numbers, self._chosen])  # each feature's parameter
        self.numeric = np.arange(len(self.owners)) < len(self._numbers)  # by feature

    def __len__(self) -> int:
        return len(self.parameters)

    def __repr__(self) -> str:
        return f"Space({self.parameters})"

    def narrowed(self, bounds: Mapping[str, tuple[float, float]]) -> "Space":
        """The same points, of which only those within `bounds` are drawn or evolved."""
        for name, (low, high) in bounds.items():
            if not isinstance(self.parameters.get(name), Real | Integer) or not low <= high:
                raise ValueError(f"bounds need a numeric parameter and the lower one first, not {name!r}: {low, high}")
        narrow = copy.copy(self)
        ranges = [
            [p.encode(p.nearest(bound)) for bound in bounds[name]] if name in bounds else p.bounds
            for name, p in self.parameters.items()
        ]
        narrow.low, narrow.high = np.array(ranges, float).T
        return narrow

    def columns(self, kind: type[Parameter]) -> NDArray[np.intp]:
        """Where in a point the parameters of one kind stand, less those that have a single value."""
        return np.flatnonzero(self._kinds[kind] & (self.low < self.high))

    def active(self, points: Floats) -> NDArray[np.bool_]:
        """Which parameters exist at each point."""
        active = np.ones(points.shape, bool)
        for child, parent, codes in self._conditions:
            active[..., child] &= active[..., parent] & (points[..., parent, None] == codes).any(-1)
        return active

    def nearest(self, config: Mapping[str, Any]) -> Config:
        """The configuration with each value brought into its range."""
        return {name: p.nearest(config[name]) for name, p in self.parameters.items() if name in config}

    def placed(self, values: Mapping[str, Any]) -> Floats:
        """The middle point, with these values in it."""
        if unknown := values.keys() - self.parameters.keys():
            raise ValueError(f"the space has no parameter {', '.join(sorted(map(repr, unknown)))}")
        point = self.middle.copy()
        for at, (name, parameter) in enumerate(self.parameters.items()):
            if name in values:
                if not parameter.holds(values[name]):
                    raise ValueError(f"{name} = {values[name]!r} lies outside {parameter}")
                point[at] = parameter.encode(values[name])
        return point

    def encode(self, config: Mapping[str, Any]) -> Floats:
        """A value for a parameter that does not exist in this configuration is ignored."""
        point = self.placed(config)
        active = self.active(point)
        if missing := [name for name, needed in zip(self.parameters, active, strict=True) if needed > (name in config)]:
            raise ValueError(f"the configuration lacks {', '.join(missing)}")
        return np.where(active, point, self.middle)

    def decode(self, point: Floats) -> Config:
        parts = zip(self.parameters.items(), point.tolist(), self.active(point).tolist(), strict=True)
        return {name: parameter.decode(position) for (name, parameter), position, active in parts if active}

    def key(self, point: Floats) -> bytes:
        """Equal for points that are one configuration."""
        return (np.where(self.active(point), point, self.middle).round(12) + 0.0).tobytes()

    def at(self, shares: Floats) -> Floats:
        """The points that lie at these shares of each parameter's range."""
        ranges = zip(self._all, shares.T, self.low, self.high, strict=True)
        return np.column_stack([p.quantile(row, low, high) for p, row, low, high in ranges]).clip(self.low, self.high)

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        return self.at(rng.random((count, len(self))))

    def latin_hypercube(self, count: int, rng: np.random.Generator) -> Floats:
        """Points that meet each of `count` equal slices of every parameter's range once."""
        slices = rng.permuted(np.tile(np.arange(count), (len(self), 1)), axis=1).T
        return self.at((slices + rng.random(slices.shape)) / count)

    def every_point(self, start: tuple[float, ...] = ()) -> Iterator[Floats]:
        """Each configuration once. A real stands at its middle only."""
        point, at = np.array([*start, *self.middle[len(start) :]]).clip(self.low, self.high), len(start)
        if at == len(self):
            yield point
            return
        varies = not self._kinds[Real][at] and self.active(point)[at]
        for value in range(int(self.low[at]), int(self.high[at]) + 1) if varies else [point[at]]:
            yield from self.every_point((*start, value))

    def features(self, points: Floats) -> Floats:
        """Numbers from 0 to 1 on their own scale, then choices one-hot. An absent number is 0.5; an absent choice 0."""
        features = self.features_as_if_present(points)
        return (
            np.where(self.active(points)[:, self.owners], features, self.numeric / 2) if self._conditions else features
        )

    def features_as_if_present(self, points: Floats) -> Floats:
        spans = self._end - self._origin
        numbers = (self._on_own_scale(points) - self._origin) / np.where(spans > 0, spans, 1)
        return np.hstack([numbers, points[:, self._chosen] == self._codes])

    def _on_own_scale(self, points: Floats) -> Floats:
        numbers = points[:, self._numbers]
        numbers[:, self._logs] = np.log(numbers[:, self._logs])
        return numbers

    def _conditions_of(self, name: str) -> Iterator[tuple[int, int, Floats]]:
        names = list(self.parameters)
        for parent_name, wanted in (self.parameters[name].when or {}).items():
            parent = self.parameters.get(parent_name)
            if not isinstance(parent, Choice | Integer) or names.index(parent_name) >= names.index(name):
                raise ValueError(f"{name} depends on {parent_name!r}, which must be an earlier Choice or Integer")
            values = wanted if isinstance(wanted, list | set | range | tuple) and not parent.holds(wanted) else [wanted]
            if not values or not all(parent.holds(value) for value in values):
                raise ValueError(f"{name} exists when {parent_name} is {wanted!r}, which lies outside {parent}")
            yield names.index(name), names.index(parent_name), np.array([parent.encode(v) for v in values], float)
