"""Ask for a configuration, evaluate it, tell the result."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import compress, islice
from typing import Any, Literal

import numpy as np
from threadpoolctl import ThreadpoolController

from archfront.optimize.fronts import front_rows
from archfront.optimize.infill import Aims, History, Infill
from archfront.optimize.maximising import peaks
from archfront.optimize.parameters import Floats, Real
from archfront.optimize.prior import LocationPrior
from archfront.optimize.repair import repaired
from archfront.optimize.space import Config, Space
from archfront.optimize.tuning import Tuning

METHODS = ("sms-ego", "ego", "random")
MAX_OBJECTIVES = 4
MAX_INITIAL = 10
RANDOM_DRAWS = 200
REPAIRS = 3
MAX_LISTED = 20_000  # configurations of a finite space beyond those taken, in search of an allowed one

State = Literal["running", "complete", "failed"]
Constraint = Callable[[Config], bool | float]


_thread_pools = cache(ThreadpoolController)  # finding them takes milliseconds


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

    trials: how many are planned, if that is known.
    method: "sms-ego", "ego" (the same, but for one objective only) or "random".
    constraint: cheap, and checked before a trial. It gives True or, better, a number that is zero or less where a
        configuration is allowed and grows with the distance from there.
    limits: the most that a measured value may be. It need not be an objective.
    exact: functions that compute an objective or a limited value from a configuration.
    cost: the name of the value that is a trial's own cost.
    guesses: the first configurations to propose.
    near: values, of some or all parameters, that the surrogate's early proposals stay close to.
    known: earlier results, as pairs of a configuration and its values.
    """

    def __init__(
        self,
        space: Space,
        objectives: Sequence[str],
        seed: int = 0,
        trials: int | None = None,
        method: str = "sms-ego",
        tuning: Tuning | None = None,
        *,
        constraint: Constraint | None = None,
        limits: Mapping[str, float] | None = None,
        exact: Mapping[str, Callable[[Config], float]] | None = None,
        cost: str | None = None,
        guesses: Iterable[Mapping[str, Any]] = (),
        near: Mapping[str, Any] | None = None,
        known: Iterable[tuple[Mapping[str, Any], Mapping[str, float]]] = (),
    ) -> None:
        if isinstance(objectives, str) or not 1 <= len(set(objectives)) == len(objectives) <= MAX_OBJECTIVES:
            raise ValueError(f"objectives must be a list of 1 to {MAX_OBJECTIVES} distinct names, not {objectives!r}")
        if method not in METHODS:
            raise ValueError(f"unknown method {method!r}: choose from {', '.join(METHODS)}")
        if method == "ego" and len(objectives) > 1:
            raise ValueError("the method 'ego' takes one objective: choose one, or use 'sms-ego'")
        if not isinstance(space, Space):
            raise TypeError(
                f"the space must be a Space, as in Space({{'x': Real(0, 1)}}), not a {type(space).__name__}"
            )
        self.space, self.objectives, self.method, self.tuning = space, tuple(objectives), method, tuning or Tuning()
        prior = LocationPrior(space, near) if near else None
        self._aims = Aims(self.objectives, dict(limits or {}), dict(exact or {}), cost, prior)
        if stray := self._aims.exact.keys() - self._aims.measures:
            raise ValueError(f"{min(stray)!r} is exact, but neither an objective, a limit nor the cost")
        self._check(self._aims.limits, "the limits")
        self.trials: list[Trial] = []
        self._seed, self._planned, self._constraint = seed, trials, constraint
        self._points: list[Floats] = []
        self._taken: set[bytes] = set()
        self._configs: list[Config] = []  # the caller may change a trial's own
        self._initial = self.tuning.initial or max(4, min(len(space) + 2, MAX_INITIAL, (trials or 80) // 4))
        self._guesses = [(dict(guess), space.encode(guess)) for guess in guesses]
        for config, values in known:
            self.add(config, values)

    @property
    def front(self) -> list[Trial]:
        """The complete trials within the limits that no other of them dominates, by rising first objective."""
        limits = self._aims.limits.items()
        within = [t for t in self._in_state("complete") if all(t.values[name] <= most for name, most in limits)]
        return [within[row] for row in front_rows([[t.values[name] for name in self.objectives] for t in within])]

    @property
    def best(self) -> Trial | None:
        """The trial within the limits that is lowest in the first objective."""
        return next(iter(self.front), None)

    def ask(
        self,
        constraint: Constraint | None = None,
        progress: float | None = None,
        bounds: Mapping[str, tuple[float, float]] | None = None,
        time_left: float = math.inf,
    ) -> Trial:
        """Propose a configuration that is neither done nor pending. Raises `Exhausted` if there is none.

        constraint: a further one, for this proposal.
        progress: from 0 to 1 over the search, for budgets that are not a number of trials.
        bounds: narrower ranges of some numeric parameters, for this proposal.
        time_left: the most that the trial may cost.
        """
        if time_left < math.inf and not self._aims.cost:
            raise ValueError("time_left needs to know which value is a trial's cost: give Optimizer(..., cost='time')")
        if not time_left > 0:
            raise Exhausted("there is no time left")
        if progress is None:
            progress = len(self.trials) / self._planned if self._planned else 0.5
        space, rng = self.space.narrowed(bounds or {}), np.random.default_rng([self._seed, len(self.trials)])
        history = self._history()
        infill = Infill(space, self._aims, history, progress, self.tuning, rng) if len(history.measured) > 1 else None
        excess = self._excess(constraint, time_left, infill)

        def allowed(point: Floats) -> bool:
            return space.key(point) not in self._taken and excess(space.decode(point)) <= 0

        def candidates() -> Iterator[Floats]:
            if self.method != "random" and len(self.trials) < self._initial:
                hypercube = space.latin_hypercube(self._initial, np.random.default_rng(self._seed))
                yield repaired(space, hypercube[len(self.trials)], excess, rng)
            if self.method != "random" and infill:
                best = peaks(
                    space,
                    partial(infill, time_left=time_left),
                    allowed,
                    infill.leaders,
                    self.tuning,
                    infill.effort,
                    rng,
                )
                yield from best
                yield repaired(space, best[0], excess, rng)
            yield from space.sample(RANDOM_DRAWS, rng)
            for point in space.sample(REPAIRS, rng):
                yield repaired(space, point, excess, rng)

        with _thread_pools().limit(limits=1):  # on matrices this small, threads only wait for each other
            for guess, at in self._guesses:
                if (at == at.clip(space.low, space.high)).all() and allowed(at):
                    return self.add(guess)
            point = next(filter(allowed, candidates()), None)
            return self.add(space.decode(self._last_resort(space, allowed, rng) if point is None else point))

    def add(self, config: Mapping[str, Any], values: Mapping[str, float] | None = None) -> Trial:
        """Start a trial of a configuration of your own or, with `values`, record a result that you have."""
        point = self.space.encode(config)
        own = {name: config[name] for name in compress(self.space.parameters, self.space.active(point))}
        trial = Trial(len(self.trials), own)
        if values is not None:
            trial.values, trial.state = self._completed(trial.number, own, values), "complete"
        self._points.append(point)
        self._configs.append(dict(own))
        self._taken.add(self.space.key(point))
        self.trials.append(trial)
        return trial

    def has(self, config: Mapping[str, Any]) -> bool:
        """Whether this configuration is done or pending."""
        return self.space.key(self.space.encode(config)) in self._taken

    def tell(self, trial: Trial, values: Mapping[str, float] | float) -> None:
        """A bare number will do for a single objective. Exact values may be left out."""
        own = self._pending(trial)
        config = dict(self._configs[own.number])
        own.values, own.state, own.config = self._completed(own.number, config, values), "complete", config

    def fail(self, trial: Trial, reason: str | None = None) -> None:
        """Record a trial that gave no result. It teaches where to stay away, and nothing about the objectives."""
        own = self._pending(trial)
        own.state, own.reason, own.config = "failed", reason, dict(self._configs[own.number])

    def _pending(self, trial: Trial) -> Trial:
        known = trial.number in range(len(self.trials))
        if not (known and (trial is self.trials[trial.number] or trial.config == self._configs[trial.number])):
            raise ValueError(f"trial {trial.number} does not come from this optimiser")
        own = self.trials[trial.number]
        if own.state != "running":
            raise ValueError(f"trial {trial.number} is already {own.state}")
        return own

    def _completed(self, number: int, config: Config, given: Mapping[str, float] | float) -> dict[str, float]:
        if not isinstance(given, Mapping):
            if len(self.objectives) > 1:
                raise ValueError(f"give the values of trial {number} as a dict with the keys {self.objectives}")
            given = {self.objectives[0]: given}
        values = {name: exact(config) for name, exact in self._aims.exact.items()} | dict(given)
        for name in self._aims.measures:
            if name not in values:
                raise ValueError(f"trial {number} has no value for {name!r}")
        self._check({name: values[name] for name in self._aims.measures}, f"trial {number}")
        return {name: float(values[name]) for name in self._aims.measures}

    def _check(self, values: Mapping[str, Any], where: str) -> None:
        for name, value in values.items():
            if not hasattr(value, "__float__") or not math.isfinite(value):
                raise ValueError(f"{where}: {name} = {value!r} is not a finite number. For no result, call fail()")
            logged = name == self._aims.cost or (self.tuning.log_objectives and name in self.objectives)
            if logged and float(value) <= 0:
                raise ValueError(f"{where}: {name} = {value} must be above zero")

    def _excess(self, further: Constraint | None, time_left: float, infill: Infill | None) -> Callable[[Config], float]:
        """All that is known before a trial, as one number that is zero where a configuration is allowed."""
        aims = self._aims
        constraints = [each for each in (self._constraint, further) if each]
        ceilings = [(aims.exact[name], most) for name, most in aims.limits.items() if name in aims.exact]
        if time_left < math.inf and aims.cost and aims.cost in aims.exact:
            ceilings.append((aims.exact[aims.cost], time_left))
        elif time_left < math.inf and infill:
            ceilings.append((lambda config: infill.cautious_cost(self.space.encode(config)), time_left))
        elif time_left < math.inf and aims.cost:  # at most one result is in, and it is the only guide
            spent = max((trial.values[aims.cost] for trial in self._in_state("complete")), default=0)
            ceilings.append((lambda config: spent, time_left))

        def excess(config: Config) -> float:
            broken = sum(_breach(constraint(config)) for constraint in constraints)
            # An exact value need not exist where a constraint is broken.
            return broken or sum(max(measure(config) - most, 0) / (abs(most) or 1) for measure, most in ceilings)

        return excess

    def _last_resort(self, space: Space, allowed: Callable[[Floats], bool], rng: np.random.Generator) -> Floats:
        """Go through the whole numbers and choices in order."""
        reals = space.columns(Real)
        most = len(self._taken) + (RANDOM_DRAWS if len(reals) else MAX_LISTED)
        points = np.array(list(islice(space.every_point(), most)))
        points[:, reals] = space.sample(len(points), rng)[:, reals]
        free = [point for point in points if space.key(point) not in self._taken]
        for point in filter(allowed, free):
            return point
        if free:
            raise Exhausted("found no new configuration that meets the constraints, the limits and the time left")
        part = (
            "the space" if np.array_equal([space.low, space.high], [self.space.low, self.space.high]) else "this range"
        )
        raise Exhausted(f"{part} is used up: all its {len(points):,} configurations are done or pending")

    def _in_state(self, state: State) -> list[Trial]:
        return [trial for trial in self.trials if trial.state == state]

    def _history(self) -> History:
        def points(state: State) -> Floats:
            return np.array([self._points[t.number] for t in self._in_state(state)]).reshape(-1, len(self.space))

        complete = self._in_state("complete")
        values = {name: np.array([trial.values[name] for trial in complete]) for name in self._aims.measures}
        return History(points("complete"), values, points("failed"), points("running"))


def _breach(answer: Any) -> float:
    if isinstance(answer, bool | np.bool_):
        return not answer
    if not hasattr(answer, "__float__") or math.isnan(answer):
        raise ValueError(f"a constraint gave {answer!r}: give True where allowed, or a number that is at most 0 there")
    return max(float(answer), 0)
