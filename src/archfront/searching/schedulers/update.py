"""The plan of an update: nothing is explored, and the final and closing trials are the earlier run's, trained on."""

from collections.abc import Sequence
from dataclasses import replace

from archfront.model.design import Design
from archfront.runs.spec import Plan
from archfront.runs.trial import Trial
from archfront.searching.budget import NeedsTime
from archfront.searching.candidates.candidate import Slot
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
        plan = replace(
            self.plan, opens=time_left, longest=max(MIN_SECONDS, *(h.seconds / 4 for h in context.heirlooms))
        )
        usable = self.usable(design, trials, time_left, alone=True) - replace(self, plan=plan)._reserved(trials).seconds
        if usable < needed and not any(trial.state == "complete" for trial in trials):
            raise NeedsTime(needed - usable, f"after starting and reading, the least update takes {needed:.0f}s")
        return plan

    def slot(self, trials: Sequence[Trial], time_left: float) -> Slot | None:
        return None

    @property
    def _cheap_design(self) -> Design:
        designs = (self.context.design(each.config) for each in self.context.heirlooms)
        return min(designs, key=lambda design: design.graph.macs)
