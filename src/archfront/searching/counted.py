"""The plan of the papers' presets and of `--epochs`: trials of so many epochs, for the whole budget."""

import math
from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from archfront.errors import InputError
from archfront.optimize import Config
from archfront.runs.database import Trial
from archfront.searching.designs import Design
from archfront.searching.presets import Preset
from archfront.searching.proposers import Goal, Past, Proposer
from archfront.searching.workshop import Workshop

AIMED_TRIALS = 50  # under a budget
MIN_SHORTENED_STEPS = 200
SAMPLED_NETWORKS = 100
SOUND_DESIGNS = 5
MAX_GROWTH = 10  # without a budget, in `auto`: of a network's size over the first one's or the best one's
SAFETY = 1.2  # the pace is a prediction


class CountedProposer(Proposer):
    """A network that could not finish within its allowance of the budget is never proposed."""

    def __init__(self, workshop: Workshop, preset: Preset, goal: Goal, past: Past | None, may_shorten: bool) -> None:
        self._may_shorten = may_shorten
        super().__init__(workshop, preset, goal, past)

    def planned(self, start: Config) -> Preset:
        shop, preset, past = self.workshop, self.preset, self.past
        self._allowance, self._closing, self._shortened = math.inf, 0.0, None
        sound = [start, *(start | change for change in self.questions(start).values())][:SOUND_DESIGNS]
        self._queue, plan = iter(sound if self.starts_sound else ()), past and past.plan
        self._first = self._leader = self.task.design(start).graph
        if budgeted := shop.clock.budget < math.inf:
            trials = min((self.goal.trials or math.inf) - self.first_trial, AIMED_TRIALS)
            # Trials come out shorter than their allowance, on average by about a quarter.
            self._allowance = 1.3 * max(shop.clock.left, 1e-3) * len(shop.crew.workers) / max(trials, 1)
        if plan:  # new trials must compare with the old
            self._shortened = plan["epochs"]
            self._allowance = max(self._allowance, plan["allowance"] or 0)
            if past and not past.extended:
                self.first_trial = plan["first_trial"]
        elif self._may_shorten and budgeted and (epochs := self._affordable_epochs(start)) < (preset.epochs or 0):
            self._shortened = epochs
            shop.observer.remark(
                f"Trials are shortened from {preset.epochs:g} to {epochs:g} epochs to suit the budget."
            )
        if self._shortened:
            self._use(preset.fixing(epochs=self._shortened))
        if min(shop.clock.budget, self.gate.most("time")) < math.inf:
            self._check_quickest(start)
        self.search_seconds = max(shop.clock.budget - self.began, 1e-3)
        return self.preset

    @property
    def plan(self) -> dict[str, Any]:
        allowance = self._allowance if self._allowance < math.inf else None
        return {"epochs": self._shortened, "allowance": allowance, "first_trial": self.first_trial}

    def still_fits(self, config: Config) -> bool:
        design = self.task.design(config)
        return self._seconds(design) <= self.within(design)

    def has_time(self, ranked: Sequence[Trial]) -> bool:
        if ranked:
            best = self.task.design(ranked[0].config)
            self._leader, self._closing = best.graph, self.workshop.closing_seconds(best)
        enough = 0.1 * min(self._allowance, self.search_seconds)
        return self.workshop.clock.left == math.inf or self.workshop.clock.left - self._closing > enough

    def guesses(self, ranked: Sequence[Trial]) -> Iterator[Config]:
        return self._queue

    def excess(self, config: Config) -> float:
        design = self.task.design(config)
        seconds = self._seconds(design)
        by_deadline = SAFETY * seconds / max(self.within(design), 1e-3)
        ratios = [seconds / self._allowance, by_deadline, seconds / self.gate.most("time")]
        if self.preset.file.family == "auto" and self._allowance == math.inf:  # its largest would take days
            for size in (attrgetter("macs"), attrgetter("parameters")):
                ratios.append(size(design.graph) / (MAX_GROWTH * max(size(self._first), size(self._leader))))
        return self.gate.excess(design, *ratios)

    def within(self, design: Design) -> float:
        shop = self.workshop
        return shop.clock.left - max(self._closing, shop.closing_seconds(design)) - shop.scoring_seconds(design)

    def _seconds(self, design: Design) -> float:
        shop, images, epochs = self.workshop, self.task.images, design.recipe.epochs or 1
        scoring = shop.scoring_seconds(design) * (math.ceil(epochs) if design.recipe.keep_best else 1)
        return shop.crew.pace.preparing(design.graph, images) + epochs * images * shop.image_seconds(design) + scoring

    def _affordable_epochs(self, start: Config) -> float:
        """As many as the cheapest tenth of the space gets through, but enough steps to learn something."""
        points = self.space.sample(SAMPLED_NETWORKS, np.random.default_rng(self.goal.seed))
        designs = [self.task.design(self.space.decode(point)) for point in points]
        image = np.quantile([self.workshop.image_seconds(design) for design in designs], 0.1)
        least = MIN_SHORTENED_STEPS * self.task.design(start).recipe.batch_size / self.task.images
        epochs = max(self._allowance / (image * self.task.images), least)
        return round(epochs) if epochs > 3 else float(f"{epochs:.2g}")

    def _check_quickest(self, start: Config) -> None:
        """Where networks are slow, allow fewer and longer trials. Refuse if not even one fits."""
        most = self.gate.most("time")
        roomy = min(self._allowance / 4, most)

        def excess(config: Config) -> float:
            design = self.task.design(config)
            # Time counts for little beside the limits, so that the descent never trades one of them for it.
            return 100 * self.gate.excess(design) + max(0, math.log(self._seconds(design) / max(roomy, 1e-3)))

        design = self.task.design(self.repaired(self.space.nearest(start), excess))
        quickest = self._seconds(design)
        if quickest > most:
            raise InputError(
                f"no network meets time<={most:g}: the quickest takes {quickest:.0f}s. Raise it, or lower --epochs"
            )
        if 1.5 * SAFETY * quickest > self.within(design) and not (self.past and self.past.has_results):
            needed = 2 * SAFETY * quickest + 1 - self.within(design)
            self.make_room(needed, f"the quickest trial takes about {quickest:.0f}s", ", or fewer --epochs")
        self._allowance = max(self._allowance, 2 * quickest)
