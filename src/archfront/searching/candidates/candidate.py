"""What a kind of candidate offers a scheduler. Every method is a question, and changes nothing."""

import pkgutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import ClassVar, NamedTuple

from archfront.model.design import Design
from archfront.optimize import Config
from archfront.runs.trial import Trial
from archfront.searching import candidates
from archfront.searching.context import Context
from archfront.workers.jobs import Train


class Proposal(NamedTuple):
    config: Config
    role: str
    parents: Sequence[int] = ()


class Slot(NamedTuple):
    """The room that a scheduler has for one more exploring trial."""

    progress: float  # of the round's exploring, from 0 to 1
    trials: float  # that the round explores, at most
    excess: Callable[[Design], float]  # zero for a design that may take the slot
    window: tuple[float, float] | None = None  # for the trial's `seconds`, unless it is counted in epochs
    longest: float | None = None  # the highest that the window gets


@dataclass(frozen=True)
class Candidate:
    """A subclass in this package takes part in every search. It answers only what it has something to say to."""

    kind: ClassVar[str]
    context: Context

    def exploring(self, trials: Sequence[Trial], slot: Slot) -> Iterator[Proposal]:
        """The most useful first. They are made only as they are asked for."""
        return iter(())

    def final(self, trials: Sequence[Trial], seconds: float) -> Proposal | None:
        """Its best use of a whole machine for so long."""
        return None

    def closing(self, trials: Sequence[Trial]) -> Proposal | None:
        """What is left to do once the best trial is known."""
        return None

    def design(self, trial: Trial) -> Design:
        return self.context.design(trial.config)

    def job(self, trial: Trial, within: float) -> Train:
        staged, seed = self.context.costs.staged, self.context.spec.seed + trial.number
        return Train(self.design(trial), staged, seed, within, trial.sees_validation, give_up=trial.stage == "explore")


def all_kinds(context: Context) -> dict[str, Candidate]:
    for module in pkgutil.iter_modules(candidates.__path__, f"{candidates.__name__}."):
        import_module(module.name)
    return {each.kind: each(context) for each in Candidate.__subclasses__()}
