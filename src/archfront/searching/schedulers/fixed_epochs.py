"""The plan of the papers' presets and of `--epochs`: trials of so many epochs, for the whole budget."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from heapq import nsmallest
from operator import attrgetter

import numpy as np

from archfront.errors import InputError
from archfront.model.design import Design
from archfront.runs.spec import Plan, Preset
from archfront.runs.trial import Trial
from archfront.searching.budget import NeedsTime
from archfront.searching.candidates.candidate import Slot
from archfront.searching.context import Context
from archfront.searching.scaling import scaled
from archfront.searching.schedulers.scheduler import Scheduler

AIMED_TRIALS = 50  # under a budget
MAX_SHARE = 1 / 3  # of the budget, for one trial among few
MAX_STRETCH = 3
SAMPLED_NETWORKS = 100
QUICKEST = 5  # trials, some of which may only have given up early
MAX_GROWTH = 10  # without a budget, in `auto`: of a network's size over the first one's or the best one's
SAFETY = 1.2  # the costs are a prediction


class FixedEpochScheduler(Scheduler):
    """A network that could not finish within its share of the budget is never proposed."""

    def fitted(self, time_left: float, remark: Callable[[str], None]) -> Context:
        """Scaled to what half of the space gets through."""
        context = self.context
        if context.spec.epochs or time_left == math.inf:
            return context

        most = context.constraints.most
        longest = min(MAX_SHARE * time_left, most("time") / SAFETY)
        share = min(self._share(time_left), longest)

        def under(preset: Preset) -> Context:
            return replace(context, setup=replace(context.setup, preset=preset))

        def reach(preset: Preset) -> float:
            own = under(preset)
            points = own.space.sample(SAMPLED_NETWORKS, np.random.default_rng(context.spec.seed))
            designs = [own.design(own.space.decode(point)) for point in points]
            seconds = np.array([context.costs.step_seconds(each) / each.recipe.batch_size for each in designs])
            allowed = [graph.macs <= most("macs") and graph.parameters <= most("parameters") for graph, _ in designs]
            return share / float(np.median(seconds[allowed]) if any(allowed) else seconds.min())

        preset, (graph, recipe) = context.setup.preset, context.design(context.conformed({}))
        side = None if context.spec.request.image_size or "image_size" in preset.parameters else max(graph.image[:2])
        stretch = min(longest / share, MAX_STRETCH)
        preset, changes = scaled(preset, recipe, context.designer.images, side, reach, stretch)
        if changes:
            remark(f"To suit the budget, trials get {', '.join(changes)}.")
        return under(preset)

    def planned(self, trials: Sequence[Trial], time_left: float) -> Plan:
        """Where networks are slow, it allows fewer and longer trials."""
        context, most = self.context, self.context.constraints.most("time")
        longest = max(self._share(time_left), self.plan.longest if self.plan.longest < math.inf else 0)

        def excess(design: Design) -> float:
            # Time counts for little beside the limits, so that the descent never trades one of them for it.
            overtime = self._seconds(design) / max(min(longest / 4, most), 1e-3)
            return 100 * context.constraints.excess(design) + math.log(max(overtime, 1))

        design = context.design(context.repaired(context.baseline, excess))
        quickest, usable = self._seconds(design), self.usable(design, trials, time_left)
        if quickest > most:
            raise InputError(
                f"no network meets time<={most:g}: the quickest takes {quickest:.0f}s. Raise it, or lower --epochs"
            )
        if 1.5 * SAFETY * quickest > usable and not any(trial.state == "complete" for trial in trials):
            cause = f"the quickest trial takes about {quickest:.0f}s"
            raise NeedsTime(2 * SAFETY * quickest + 1 - usable, cause, ", or fewer --epochs")
        return replace(self.plan, opens=time_left, closes=0, longest=max(longest, 2 * quickest))

    def slot(self, trials: Sequence[Trial], time_left: float) -> Slot | None:
        context, longest = self.context, self.plan.longest
        first, leader = context.design(context.baseline), self._leader(trials)
        progress, time_left = self.progress(trials, time_left, self.round_size), time_left - self.owed(trials, leader)
        usable = self.usable(leader, trials, time_left)
        # Looking for a network where none fits takes the optimiser very long, so the quickest so far must still fit.
        quickest = nsmallest(QUICKEST, (t for t in trials if t.state == "complete"), lambda t: t.values["time"])
        least = SAFETY * min((self._seconds(self.design(trial)) for trial in quickest), default=0)
        if progress >= 1 or usable < max(least, 0.1 * min(longest, self.plan.opens)):
            return None

        def excess(design: Design) -> float:
            seconds, within = self._seconds(design), min(usable, self.usable(design, trials, time_left))
            ratios = [
                seconds / longest,
                SAFETY * seconds / max(within, 1e-3),
                seconds / context.constraints.most("time"),
            ]
            if context.spec.has_baseline and longest == math.inf:  # the largest of `auto` would take days
                for size in (attrgetter("macs"), attrgetter("parameters")):
                    ratios.append(size(design.graph) / (MAX_GROWTH * max(size(first.graph), size(leader.graph))))
            return context.constraints.excess(design, *ratios)

        return Slot(progress, self.round_size, excess)

    def allowance(self, trial: Trial, trials: Sequence[Trial], time_left: float) -> float:
        design, leader = self.design(trial), self._leader(trials)
        within = min(self.usable(each, trials, time_left) for each in (design, leader)) - self.owed(trials, leader)
        return within if self._seconds(design) <= within else 0

    def _leader(self, trials: Sequence[Trial]) -> Design:
        best = next((trial for trial in self.context.ranking(trials).ranked if trial.kind != "combine"), None)
        return self.design(best) if best else self.context.design(self.context.baseline)

    def _share(self, time_left: float) -> float:
        """Of one trial. They come out shorter than they may be, on average by about a quarter."""
        return 1.3 * max(time_left, 1e-3) * self.context.workers / max(min(self.round_size, AIMED_TRIALS), 1)

    def _seconds(self, design: Design) -> float:
        costs, (graph, recipe) = self.context.costs, design
        epochs, scored = recipe.epochs or 1, costs.staged.scored
        watched = recipe.watched_of(scored) / scored
        scorings = watched * (math.ceil(epochs) if recipe.keep_best else 1) + (watched < 1)
        training = costs.steps.preparing(graph, costs.staged.training) + epochs * costs.epoch_seconds(design)
        return training + scorings * costs.scoring_seconds(design)
