"""The kinds of trial in an update. Each takes up the earlier run's designs, in place of its own search."""

import math
from collections.abc import Sequence

from archfront.networks.graph import Graph
from archfront.networks.layers import Add
from archfront.runs.inheritance import Heirloom
from archfront.runs.trial import Trial
from archfront.searching.candidates.candidate import Candidate, Proposal, Reserve, Stretch, all_kinds
from archfront.searching.candidates.fine_tune import FineTune
from archfront.searching.candidates.probe import Probe
from archfront.searching.candidates.scratch import Scratch
from archfront.searching.candidates.students import Students
from archfront.searching.context import Context
from archfront.training.recipe import rewound
from archfront.workers.features import stores_of

FOLLOWER_SHARE = 0.08  # of the time left, at most, for a probe that is no part of the model
UNBUDGETED_SHARE = 0.5  # of the seconds that it has had
MIN_STUDENT_STEPS = 10


def inheriting_kinds(context: Context) -> dict[str, Candidate]:
    heirs = InheritedProbes, InheritedScratch, InheritedFineTune, InheritedStudents
    return all_kinds(context) | {heir.kind: heir(context) for heir in heirs}


class InheritedProbes(Probe):
    """Only the new images pass, and each head is solved anew."""

    def final(self, trials: Sequence[Trial], stretch: Stretch) -> Proposal | None:
        context, costs = self.context, self.context.costs
        for each in _pending(context, stretch) if len(stretch.of(self.kind)) == len(stretch.done) else ():
            graph = context.design(each.config).graph
            seconds = _pass_seconds(context, graph) + costs.delivery_seconds(graph)
            if each.kind == self.kind and (each.leads or seconds <= FOLLOWER_SHARE * stretch.seconds):
                return Proposal(_balanced(context, each), "pass", inherits=each.number)
        return None


class InheritedScratch(Scratch):
    def final(self, trials: Sequence[Trial], stretch: Stretch) -> Proposal | None:
        return _leader(self, stretch)


class InheritedFineTune(FineTune):
    def final(self, trials: Sequence[Trial], stretch: Stretch) -> Proposal | None:
        return _leader(self, stretch)


class InheritedStudents(Students):
    def reserved(self, trials: Sequence[Trial], round_: Reserve) -> Reserve:
        """The model comes first: its new images' passes, an epoch, and its delivery."""
        context, costs, usual = self.context, self.context.costs, super().reserved(trials, round_)
        leaders = [context.design(each.config) for each in context.heirlooms if each.leads]
        needed = costs.closing_seconds(Graph.joined([each.graph for each in leaders], Add())[0], 0) + sum(
            _pass_seconds(context, each.graph) if stores_of(each.graph) else costs.epoch_seconds(each, alone=True)
            for each in leaders
        )
        return usual._replace(seconds=min(usual.seconds, max(round_.seconds - needed, 0)))

    def closing(self, trials: Sequence[Trial], stretch: Stretch) -> Proposal | None:
        """The most accurate first. Each leaves a like share to as many others as the time can serve."""
        context, costs = self.context, self.context.costs
        left, least = stretch.seconds + stretch.refit_seconds, []
        for each in filter(_is_student, _pending(context, stretch)):
            design = context.design(each.config)
            steps = MIN_STUDENT_STEPS * costs.step_seconds(design, alone=True)
            needed = steps + costs.delivery_seconds(design.graph) + costs.quantising_seconds(design.graph)
            if needed <= left or context.spec.budget == math.inf:
                least.append((each, steps))
                left -= needed
        if not least:
            return None
        (each, steps), teachers = least[0], [t.number for t in context.ranking(trials).leaders if t.kind == "probe"]
        return _trained_on(context, each, "student", steps + max(left, 0) / len(least))._replace(parents=teachers)

    @property
    def _are_wanted(self) -> bool:
        return any(map(_is_student, self.context.heirlooms))


def _pass_seconds(context: Context, graph: Graph) -> float:
    """About half of the new images validate."""
    return context.costs.pass_seconds(graph, 2 * context.costs.staged.scored, alone=True)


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
    config = _balanced(context, heirloom) | {"lr_share": 1 - rewound(heirloom.seconds, seconds)}
    return Proposal(config, role, (), seconds, heirloom.number)


def _balanced(context: Context, heirloom: Heirloom) -> dict[str, object]:
    return heirloom.config | {"balance": "balanced_error" in context.setup.objectives}
