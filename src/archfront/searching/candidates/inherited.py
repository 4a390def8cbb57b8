"""The kinds of trial in an update. Each takes up the earlier run's designs, in place of its own search."""

import math
from collections.abc import Sequence
from dataclasses import replace

from archfront.networks.graph import Graph
from archfront.networks.layers import Add
from archfront.runs.inheritance import Heirloom
from archfront.runs.trial import Trial
from archfront.searching.candidates.candidate import Candidate, Proposal, Reserve, Stretch, all_kinds
from archfront.searching.candidates.combine import Combine
from archfront.searching.candidates.fine_tune import FineTune
from archfront.searching.candidates.probe import Probe
from archfront.searching.candidates.scratch import Scratch
from archfront.searching.candidates.students import Students
from archfront.searching.context import Context
from archfront.training.recipe import rewound
from archfront.workers.jobs import FitProbe

FOLLOWER_SHARE = 0.08  # of the time left, at most, for a probe that is no part of the model
MIN_STUDENT_IMAGES = 3000  # or an epoch
UNBUDGETED_SHARE = 0.5  # of the seconds that it has had


def inheriting_kinds(context: Context) -> dict[str, Candidate]:
    heirs = InheritedProbes, InheritedScratch, InheritedFineTune, InheritedCombine, InheritedStudents
    return all_kinds(context) | {heir.kind: heir(context) for heir in heirs}


def leaders_seconds(context: Context) -> float:
    """What the model needs before anything else: its new images' passes, an epoch, and its delivery."""
    costs, leaders = context.costs, [(each, context.design(each.config)) for each in context.heirlooms if each.leads]
    return costs.closing_seconds(Graph.joined([design.graph for _, design in leaders], Add())[0], 0) + sum(
        costs.pass_seconds(design.graph, each.new_images, alone=True)
        if each.kind == "probe"
        else costs.epoch_seconds(design, alone=True)
        for each, design in leaders
    )


class InheritedProbes(Probe):
    """Only the new images pass, and each head is solved anew."""

    def final(self, trials: Sequence[Trial], stretch: Stretch) -> Proposal | None:
        context, costs = self.context, self.context.costs
        pending = _pending(context, stretch)
        for each in () if any(each.is_kept for each in pending) else pending:  # a pass takes all that is not owed
            graph = context.design(each.config).graph
            seconds = costs.pass_seconds(graph, each.new_images, alone=True) + costs.delivery_seconds(graph)
            if each.kind == self.kind and (each.leads or seconds <= FOLLOWER_SHARE * stretch.seconds):
                return Proposal(_balanced(context, each), "pass", inherits=each.number)
        return None

    def job(self, trial: Trial, within: float) -> FitProbe:
        return replace(super().job(trial, within), export=self.context.constraints.most("latency") < math.inf)


class InheritedScratch(Scratch):
    def final(self, trials: Sequence[Trial], stretch: Stretch) -> Proposal | None:
        return _leader(self, stretch)


class InheritedFineTune(FineTune):
    def final(self, trials: Sequence[Trial], stretch: Stretch) -> Proposal | None:
        return _leader(self, stretch)

    def closing(self, trials: Sequence[Trial], stretch: Stretch) -> Proposal | None:
        return None if any(each.is_kept for each in self.context.heirlooms) else super().closing(trials, stretch)


class InheritedCombine(Combine):
    overrun = 0.1  # by then both of its parts are owed their test


class InheritedStudents(Students):
    def reserved(self, trials: Sequence[Trial], round_: Reserve) -> Reserve:
        usual = super().reserved(trials, round_)
        return usual._replace(seconds=min(usual.seconds, max(round_.seconds - leaders_seconds(self.context), 0)))

    def closing(self, trials: Sequence[Trial], stretch: Stretch) -> Proposal | None:
        """The most accurate first. Each leaves a like share to as many others as the time can serve."""
        context, costs = self.context, self.context.costs
        left, least = stretch.seconds + stretch.refit_seconds, []
        for each in filter(_is_student, _pending(context, stretch)):
            design = context.design(each.config)
            epoch = costs.epoch_seconds(design, alone=True) * min(1, MIN_STUDENT_IMAGES / context.designer.images)
            needed = epoch + costs.delivery_seconds(design.graph) + costs.quantising_seconds(design.graph)
            if needed <= left or context.spec.budget == math.inf:
                least.append((each, epoch))
                left -= needed
        if not least:
            return None
        (each, epoch), teachers = least[0], [t.number for t in context.ranking(trials).leaders if t.kind == "probe"]
        return _trained_on(context, each, "student", epoch + max(left, 0) / len(least))._replace(parents=teachers)

    @property
    def _are_wanted(self) -> bool:
        return any(map(_is_student, self.context.heirlooms))


def _is_student(heirloom: Heirloom) -> bool:
    return heirloom.kind != "probe" and not heirloom.leads


def _pending(context: Context, stretch: Stretch) -> list[Heirloom]:
    return [each for each in context.heirlooms if all(trial.inherits != each.number for trial in stretch.done)]


def _leader(kind: Candidate, stretch: Stretch) -> Proposal | None:
    leaders = [each for each in _pending(kind.context, stretch) if each.leads and each.kind != "probe"]
    own = next((each for each in leaders if each.kind == kind.kind), None)
    return _trained_on(kind.context, own, "inherited", stretch.seconds / len(leaders)) if own else None


def _trained_on(context: Context, heirloom: Heirloom, role: str, seconds: float) -> Proposal:
    if context.spec.budget == math.inf and heirloom.seconds:
        seconds = min(seconds, max(UNBUDGETED_SHARE * heirloom.seconds, 1))
    share = 0 if heirloom.is_kept else 1 - rewound(heirloom.seconds, seconds)
    return Proposal(_balanced(context, heirloom) | {"lr_share": share}, role, (), seconds, heirloom.number)


def _balanced(context: Context, heirloom: Heirloom) -> dict[str, object]:
    return heirloom.config | {"balance": "balanced_error" in context.setup.objectives}
