"""The default plan: ever longer trials in a share of the budget, then one final training in the rest."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from archfront.optimize import Config, Real
from archfront.runs.database import Trial
from archfront.runs.run import KEPT_BEST
from archfront.searching import scaling
from archfront.searching.designs import Design
from archfront.searching.presets import Preset
from archfront.searching.proposers import Proposer

RUNGS = 3  # the longest trial doubles at each
FINAL_SHARE = 0.3, 0.78  # the least and the most
AMPLE_FINAL_EPOCHS = 150  # of the first network: a final training gains little from more time than that
AMPLE_TRIAL_EPOCHS = 40
LONGEST_PER_SEARCH = 1 / 8
UNBUDGETED_EPOCHS, UNBUDGETED_SECONDS = 10, (1, 30)  # the longest trial where only `--trials` is given
LEAST_STEPS = 20
LEAST_USEFUL_IMAGES = 10_000  # or one epoch: a final training that sees fewer is not worth delivering
WORTHY_SHARE = 0.7  # of an earlier final training's time, that one needs which is to replace it
PLAN = ("began", "search_seconds", "first_trial", "first_rung", "shortest", "longest")


class TimedProposer(Proposer):
    """Each trial's length in seconds is a parameter, within a window that rises as the search goes on."""

    def planned(self, start: Config) -> Preset:
        past = self.past
        self._start, self._rung, self._queue = start, -1, iter(self.sound_designs(start))
        if past and past.plan and past.has_results and not past.extended:
            for name in PLAN:
                setattr(self, name, math.inf if past.plan[name] is None else past.plan[name])
        else:
            self._divide(self.task.design(start))
        lengths = [self.shortest, self.longest, *(trial.config["seconds"] for trial in (past.trials if past else []))]
        return self.preset.searching(seconds=Real(min(lengths), max(lengths), log=True))

    @property
    def plan(self) -> dict[str, Any]:
        return {name: None if (value := getattr(self, name)) == math.inf else value for name in PLAN}

    def has_time(self, ranked: Sequence[Trial]) -> bool:
        rung = min(max(int(self.progress * RUNGS), self.first_rung), RUNGS - 1)
        self._ceiling = min(max(self.longest / 2 ** (RUNGS - 1 - rung), self.shortest), self.seconds_left)
        # Without a floor the optimiser would keep to the cheap end of the front, where noise gives easy gains.
        self.bounds = {"seconds": (self._ceiling / (1.5 if rung else 2), self._ceiling)}
        if rung > self._rung and ranked:
            self._rung = rung
            if rung:
                self._queue = iter([*self._queue, *self._climbers(ranked[0])])
        return self._ceiling >= self.shortest

    def still_fits(self, config: Config) -> bool:
        return 0.8 * config["seconds"] - 0.2 <= self.seconds_left

    def guesses(self, ranked: Sequence[Trial]) -> Iterator[Config]:
        return (guess | {"seconds": self._ceiling} for guess in self._queue)

    def excess(self, config: Config) -> float:
        design = self.task.design(config)
        ratios = []
        if config | self._start != config:  # the start is known to be affordable, even if the pace has dropped since
            ratios.append(LEAST_STEPS * self.workshop.step_seconds(design) / config["seconds"])
        return self.gate.excess(design, *ratios)

    def within(self, design: Design) -> float:
        return min(2 * self.longest + 10, max(self.workshop.clock.left / 2, self.shortest))

    def basis(self, ranked: Sequence[Trial]) -> Trial:
        return scaling.basis(ranked[:KEPT_BEST], self._start, self.goal.objectives, self.workshop.staged.scored)

    def scaled(self, trial: Trial, seconds: float, flips: Sequence[str] = ()) -> Config:
        """The trial's design, sized and regularised for `seconds` of one trial worker's time."""
        task, config = self.task, {**self.task.fixed, **trial.config}
        factor = seconds * self.workshop.crew.scale / trial.values["time"]

        def image_seconds(config: Config) -> float:
            return self.workshop.image_seconds(task.design(config))

        def in_space(config: Config) -> Config:
            return {**task.fixed, **self.space.nearest(config)}

        side = max(task.design(config).graph.image[:2])
        batch_size = scaling.batch_for(task.design(config).recipe.batch_size, factor, task.images)
        grown = in_space(config | {"batch_size": batch_size})
        growth = scaling.growth_for(factor, seconds / (image_seconds(grown) * task.images), task.images)
        affordable = growth * image_seconds(grown)
        if factor > 4 and (trial.epochs or 0) < scaling.SETTLED_EPOCHS:
            grown = scaling.deepened(grown, side)
        for width in scaling.widths(math.ceil(config["width"] * growth), math.ceil(config["width"] / 2)):
            candidate = in_space(grown | {"width": width})
            if image_seconds(candidate) <= affordable and self.gate.excess(task.design(candidate)) <= 0:
                config = candidate
                break
        return in_space(scaling.regularised(config, seconds / (image_seconds(config) * task.images), side, flips))

    def _divide(self, design: Design) -> None:
        shop, past, speedup = self.workshop, self.past, self.workshop.crew.lone_speedup
        image, left = shop.image_seconds(design), shop.clock.left - shop.closing_seconds(design)
        epoch, least = image * self.task.images, 1.5 * LEAST_STEPS * image * design.recipe.batch_size
        one_trial = least + shop.scoring_seconds(design) + 0.5
        needed = 2 * one_trial + max(1, min(epoch, LEAST_USEFUL_IMAGES * image) / speedup)
        if left < needed:
            cause = f"after starting and reading, the least training takes {needed:.0f}s"
            if not (past and past.model_seconds):
                self.make_room(needed - left, cause)
            left = needed

        if left == math.inf:
            self.search_seconds = math.inf
            longest = _clipped(UNBUDGETED_EPOCHS * epoch, *UNBUDGETED_SECONDS)
        else:
            final_share = _clipped(AMPLE_FINAL_EPOCHS * epoch / speedup / left, *FINAL_SHARE)
            if past and past.model_seconds:  # a new model must get about the old one's time, or it is not worth any
                to_match = past.model_seconds / left
                final_share = _clipped(to_match, final_share, FINAL_SHARE[1]) * (
                    WORTHY_SHARE * to_match <= FINAL_SHARE[1]
                )
            self.search_seconds = max(left * (1 - final_share), 1.5 * one_trial)
            per_trial = len(shop.crew.workers) / max(self.goal.trials - self.first_trial, 1) if self.goal.trials else 1
            longest = min(self.search_seconds * min(LONGEST_PER_SEARCH, per_trial), max(1, AMPLE_TRIAL_EPOCHS * epoch))
        self.first_rung = 0
        if past and past.plan and past.has_results:  # the short trials are behind it
            self.first_rung, longest = RUNGS - 1, max(longest, min(past.plan["longest"], self.search_seconds / 2))
        most = 0.9 * self.gate.most("time")  # a trial runs a little over its seconds
        self.longest = min(max(longest, least), most)
        self.shortest = min(max(self.longest / 2**RUNGS, least), self.longest)

    def _climbers(self, best: Trial) -> list[Config]:
        """The best design so far at the new length and, as the mark to beat there, the start."""
        return [self.scaled(best, self._ceiling), self._start]


def _clipped(value: float, least: float, most: float) -> float:
    return min(max(value, least), most)
