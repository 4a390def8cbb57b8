"""What the trial loop asks. No answer changes anything, so a resumed run decides as an unbroken one would."""

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from archfront.model.design import Design
from archfront.runs.spec import Plan
from archfront.runs.trial import Stage, Trial
from archfront.searching.candidates.candidate import Candidate, Proposal, Slot
from archfront.searching.context import Context

MIN_STEPS = 20  # of any training


@dataclass(frozen=True)
class Scheduler(ABC):
    """Among `trials`, one that waits for a worker counts as running."""

    context: Context
    kinds: Mapping[str, Candidate]
    plan: Plan

    def fitted(self, time_left: float, remark: Callable[[str], None]) -> Context:
        """The context of a new run, with its preset cut to the budget."""
        return self.context

    @abstractmethod
    def planned(self, trials: Sequence[Trial], time_left: float) -> Plan:
        """Divide the time left. Raises `NeedsTime` if that would leave the run without a model."""

    @abstractmethod
    def allowance(self, trial: Trial, trials: Sequence[Trial], time_left: float) -> float:
        """The seconds from now after which the trial must have ended. Zero if it is too late to start it."""

    def next(self, trials: Sequence[Trial], time_left: float) -> Trial | None:
        """None if no trial should start now."""
        if self.plan.is_exploring(trials) and (slot := self.slot(trials, time_left)):
            tried = Counter(trial.kind for trial in trials)
            for name in sorted(self.kinds, key=lambda name: tried[name]):
                for proposal in self.kinds[name].exploring(trials, slot):
                    length = {"seconds": slot.window[1]} if slot.window else {}
                    trial = new_trial(proposal._replace(config=length | proposal.config), name, "explore", trials)
                    if self.allowance(trial, trials, time_left):
                        return trial
        return self.concluding(trials, time_left)

    def slot(self, trials: Sequence[Trial], time_left: float) -> Slot | None:
        """None once exploring is over."""
        return None

    def concluding(self, trials: Sequence[Trial], time_left: float) -> Trial | None:
        """The next of the trials that follow the exploring ones."""
        return None

    def design(self, trial: Trial) -> Design:
        return self.kinds[trial.kind].design(trial)

    @property
    def round_size(self) -> float:
        return (self.context.spec.trials or math.inf) - self.plan.first_trial

    def progress(self, trials: Sequence[Trial], time_left: float, most: float) -> float:
        """Of exploring, by time or by `most` trials, whichever runs out first."""
        plan = self.plan
        by_time = (plan.opens - time_left) / max(plan.opens - plan.closes, 1e-3) if plan.opens < math.inf else 0
        return max(by_time, (len(trials) - plan.first_trial) / most) if most > 0 else 1

    def usable(self, design: Design, trials: Sequence[Trial], time_left: float, alone: bool = False) -> float:
        """Of the time left, what a training may take if its network is to be scored and delivered."""
        costs = self.context.costs
        scoring = 0 if design.graph.frozen_before(design.graph.embedding) else costs.scoring_seconds(design, alone)
        return time_left - costs.closing_seconds(design.graph, len(trials)) - scoring

    def owed(self, trials: Sequence[Trial], design: Design | None = None) -> float:
        """For shipping the round's members of the front, and what may be combined, beside a trial of this design."""
        ranking, costs = self.context.ranking(trials), self.context.costs
        keeps_short = "time" in ranking.objectives
        members = [t for t in ranking.front if t.number >= self.plan.first_trial and (keeps_short or not t.is_short)]
        leaders = ranking.leaders if self.context.backbones else []
        own = [design.graph] if design else []
        graphs = (self.design(trial).graph for trial in (*members, *leaders))
        return costs.delivery_seconds(*own, *graphs) - costs.delivery_seconds(*own)


def new_trial(proposal: Proposal, kind: str, stage: Stage, trials: Sequence[Trial]) -> Trial:
    config, role, parents, _, inherits = proposal
    return Trial(
        len(trials), "running", config, kind=kind, role=role, stage=stage, parents=[*parents], inherits=inherits
    )
