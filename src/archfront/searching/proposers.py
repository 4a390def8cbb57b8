"""Which configuration to try next: the optimiser behind a gate. Each plan for the budget is a subclass."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from archfront import optimize
from archfront.errors import InputError
from archfront.optimize import Config, Exhausted, Optimizer, Space
from archfront.optimize.repair import repaired
from archfront.runs.database import Trial
from archfront.runs.measures import ERRORS, Limit
from archfront.searching import scaling
from archfront.searching.designs import Design
from archfront.searching.presets import Preset
from archfront.searching.workshop import Workshop

SECOND_SIZE = 64


@dataclass(frozen=True)
class Goal:
    objectives: list[str]
    limits: list[Limit]
    method: str
    trials: int | None
    seed: int


class Proposer(ABC):
    search_seconds: float
    bounds: dict[str, tuple[float, float]] | None = None  # on the next proposal

    def __init__(self, workshop: Workshop, preset: Preset, goal: Goal) -> None:
        self.workshop, self.goal, self.gate = workshop, goal, workshop.gate(goal.limits)
        self._use(preset)
        self._use(self.planned(self._allowed_start()))
        tuning = optimize.Tuning(**preset.file.optimizer.model_dump(exclude={"method", "log_objectives"}))
        self.optimizer = Optimizer(self.space, goal.objectives, goal.seed, method=goal.method, tuning=tuning)
        self.began = workshop.elapsed

    @abstractmethod
    def planned(self, start: Config) -> Preset:
        """Divide the budget, given one allowed configuration. Returns the preset with the trials' length in it."""

    @abstractmethod
    def has_time(self, ranked: Sequence[Trial]) -> bool: ...

    @abstractmethod
    def guesses(self, ranked: Sequence[Trial]) -> Iterator[Config]:
        """Configurations that go before the optimiser's own."""

    @abstractmethod
    def excess(self, config: Config) -> float: ...

    @abstractmethod
    def within(self, design: Design) -> float:
        """The seconds after which a trial of this design must have ended."""

    @property
    def progress(self) -> float:
        by_trials = len(self.optimizer.trials) / (self.goal.trials or math.inf)
        return max(by_trials, (self.workshop.elapsed - self.began) / self.search_seconds)

    def next(self, ranked: Sequence[Trial]) -> optimize.Trial | None:
        """A new trial, or None if none should start now. `ranked` holds the complete ones, best first."""
        if self.progress >= 1 or not self.has_time(ranked):
            return None
        for guess in map(self.space.nearest, self.guesses(ranked)):
            if not self.optimizer.has(guess) and self.excess(guess) <= 0:
                return self.optimizer.add(guess)
        try:
            return self.optimizer.ask(self.excess, self.progress, self.bounds)
        except Exhausted:
            return None

    def record(self, trial: Trial) -> None:
        own = self.optimizer.trials[trial.number]
        if trial.state != "complete":
            self.optimizer.fail(own, trial.reason)
        elif self.preset.file.optimizer.log_objectives:
            floor = 1 / self.workshop.staged.scored  # an error may be zero
            logs = {name: math.log(trial.values[name] + floor * (name in ERRORS)) for name in self.goal.objectives}
            self.optimizer.tell(own, logs)
        else:
            self.optimizer.tell(own, trial.values)

    def sound_designs(self, start: Config) -> list[Config]:
        """The first networks of an `auto` search: the start, and variations for what data sets differ in most."""
        if self.preset.file.family != "auto":
            return []
        side = max(self.task.design(start).graph.image[:2])
        larger = min(max(SECOND_SIZE, 2 * side), self.task.side)
        grown = {"image_size": larger, "stacks": scaling.sound_stacks(larger)}
        return [start, start | {"horizontal_flip": True, "shift": 1 / 16}, start | grown | {"standardize": True}]

    def repaired(self, config: Config, excess: Callable[[Config], float]) -> Config:
        rng = np.random.default_rng(self.goal.seed)
        return self.space.decode(repaired(self.space, self.space.encode(config), excess, rng))

    def _use(self, preset: Preset) -> None:
        self.preset, self.space = preset, Space(preset.parameters)
        self.task = self.workshop.task(preset.family, preset.fixed)

    def _allowed_start(self) -> Config:
        """A configuration within the limits and the memory. Says at once if there is none."""

        def excess(config: Config) -> float:
            return self.gate.excess(self.task.design(config))

        start = {name: p.decode(p.quantile(np.array(0.5)).item()) for name, p in self.space.parameters.items()}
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
