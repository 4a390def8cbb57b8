"""The plan of an update: nothing is explored, and the final and closing trials are the earlier run's, trained on."""

from collections.abc import Sequence
from dataclasses import replace

from archfront.model.design import Design
from archfront.runs.spec import Plan
from archfront.runs.trial import Trial
from archfront.searching.budget import NeedsTime
from archfront.searching.candidates.candidate import Slot
from archfront.searching.candidates.inherited import UNBUDGETED_SHARE
from archfront.searching.schedulers.rungs import RungScheduler
from archfront.searching.schedulers.scheduler import MIN_STEPS

MIN_SECONDS = 1


class UpdateScheduler(RungScheduler):
    def planned(self, trials: Sequence[Trial], time_left: float) -> Plan:
        context, costs = self.context, self.context.costs
        first = min((each for each in context.heirlooms if each.leads), key=lambda each: each.kind != "probe")
        design = context.design(first.config)
        if first.kind == "probe":
            needed = costs.pass_seconds(design.graph, costs.staged.scored, alone=True)
        else:
            needed = max(MIN_STEPS * costs.step_seconds(design, alone=True), MIN_SECONDS) / (1 - self._refit_share)
        # Without a budget, a lone trial may take twice the `longest`.
        longest = max(MIN_SECONDS, *(UNBUDGETED_SHARE * each.seconds / 2 for each in context.heirlooms))
        plan = replace(self.plan, opens=time_left, longest=longest)
        usable = self.usable(design, trials, time_left, alone=True) - replace(self, plan=plan)._reserved(trials).seconds
        if usable < needed and not any(trial.state == "complete" for trial in trials):
            raise NeedsTime(needed - usable, f"after starting and reading, the least update takes {needed:.0f}s")
        return plan

    def slot(self, trials: Sequence[Trial], time_left: float) -> Slot | None:
        return None

    def allowance(self, trial: Trial, trials: Sequence[Trial], time_left: float) -> float:
        """The model's probe is never left out. However late, it passes the validation images."""
        leads = trial.kind == "probe" and any(h.leads and h.number == trial.inherits for h in self.context.heirlooms)
        return max(super().allowance(trial, trials, time_left), MIN_SECONDS * leads)

    @property
    def _cheap_design(self) -> Design:
        designs = (self.context.design(each.config) for each in self.context.heirlooms)
        return min(designs, key=lambda design: design.graph.macs)
