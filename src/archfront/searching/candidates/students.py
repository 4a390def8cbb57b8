"""The small end of the front: ever cheaper networks, each trained for its part of the time that is left."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from archfront.networks.graph import Graph
from archfront.optimize import Config
from archfront.runs.measures import ERRORS, Limit
from archfront.runs.trial import Trial
from archfront.searching.candidates.candidate import Candidate, Proposal, Reserve, Stretch
from archfront.searching.candidates.fine_tune import FineTune
from archfront.searching.candidates.passes import Passes
from archfront.searching.candidates.scratch import Scratch


class Step(NamedTuple):
    weight: float  # in dividing the time
    size: int  # if pretrained: its pixels a side,
    dropped: int  # and how many stages it has fewer than the fine-tune
    least_images: float  # that it must get through, if that is less than `MIN_EPOCHS`
    rate: float  # over the fine-tune's: lower where it inherits a head, and higher for a short, small training


SHARE, TRIAL_SHARE = 0.17, 0.25  # of a round
FULL_DEPTH = Step(4.5, 128, 0, 600, 0.5)  # before the others, if pretrained: the fine-tune, adapted to fewer pixels
STEPS = Step(11, 128, 1, 1200, 1), Step(5, 96, 2, 1200, 3), Step(2.5, 64, 2, 600, 1)
CUT_MACS = 0.85  # at most, of those of the one before
SCRATCH_MACS, SCRATCH_PARAMETERS = 0.3, 0.5
HELD_STAGES, DISTILLATION = 2, 0.5
MIN_EPOCHS, MIN_SCRATCH_IMAGES = 8, 30_000


class Students(Candidate):
    kind, turn = "distil", 5

    def reserved(self, trials: Sequence[Trial], round_: Reserve) -> Reserve:
        """Each is followed by its copy in 8 bits."""
        if not self._are_wanted:
            return Reserve()
        return Reserve(SHARE * round_.seconds, min(2 * len(STEPS), TRIAL_SHARE * round_.trials) // 1)

    def closing(self, trials: Sequence[Trial], stretch: Stretch) -> Proposal | None:
        """Under a deadline, a step that does not fit its time leaves that to the next."""
        context, earlier = self.context, stretch.of(self.kind, "closing")
        is_cut, ranking = context.favours_pretrained(trials), context.ranking(trials)
        validated = [trial for trial in ranking.ranked if ranking.allows(trial) and not trial.sees_validation]
        trained = [trial for trial in validated if trial.kind == ("fine_tune" if is_cut else "scratch")][:1]
        parents = trained + [trial for trial in ranking.leaders if trial.kind == "probe" and is_cut]
        if not (self._are_wanted and parents):
            return None
        last, seconds = context.design([parents[0], *earlier][-1].config).graph, stretch.seconds + stretch.refit_seconds
        if not (has_deadline := context.spec.budget < math.inf):
            seconds *= 2 * SHARE  # the stretch is then as long as the final trial, however many came before
        left = ((FULL_DEPTH, *STEPS) if is_cut else STEPS)[len(earlier) :]
        steps = {step: self._cut(trials, parents[0], last, step) if is_cut else None for step in left}
        weights = {step: step.weight for step, config in steps.items() if config or not is_cut}
        for step in [*weights]:
            own = seconds * weights[step] / sum(weights.values())
            del weights[step]
            if not (config := steps[step] or self._small(trials, last, own)):
                continue
            design, costs = context.design(config), context.costs
            own -= costs.delivery_seconds(design.graph) + costs.quantising_seconds(design.graph)
            least = min(MIN_EPOCHS, (step.least_images if is_cut else MIN_SCRATCH_IMAGES) / context.designer.images)
            if own >= (needed := least * costs.epoch_seconds(design, alone=True)) or not has_deadline:
                alike = [t for t in earlier if is_cut and t.state == "complete" and t.config["cut"] == config["cut"]]
                numbers = [parent.number for parent in (*parents, *alike[-1:])]
                return Proposal(config, "student", numbers, max(own, needed))
        return None

    @property
    def _are_wanted(self) -> bool:
        can_shrink = self.context.backbones or "width" in self.context.space.parameters
        return bool(can_shrink and set(self.context.setup.objectives) - {*ERRORS, "time"})

    def _cut(self, trials: Sequence[Trial], parent: Trial, last: Graph, step: Step) -> Config | None:
        context, name = self.context, Passes(self.context).names[0]
        stages = len(context.setup.backbones[name].stages)
        cut = (parent.config["cut"] if parent.config.get("backbone") == name else stages - 1) - step.dropped
        if cut < 1 or not (config := FineTune(context).allowed(name, step.size, cut, trials)):
            return None
        # A probe's predictions took a student's error from 15.2% to 14.3%, and its features only to 14.6%.
        config |= {"held_stages": min(cut - 1, HELD_STAGES), "distillation": DISTILLATION}
        config |= {"lr": step.rate * config["lr"], "head_rate": 1}
        return config if context.design(config).graph.macs <= CUT_MACS * last.macs else None

    def _small(self, trials: Sequence[Trial], last: Graph, seconds: float) -> Config | None:
        """From scratch. Its parent knows the training images by heart, and has nothing to teach on them."""
        limits = Limit("macs", SCRATCH_MACS * last.macs), Limit("parameters", SCRATCH_PARAMETERS * last.parameters)
        context = replace(self.context, constraints=self.context.constraints.tightened(*limits))
        config = Scratch(context).sized(trials, max(seconds, 1e-3)).config
        return config if context.constraints.excess(context.design(config), alone=True) <= 0 else None
