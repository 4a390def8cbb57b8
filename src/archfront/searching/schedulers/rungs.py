"""The default plan: ever longer exploring trials, then the final ones on the whole machine, then the closing ones."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import product

from archfront.model.design import Design
from archfront.runs.spec import Plan
from archfront.runs.trial import Stage, Trial
from archfront.searching.budget import NeedsTime
from archfront.searching.candidates.candidate import Proposal, Reserve, Slot, Stretch
from archfront.searching.schedulers.scheduler import MIN_STEPS, Scheduler, new_trial

RUNGS = 3  # the window on a trial's length doubles at each
# Of the time, for exploring: usually, where that would give under a dozen trials, and at most.
USUAL_SHARE, SLOW_SHARE, MAX_SHARE = 1 / 8, 1 / 4, 0.7
AMPLE_FINAL_EPOCHS, AMPLE_TRIAL_EPOCHS = 400, 40  # of the baseline: more time than that gains little
UNBUDGETED_EPOCHS, UNBUDGETED_SECONDS = 10, (1, 30)  # the longest trial where only `--trials` is given
MIN_USEFUL_IMAGES = 10_000  # or one epoch: a final training that sees fewer is not worth delivering
MIN_LONE_SECONDS = 0.5
SPARE_SHARE = 0.005  # of a lone trial's time


class RungScheduler(Scheduler):
    def planned(self, trials: Sequence[Trial], time_left: float) -> Plan:
        context, costs = self.context, self.context.costs
        design = context.design(context.baseline)
        left, epoch = self.usable(design, trials, time_left), costs.epoch_seconds(design)
        least, lone_epoch = 1.5 * MIN_STEPS * costs.step_seconds(design), costs.epoch_seconds(design, alone=True)
        one_trial = least + costs.scoring_seconds(design) + 0.5
        needed = 2 * one_trial + max(1, lone_epoch * min(1, MIN_USEFUL_IMAGES / context.designer.images))
        if left < needed and not any(trial.state == "complete" for trial in trials):
            raise NeedsTime(needed - left, f"after starting and reading, the least training takes {needed:.0f}s")

        most = 0.9 * context.constraints.most("time")  # a trial runs a little over its seconds
        exploring, longest = math.inf, min(max(UNBUDGETED_EPOCHS * epoch, UNBUDGETED_SECONDS[0]), UNBUDGETED_SECONDS[1])
        if left < math.inf:
            ample = AMPLE_FINAL_EPOCHS * lone_epoch * (context.designer.side / max(design.graph.image[:2])) ** 2
            spare = min(left - min(ample, most), MAX_SHARE * left)
            exploring = max(
                USUAL_SHARE * left, spare, min(SLOW_SHARE * left, 12 * one_trial), min(1.5 * one_trial, left)
            )
            stretch = Stretch([], min(left - exploring, most), self.round_size)
            if not (context.backbones or any(kind.final(trials, stretch) for kind in self.kinds.values())):
                exploring = left
            longest = min(exploring * min(context.workers, 2) / 16, max(1, AMPLE_TRIAL_EPOCHS * epoch))
        longest = min(max(longest, least, min(self.plan.longest, exploring / 2)), most)
        # A later round has the short trials behind it.
        shortest = min(max(longest / (1.5 if self.plan.first_trial else 2**RUNGS), least), longest)
        closes = time_left - exploring if left < math.inf else 0
        return replace(self.plan, opens=time_left, closes=closes, shortest=shortest, longest=longest)

    def slot(self, trials: Sequence[Trial], time_left: float) -> Slot | None:
        plan, costs = self.plan, self.context.costs
        most = self.round_size - 1 - bool(self._refit_share) - self._reserved(trials).trials
        if self.context.favours_pretrained(trials) and most > 2:
            most = max(2, most - sum(kind.lone_trials for kind in self.kinds.values()))
        progress, left = self.progress(trials, time_left, most), time_left - plan.closes
        if progress >= 1 or left < plan.shortest:
            return None
        rung = int(progress * RUNGS)
        ceiling = min(max(plan.longest / 2 ** (RUNGS - 1 - rung), plan.shortest), left)
        usual = self.context.design(self.context.baseline)  # it is affordable, even if the machine has slowed since

        def excess(design: Design) -> float:
            seconds = design.recipe.seconds or ceiling
            stepping = costs.step_seconds(design) / max(seconds / MIN_STEPS, 1.1 * costs.step_seconds(usual))
            scoring = costs.scoring_seconds(design) / max(seconds, 1.5 * costs.scoring_seconds(usual))
            return self.context.constraints.excess(design, stepping, scoring)

        # Without a floor the optimiser would keep to the cheap end of the front, where noise gives easy gains.
        return Slot(progress, most, excess, (ceiling / 1.5, ceiling), min(plan.longest, left))

    def concluding(self, trials: Sequence[Trial], time_left: float) -> Trial | None:
        this_round = trials[self.plan.first_trial :]
        if len(this_round) >= self.round_size or any(trial.state == "running" for trial in trials):
            return None
        if trials and not self.context.ranking(trials).ranked:
            return None
        done = [trial for trial in this_round if trial.stage != "explore"]
        usable = self.usable(self._cheap_design, trials, time_left, alone=True)
        usable -= self.owed(trials)
        stages: list[Stage] = ["closing"] if done and done[-1].stage == "closing" else ["final", "closing"]
        for stage, (name, kind) in product(stages, self.kinds.items()):
            later, cap = self._reserved(trials, kind.turn), self._cap(trials)
            whole, count = usable - later.seconds, self.round_size - len(this_round) - later.trials
            seconds = min(whole * (1 - self._refit_share), cap)
            stretch = Stretch(done, seconds, count, min(whole, cap) - seconds)
            if stage == "closing":
                proposal = kind.closing(trials, stretch)
            else:
                proposal = kind.final(trials, stretch) if seconds >= MIN_LONE_SECONDS else None
            if proposal and (trial := self._lone(proposal, name, stage, trials, time_left)):
                return trial
        return None

    def allowance(self, trial: Trial, trials: Sequence[Trial], time_left: float) -> float:
        if trial.stage == "explore":
            fits = 0.8 * trial.config["seconds"] - 0.2 <= time_left - self.plan.closes
            return min(2 * self.plan.longest + 10, max(time_left / 2, self.plan.shortest)) if fits else 0
        design, kind = self.design(trial), self.kinds[trial.kind]
        if kind.overrun:  # its parents have left it the time, give or take
            overrun = self.context.costs.closing_seconds(design.graph, len(trials)) - time_left
            return MIN_LONE_SECONDS * (overrun < kind.overrun * self.plan.opens)
        usable = self.usable(design, trials, time_left, alone=True)
        share = 1 - SPARE_SHARE - self._refit_share * (trial.stage == "final" and not trial.sees_validation)
        seconds = share * (usable - self.owed(trials, design) - self._reserved(trials, kind.turn).seconds)
        return seconds if seconds >= MIN_LONE_SECONDS else 0

    @property
    def _cheap_design(self) -> Design:
        """It stands in for a trial that has yet to be proposed."""
        return self.context.design(self.context.baseline)

    def _reserved(self, trials: Sequence[Trial], turn: int = 0) -> Reserve:
        """For the kinds after that turn."""
        round_ = Reserve(self.plan.opens if self.plan.opens < math.inf else 0, self.round_size)
        later = [kind.reserved(trials, round_) for kind in self.kinds.values() if kind.turn > turn]
        return Reserve(sum(each.seconds for each in later), sum(each.trials for each in later))

    @property
    def _refit_share(self) -> float:
        """Of the lone trials' time: as much as the validation images are of all."""
        return self.context.refit_share if self.round_size > 2 else 0

    def _lone(
        self, proposal: Proposal, kind: str, stage: Stage, trials: Sequence[Trial], time_left: float
    ) -> Trial | None:
        """It runs until its allowance is spent, or for `seconds` in all if there is a cap."""
        trial = new_trial(proposal, kind, stage, trials)
        before = trials[trial.parents[0]].values["time"] / self.context.costs.pool.scale if trial.goes_on else 0
        config, cap = (
            {key: value for key, value in trial.config.items() if key != "seconds"},
            self._cap(trials, trial.role == "refit", before),
        )
        cap = min(cap, proposal.seconds)
        trial = replace(trial, config=config | ({"seconds": before + cap} if cap < math.inf else {}))
        return trial if cap > 0.1 and self.allowance(trial, trials, time_left) else None

    def _cap(self, trials: Sequence[Trial], is_refit: bool = False, before: float = 0) -> float:
        """On the seconds to add to `before`. Without a budget, the lone trials take as long as exploring did."""
        cap = 0.9 * self.context.constraints.most("time") - before
        if self.plan.opens < math.inf:
            return cap
        explored = sum(t.config["seconds"] for t in trials[self.plan.first_trial :] if t.stage == "explore")
        if self.context.favours_pretrained(trials):  # as long as it would have
            explored = self.round_size * self.plan.longest
        seconds = max(explored / self.context.workers, 2 * self.plan.longest)
        return min(cap, seconds * (self.context.validation_share if is_refit else 1))
