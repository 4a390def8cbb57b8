"""Which configuration to try next: the optimiser behind a gate. Each plan for the budget is a subclass."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from archfront import optimize
from archfront.errors import InputError
from archfront.optimize import Config, Exhausted, Optimizer, Space
from archfront.optimize.repair import repaired
from archfront.runs.database import Trial
from archfront.runs.measures import ERRORS, Limit
from archfront.searching import evidence, scaling
from archfront.searching.designs import Design
from archfront.searching.durations import too_small
from archfront.searching.presets import Preset
from archfront.searching.workshop import Workshop

COUNTED = frozenset(["parameters", "macs"])  # the graph gives them exactly


@dataclass(frozen=True)
class Goal:
    objectives: list[str]
    limits: list[Limit]
    method: str
    trials: int | None
    seed: int


class Past(NamedTuple):
    """What a resumed run has behind it."""

    trials: list[Trial]
    plan: dict[str, Any] | None
    extended: bool  # it was given more time or trials since that plan
    model_seconds: float  # of the final training behind the model that it has

    @property
    def has_results(self) -> bool:
        return any(trial.state == "complete" for trial in self.trials)


class Proposer(ABC):
    search_seconds: float
    bounds: dict[str, tuple[float, float]] | None = None  # on the next proposal

    def __init__(self, workshop: Workshop, preset: Preset, goal: Goal, past: Past | None) -> None:
        self.workshop, self.goal, self.past, self.gate = workshop, goal, past, workshop.gate(goal.limits)
        earlier = past.trials if past else []
        self.began, self.first_trial, self.count = workshop.clock.elapsed, len(earlier), len(earlier)
        self._use(preset)
        self._use(self.planned(start := self._allowed_start()))
        self.optimizer = self._optimizer(start)
        self._asked: dict[bytes, optimize.Trial] = {}
        for trial in earlier:
            self._note(self.optimizer.add(trial.config))
            if trial.state in ("complete", "failed"):
                self.record(trial)

    @abstractmethod
    def planned(self, start: Config) -> Preset:
        """Divide the budget, given one allowed configuration. Returns the preset with the trials' length in it."""

    @property
    @abstractmethod
    def plan(self) -> dict[str, Any]:
        """What `planned` needs to go on in the same way after an interruption."""

    @abstractmethod
    def has_time(self, ranked: Sequence[Trial]) -> bool: ...

    @abstractmethod
    def still_fits(self, config: Config) -> bool:
        """Whether there is time for a configuration that was proposed a while ago."""

    @abstractmethod
    def guesses(self, ranked: Sequence[Trial]) -> Iterator[Config]:
        """Configurations that go before the optimiser's own."""

    @abstractmethod
    def excess(self, config: Config) -> float: ...

    @abstractmethod
    def within(self, design: Design) -> float:
        """The seconds after which a trial of this design must have ended."""

    @property
    def starts_sound(self) -> bool:
        """Whether the first trial is to be the sound design."""
        return self.preset.file.family == "auto" and not (self.past and self.past.has_results)

    @property
    def seconds_left(self) -> float:
        """Of the search's share."""
        return self.search_seconds - (self.workshop.clock.elapsed - self.began)

    @property
    def progress(self) -> float:
        wanted = (self.goal.trials or math.inf) - self.first_trial
        by_trials = (self.count - self.first_trial) / wanted if wanted > 0 else 1
        return max(by_trials, (self.workshop.clock.elapsed - self.began) / self.search_seconds)

    def next(self, ranked: Sequence[Trial]) -> Config | None:
        """None if no trial should start now. `ranked` holds the complete ones, best first."""
        if self.progress >= 1 or not self.has_time(ranked):
            return None
        guesses = map(self.space.nearest, self.guesses(ranked))
        guess = next((each for each in guesses if not self.optimizer.has(each) and self.excess(each) <= 0), None)
        try:
            asked = self.optimizer.add(guess) if guess else self.optimizer.ask(self.excess, self.progress, self.bounds)
        except Exhausted:
            return None
        self.count += 1
        return self._note(asked).config

    def withdraw(self) -> None:
        """A proposal will not be tried. To the optimiser it stays pending."""
        self.count -= 1

    def record(self, trial: Trial) -> None:
        own = self._asked.pop(self.space.key(self.space.encode(trial.config)))
        if trial.state == "complete":
            self.optimizer.tell(own, {name: value + self._floor(name) for name, value in trial.values.items()})
        else:
            self.optimizer.fail(own, trial.reason)

    def make_room(self, needed: float, cause: str, other_way: str = "") -> None:
        """For `needed` more seconds than are left. A resumed run overruns its budget rather than end with nothing."""
        clock = self.workshop.clock
        if self.past is None:
            raise too_small(clock.budget, clock.budget + needed, cause, other_way)
        self.workshop.observer.remark(f"Too little of the budget is left for a model, so it grows by {needed:.0f}s.")
        clock.budget += needed

    def questions(self, start: Config) -> dict[str, Config]:
        """The changes to `start` that the space allows, for an `auto` search to begin with."""
        if self.preset.file.family != "auto":
            return {}

        def allows(change: Config) -> bool:
            return self.gate.excess(self.task.design(start | self.space.nearest(change))) <= 0

        asked = evidence.questions(max(self.task.design(start).graph.image[:2]), self.task.side, allows)
        changes = {name: self.space.nearest(change) for name, change in asked.items()}
        return {
            name: change for name, change in changes.items() if change.get(name, start.get(name)) != start.get(name)
        }

    def repaired(self, config: Config, excess: Callable[[Config], float]) -> Config:
        rng = np.random.default_rng(self.goal.seed)
        return self.space.decode(repaired(self.space, self.space.encode(config), excess, rng))

    def _optimizer(self, start: Config) -> Optimizer:
        goal, tuning = self.goal, optimize.Tuning(**self.preset.file.optimizer.model_dump(exclude={"method"}))
        limits: dict[str, float] = {}
        for name, most in goal.limits:  # the gate sees to the others
            if name in ERRORS:
                limits[name] = min(limits.get(name, math.inf), most + self._floor(name))
        cost = None if tuning.surrogate == "forest" else "time"  # the thesis does not weigh a trial's cost
        exact = {name: partial(self._counted, name) for name in goal.objectives if name in COUNTED}
        # Of a parameter that a space file adds, nothing is known.
        sound = scaling.sound_design(self.task.side, self.task.images) if self.preset.file.family == "auto" else {}
        near = self.space.nearest({name: start[name] for name in sound if name in start})
        aims: dict[str, Any] = {"limits": limits, "exact": exact, "cost": cost, "near": near}
        return Optimizer(self.space, goal.objectives, goal.seed, None, goal.method, tuning, **aims)

    def _counted(self, measure: str, config: Config) -> float:
        return getattr(self.task.design(config).graph, measure)

    def _floor(self, measure: str) -> float:
        """An error may be zero, which has no logarithm, so one mistake is added."""
        return (self.preset.file.optimizer.log_objectives and measure in ERRORS) / self.workshop.staged.scored

    def _note(self, asked: optimize.Trial) -> optimize.Trial:
        self._asked[self.space.key(self.space.encode(asked.config))] = asked
        return asked

    def _use(self, preset: Preset) -> None:
        self.preset, self.space = preset, Space(preset.parameters)
        self.task = self.workshop.task(preset.family, preset.fixed)

    def _allowed_start(self) -> Config:
        """A configuration within the limits and the memory. Says at once if there is none."""

        def excess(config: Config) -> float:
            return self.gate.excess(self.task.design(config))

        start = self.space.decode(self.space.middle)
        if self.preset.file.family == "auto":
            side = min(self.preset.fixed.get("image_size", scaling.FIRST_SIZE), self.task.side)
            sound = start | scaling.sound_design(side, self.task.images)
            for width in scaling.widths(int(sound["width"]), 1):
                if excess(start := self.space.nearest(sound | {"width": width})) <= 0:
                    return start
        if excess(start := self.repaired(start, excess)) <= 0:
            return start
        graph, recipe = self.task.design(start)
        if graph.training_bytes(recipe.batch_size) > self.gate.memory:
            raise InputError(
                f"no network of {self.preset.name} fits the memory: try fewer --workers or a smaller --image-size"
            )
        raise InputError(
            f"no network of {self.preset.name} meets {' and '.join(map(str, self.goal.limits))}: the closest has "
            f"{graph.parameters:,} parameters, {graph.macs:,} macs and a latency of {self.gate.latency(graph):.3g} ms. "
            "Raise the limit"
        )
