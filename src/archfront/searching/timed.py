"""The default plan: ever longer trials in a share of the budget, then one final training in the rest."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from archfront.optimize import Config, Real
from archfront.runs.database import Trial
from archfront.runs.measures import ERRORS
from archfront.searching.designs import Design
from archfront.searching.evidence import Evidence, has_settings, independent_share
from archfront.searching.presets import Preset
from archfront.searching.proposers import Proposer
from archfront.searching.sizing import Sizer

RUNGS = 3  # the longest trial doubles at each
FINAL_SHARE = 0.3, 0.78  # the least and the most
# Trials that end within their first epochs say little about the final training, so then that gets more: the most at the
# first of these epochs, and the usual from the second.
HURRIED_FINAL_SHARE, HURRIED_EPOCHS = 0.93, (2, 8)
AMPLE_FINAL_EPOCHS = 150  # of the first network at full size: a final training gains little from more time than that
AMPLE_TRIAL_EPOCHS = 40
LONGEST_PER_SEARCH = 1 / 8
UNBUDGETED_EPOCHS, UNBUDGETED_SECONDS = 10, (1, 30)  # the longest trial where only `--trials` is given
MIN_STEPS = 20
MIN_USEFUL_IMAGES = 10_000  # or one epoch: a final training that sees fewer is not worth delivering
WORTHY_SHARE = 0.7  # of an earlier final training's time, that one needs which is to replace it
PLAN = ("began", "search_seconds", "first_trial", "first_rung", "shortest", "longest")


class TimedProposer(Proposer):
    """Each trial's length in seconds is a parameter, within a window that rises as the search goes on."""

    def planned(self, start: Config) -> Preset:
        past = self.past
        self._start, self._rung, self._questions = start, -1, self.questions(start)
        self._start_design = self.task.design(start)
        if past and past.plan and past.has_results and not past.extended:
            for name in PLAN:
                setattr(self, name, math.inf if past.plan[name] is None else past.plan[name])
        else:
            self._divide(self._start_design)
        first = [start] if self.starts_sound else []
        self._queue = iter([*first, *self._probes()])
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
                self._queue = iter([*self._queue, *self._climbers(ranked)])
        return self._ceiling >= self.shortest

    def still_fits(self, config: Config) -> bool:
        return 0.8 * config["seconds"] - 0.2 <= self.seconds_left

    def guesses(self, ranked: Sequence[Trial]) -> Iterator[Config]:
        return filter(self.still_fits, ({"seconds": self._ceiling} | guess for guess in self._queue))

    def excess(self, config: Config) -> float:
        design = self.task.design(config)
        ratios = []
        if not has_settings(config, self._start):  # the start is affordable, even if the pace has dropped since
            ratios.append(MIN_STEPS * self.workshop.step_seconds(design) / config["seconds"])
            usual = self.workshop.scoring_seconds(self._start_design)
            ratios.append(self.workshop.scoring_seconds(design) / max(config["seconds"], 1.5 * usual))
        return self.gate.excess(design, *ratios)

    def within(self, design: Design) -> float:
        return min(2 * self.longest + 10, max(self.workshop.clock.left / 2, self.shortest))

    def evidence(self, ranked: Sequence[Trial]) -> Evidence:
        data, rows, objectives = self.workshop.dataset, self.workshop.scored, self.goal.objectives
        independent = independent_share(data.targets[rows], data.relatives.groups[rows], "balanced_error" in objectives)
        return Evidence(ranked, self._start, self._questions, objectives, len(rows), independent)

    def _probes(self) -> list[Config]:
        """The first design, plain and with each open question's change: of one length, and at most half the trials."""
        workers = len(self.workshop.crew.workers)
        length = {"seconds": max(self.longest * min(1, workers / 2), self.shortest)}
        earlier = self.evidence([t for t in self.past.trials if t.state == "complete"] if self.past else [])
        changes = [{}, *(change for name, change in self._questions.items() if earlier.answer(name) is None)]
        changes = changes[: self.goal.trials and (self.goal.trials - self.first_trial) // 2]
        return [self._start | change | length for change in changes] if len(changes) > 1 else []

    def _largest_final_share(self, epochs_left: float) -> float:
        if not set(self.goal.objectives) <= {*ERRORS, "time"}:  # then the front is what the user came for
            return FINAL_SHARE[1]
        longest = epochs_left * (1 - FINAL_SHARE[1]) * LONGEST_PER_SEARCH
        return float(np.interp(longest, HURRIED_EPOCHS, (HURRIED_FINAL_SHARE, FINAL_SHARE[1])))

    def _divide(self, design: Design) -> None:
        shop, past, speedup = self.workshop, self.past, self.workshop.crew.lone_speedup
        image, left = shop.image_seconds(design), shop.clock.left - shop.closing_seconds(design)
        epoch, least = image * self.task.images, 1.5 * MIN_STEPS * image * design.recipe.batch_size
        one_trial = least + shop.scoring_seconds(design) + 0.5
        needed = 2 * one_trial + max(1, min(epoch, MIN_USEFUL_IMAGES * image) / speedup)
        if left < needed:
            cause = f"after starting and reading, the least training takes {needed:.0f}s"
            if not (past and past.model_seconds):
                self.make_room(needed - left, cause)
            left = needed

        if left == math.inf:
            self.search_seconds = math.inf
            longest = _clipped(UNBUDGETED_EPOCHS * epoch, *UNBUDGETED_SECONDS)
        else:
            ample = AMPLE_FINAL_EPOCHS * epoch * (self.task.side / max(design.graph.image[:2])) ** 2 / speedup
            largest = self._largest_final_share(left / epoch)
            final_share = _clipped(ample / left, FINAL_SHARE[0], largest)
            if past and past.model_seconds:  # a new model must get about the old one's time, or it is not worth any
                to_match = past.model_seconds / left
                final_share = _clipped(to_match, final_share, largest) * (WORTHY_SHARE * to_match <= largest)
            self.search_seconds = max(
                left * (1 - final_share), min(left * (1 - FINAL_SHARE[1]), 12 * one_trial), 1.5 * one_trial
            )
            per_trial = len(shop.crew.workers) / max(self.goal.trials - self.first_trial, 1) if self.goal.trials else 1
            longest = min(self.search_seconds * min(LONGEST_PER_SEARCH, per_trial), max(1, AMPLE_TRIAL_EPOCHS * epoch))
        self.first_rung = 0
        if past and past.plan and past.has_results:  # the short trials are behind it
            self.first_rung, longest = RUNGS - 1, max(longest, min(past.plan["longest"], self.search_seconds / 2))
        most = 0.9 * self.gate.most("time")  # a trial runs a little over its seconds
        self.longest = min(max(longest, least), most)
        self.shortest = min(max(self.longest / 2**RUNGS, least), self.longest)

    def _climbers(self, ranked: Sequence[Trial]) -> list[Config]:
        """The best design so far at the new length and, as the mark to beat at the last, the improved first one."""
        best = Sizer(self, self._ceiling).scaled(ranked[0].config, ranked[0].values["time"])
        best |= {"seconds": self._ceiling}
        return [best, self.evidence(ranked).improved] if self._rung == RUNGS - 1 else [best]


def _clipped(value: float, least: float, most: float) -> float:
    return min(max(value, least), most)
