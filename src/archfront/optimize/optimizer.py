"""Ask for a configuration, evaluate it, tell the result."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from archfront.optimize import mies
from archfront.optimize.fronts import front_rows
from archfront.optimize.infill import History, infill
from archfront.optimize.repair import repaired
from archfront.optimize.space import Config, Floats, Space
from archfront.optimize.tuning import Tuning

METHODS = ("sms-ego", "ego", "random")
POPULATIONS = 8
RANDOM_STARTS = 2  # the other populations start on the front
LEAST_GENERATIONS = 10
MOST_CHECKED = 400  # of MIES's children, against a constraint
RANDOM_DRAWS = 200
REPAIRS = 3

State = Literal["running", "complete", "failed"]


class Exhausted(Exception):
    """No configuration was found that is both new and allowed."""


@dataclass
class Trial:
    number: int
    config: Config
    state: State = "running"
    values: dict[str, float] = field(default_factory=dict)
    reason: str | None = None


class Optimizer:
    """Minimises all of `objectives` over `space`. Any number of trials may be pending.

    `trials`, if known, paces the move from exploring to exploiting. `method` is "sms-ego", "ego" (for one
    objective) or "random".
    """

    def __init__(
        self,
        space: Space,
        objectives: Sequence[str],
        seed: int = 0,
        trials: int | None = None,
        method: str = "sms-ego",
        tuning: Tuning | None = None,
    ) -> None:
        if isinstance(objectives, str) or not objectives or len(set(objectives)) < len(objectives):
            raise ValueError(f"objectives must be a list of distinct names, not {objectives!r}")
        if method not in METHODS:
            raise ValueError(f"unknown method {method!r}: choose from {', '.join(METHODS)}")
        if method == "ego" and len(objectives) > 1:
            raise ValueError("the method 'ego' takes one objective: choose one, or use 'sms-ego'")
        self.tuning = tuning or Tuning()
        self.space, self.objectives, self.method = space, tuple(objectives), method
        self.trials: list[Trial] = []
        self._planned = trials
        self._rng = np.random.default_rng(seed)
        self._points: list[Floats] = []
        self._taken: set[bytes] = set()
        initial = self.tuning.initial or max(4, min(len(space) + 4, 20, (trials or 80) // 4))
        self._hypercube = [] if method == "random" else list(space.latin_hypercube(initial, self._rng))

    @property
    def front(self) -> list[Trial]:
        """The complete trials that no other dominates, by rising first objective."""
        complete = [trial for trial in self.trials if trial.state == "complete"]
        return [complete[row] for row in front_rows(self._values())]

    def ask(
        self,
        excess: Callable[[Config], float] | None = None,
        progress: float | None = None,
        bounds: Mapping[str, tuple[float, float]] | None = None,
    ) -> Trial:
        """Propose a configuration that is neither done nor pending.

        `excess` is a cheap constraint: zero or less where a configuration is allowed, and larger the further off.
        `progress` runs from 0 to 1 over the search, for budgets that are not a number of trials.
        `bounds` narrow the ranges of some numeric parameters, for this proposal.
        """
        if progress is None:
            progress = len(self.trials) / self._planned if self._planned else 0.5
        excess, space = excess or (lambda config: 0), self.space.narrowed(bounds or {})
        for point in self._candidates(space, excess, progress):
            config = space.decode(point)
            if not self.has(config) and excess(config) <= 0:
                return self.add(config)
        raise Exhausted("found no configuration that is both new and allowed")

    def add(self, config: Mapping[str, Any]) -> Trial:
        """Start a trial of a configuration of your own, such as a first guess."""
        point = self.space.encode(config)
        self._points.append(point)
        self._taken.add(_key(point))
        self.trials.append(Trial(len(self.trials), dict(config)))
        return self.trials[-1]

    def has(self, config: Mapping[str, Any]) -> bool:
        """Whether this configuration is done or pending."""
        return _key(self.space.encode(config)) in self._taken

    def tell(self, trial: Trial, values: Mapping[str, float]) -> None:
        own = self._pending(trial)
        for name in self.objectives:
            if name not in values:
                raise ValueError(f"trial {trial.number} has no value for the objective {name!r}")
            if not math.isfinite(values[name]):
                raise ValueError(f"trial {trial.number} has {name} = {values[name]}: call fail() for such a trial")
        own.values, own.state = {name: float(values[name]) for name in self.objectives}, "complete"

    def fail(self, trial: Trial, reason: str | None = None) -> None:
        """Record a trial that gave no result. It teaches where to stay away, and nothing about the objectives."""
        own = self._pending(trial)
        own.state, own.reason = "failed", reason

    def _pending(self, trial: Trial) -> Trial:
        if trial.number >= len(self.trials) or self.trials[trial.number].config != trial.config:
            raise ValueError(f"trial {trial.number} does not come from this optimiser")
        own = self.trials[trial.number]
        if own.state != "running":
            raise ValueError(f"trial {trial.number} is already {own.state}")
        return own

    def _candidates(self, space: Space, excess: Callable[[Config], float], progress: float) -> Iterator[Floats]:
        """Points in the order of preference. Lazy, since the first is usually taken."""
        rng, measured = self._rng, self._points_of("complete")
        if self._hypercube:
            yield repaired(space, self._hypercube.pop().clip(space.low, space.high), excess, rng)
        elif self.method != "random" and len(measured) >= 2:
            history = History(measured, self._values(), self._points_of("failed"), self._points_of("running"))
            on_front = measured[rng.choice(front_rows(history.values), POPULATIONS - RANDOM_STARTS)]
            starts = np.vstack([on_front, space.sample(RANDOM_STARTS, rng)]).clip(space.low, space.high)
            evaluations = self.tuning.evaluations_per_parameter * len(space)
            generations = max(LEAST_GENERATIONS, evaluations // (POPULATIONS * mies.CHILDREN))
            criterion = infill(self.method, space, history, progress, self.tuning, rng)
            children = mies.evolve(space, criterion, starts, generations, rng)
            yield from children[:MOST_CHECKED]
            yield repaired(space, children[0], excess, rng)
        yield from space.sample(RANDOM_DRAWS, rng)
        for point in space.sample(REPAIRS, rng):
            yield repaired(space, point, excess, rng)

    def _points_of(self, state: State) -> Floats:
        rows = [self._points[trial.number] for trial in self.trials if trial.state == state]
        return np.array(rows).reshape(-1, len(self.space))

    def _values(self) -> Floats:
        complete = (trial for trial in self.trials if trial.state == "complete")
        return np.array([[trial.values[name] for name in self.objectives] for trial in complete])


def _key(point: Floats) -> bytes:
    return point.round(12).tobytes()
