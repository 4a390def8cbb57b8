"""What a kind of candidate offers a scheduler. Every method is a question, and changes nothing."""

import math
import pkgutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from archfront.model.design import Design
from archfront.optimize import Config
from archfront.runs.run import Run
from archfront.runs.trial import Trial
from archfront.searching import candidates
from archfront.searching.context import Context
from archfront.training.outcome import Outcome
from archfront.workers.jobs import FitProbe, Train

if TYPE_CHECKING:
    from archfront.searching.staging import Workspace


class Proposal(NamedTuple):
    config: Config
    role: str
    parents: Sequence[int] = ()
    seconds: float = math.inf  # if a lone trial is not to have all that is left
    inherits: int | None = None  # as in a `Trial`


class Reserve(NamedTuple):
    seconds: float = 0
    trials: float = 0


class Slot(NamedTuple):
    """The room that a scheduler has for one more exploring trial."""

    progress: float  # of the round's exploring, from 0 to 1
    trials: float  # that the round explores, at most
    excess: Callable[[Design], float]  # zero for a design that may take the slot
    window: tuple[float, float] | None = None  # for the trial's `seconds`, unless it is counted in epochs
    longest: float | None = None  # the highest that the window gets


class Stretch(NamedTuple):
    """What is left of a round once exploring is over."""

    done: Sequence[Trial]  # its lone trials so far
    seconds: float
    trials: float
    refit_seconds: float = 0  # set aside beyond `seconds`, and free for a kind that needs no refit

    def of(self, kind: str, stage: str = "final") -> list[Trial]:
        return [trial for trial in self.done if (trial.kind, trial.stage) == (kind, stage)]


Assembly = Callable[[Run, "Workspace"], Outcome]  # the job of a trial that trains nothing


@dataclass(frozen=True)
class Candidate:
    """A subclass in this package takes part in every search. It answers only what it has something to say to."""

    kind: ClassVar[str]
    turn: ClassVar[int] = 0  # kinds are asked in this order
    overrun: ClassVar[float] = 0  # a kind that trains nothing may pass the deadline by this share of the round
    context: Context

    def exploring(self, trials: Sequence[Trial], slot: Slot) -> Iterator[Proposal]:
        """The most useful first. They are made only as they are asked for."""
        return iter(())

    def final(self, trials: Sequence[Trial], stretch: Stretch) -> Proposal | None:
        """Its next use of a whole machine."""
        return None

    def closing(self, trials: Sequence[Trial], stretch: Stretch) -> Proposal | None:
        """What is left to do once no kind has a final trial."""
        return None

    def reserved(self, trials: Sequence[Trial], round_: Reserve) -> Reserve:
        """Of a whole round, what the kinds before it must leave for its closing trials."""
        return Reserve()

    @property
    def lone_trials(self) -> int:
        """How many it would like, beyond one final trial and its refit."""
        return 0

    def design(self, trial: Trial) -> Design:
        return self.context.design(trial.config)

    def job(self, trial: Trial, within: float) -> Train | FitProbe | Assembly:
        context, is_exploring = self.context, trial.stage == "explore"
        job = Train(self.design(trial), context.costs.staged, context.spec.seed + trial.number, within)
        export = context.constraints.most("latency") < math.inf  # otherwise an estimate does until it is shipped
        return replace(job, sees_validation=trial.sees_validation, give_up=is_exploring, export=export)

    def refit(self, trials: Sequence[Trial], stretch: Stretch) -> Proposal | None:
        """Of the kind's best trial, if that is the best of all or was made in this stretch."""
        ranked = self.context.ranking(trials).ranked
        best = next((trial for trial in ranked if trial.kind == self.kind), None)
        if not best or best.sees_validation or not self.context.refit_share or stretch.of(self.kind, "closing"):
            return None
        return Proposal(best.config, "refit", [best.number]) if best is ranked[0] or best in stretch.done else None


def all_kinds(context: Context) -> dict[str, Candidate]:
    for module in pkgutil.iter_modules(candidates.__path__, f"{candidates.__name__}."):
        import_module(module.name)
    return {each.kind: each(context) for each in sorted(Candidate.__subclasses__(), key=lambda each: each.turn)}
