"""Frozen pretrained backbones under a linear head. One pass over the images buys any number of heads."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from archfront.networks.pretrained import probed
from archfront.optimize import Config, Exhausted, Integer, Optimizer, Real, Space, Tuning
from archfront.runs.measures import CROSS_VALIDATED_LOSS as LOSS
from archfront.runs.trial import Trial
from archfront.searching.candidates.candidate import Candidate, Proposal, Slot, Stretch
from archfront.searching.candidates.passes import FAIR_SIZE, RIDGE, SIZES, Passes, sizes_for
from archfront.workers.jobs import FitProbe

SCREENED_IMAGES = 1000
# Of the lone trials' time: for the passes and their test if a fine-tune is to follow, and if not; for the heads.
PASS_SHARES, HEAD_SHARE = (0.55, 0.92), 0.025
OVERDRAFT = 0.15  # further, for the least of one dearer backbone: a shorter fine-tune loses less than that gains
FINE_TUNE_PASSES = 8  # through the cheapest backbone: what the least fine-tune costs
CLEAR_GAIN = 0.85  # on the loss
COST_POWER = 0.25  # a loss falls with about this power of the pixels
MAX_HEADS = 40
RIDGES = 0.1, 10  # less wins only where the images resemble each other more than new ones will


class Probe(Candidate):
    kind = "probe"

    def exploring(self, trials: Sequence[Trial], slot: Slot) -> Iterator[Proposal]:
        """The cheapest backbone on a part of the images, to set against the baseline."""
        if self.context.backbones and not any(trial.kind == self.kind for trial in trials):
            images = min(self.context.known_images, max(SCREENED_IMAGES, self.context.costs.staged.scored))
            singles = (self._passes.single(self._passes.names[0], size, images) for size in sizes_for(self.context))
            options = [*filter(None, singles)]
            costs = (self.context.costs.pass_seconds(self.context.designer.graph(option), images) for option in options)
            fitting = [option for option, cost in zip(options, costs, strict=True) if cost <= 2 * (slot.longest or 0)]
            yield from (Proposal(option, "screening") for option in fitting[:1] or options[-1:])

    def final(self, trials: Sequence[Trial], stretch: Stretch) -> Proposal | None:
        if not self.context.favours_pretrained(trials) or any(trial.kind != self.kind for trial in stretch.done):
            return None
        heads = [trial for trial in stretch.done if trial.role == "head"]
        passes = [trial for trial in stretch.done if trial.role == "pass"]
        seconds = stretch.seconds + stretch.refit_seconds
        total = seconds + _seconds(stretch.done)
        if not heads and (stretch.trials > 1 or not passes) and (proposal := self._next_pass(trials, stretch, total)):
            return proposal
        at_hand = [trial for trial in passes if trial.state == "complete"]
        has_time = _seconds(heads) + _seconds(heads[-1:]) <= HEAD_SHARE * total
        if at_hand and has_time and len(heads) < MAX_HEADS and stretch.trials > (3 if heads else 1):
            config = self._next_head(at_hand, heads, seconds)
            return Proposal(config, "head", [trial.number for trial in at_hand]) if config else None
        return None

    @property
    def lone_trials(self) -> int:
        return len(self.context.backbones) + bool(self.context.backbones)

    def job(self, trial: Trial, within: float) -> FitProbe:
        job = FitProbe(
            self.design(trial), self.context.costs.staged, trial.config["images"], trial.config["ridge"], within
        )
        is_timed = trial.role != "head" or self.context.constraints.most("latency") < math.inf
        return replace(job, may_pass=trial.role != "head", export=is_timed and self.context.needs_latency)

    def _next_pass(self, trials: Sequence[Trial], stretch: Stretch, total: float) -> Proposal | None:
        """The plan is worked out anew after each, since each shows how fast its backbone is."""
        plan, is_last = self._passes, self._least_fine_tune() > (1 - PASS_SHARES[0]) * total
        passes = [trial for trial in stretch.done if trial.role == "pass"]
        paid = [trial for trial in passes if trial.state == "complete"]
        testing = sum(self.context.costs.delivery_seconds(self.design(trial).graph) for trial in paid)
        room = PASS_SHARES[is_last] * total - _seconds(stretch.done) - testing
        overdraft = OVERDRAFT * total * (len(paid) == 1 and not is_last)
        most = min([plan.most_images, *(int(trial.values["images"]) for trial in paid)])
        pending = [name for name in plan.names if not any(name in probed(trial.config) for trial in passes)]

        screened = {name: t for t in stretch.done if t.role == "screening" for name in probed(t.config)}
        has_trials = stretch.trials + len(screened) > 3 * len(pending)
        if paid and has_trials and (rival := plan.rival(pending, screened, room, most, overdraft)):
            mark = paid[0].config | {"images": rival["images"]}  # from features that are at hand
            return Proposal(rival if screened else mark, "screening")
        if any(name in screened and screened[name].state == "complete" for name in plan.names[1:]):
            return self._after_screening(screened, pending, room, most, overdraft, is_last)
        configs = plan.bought(pending, room, most, overdraft)
        if configs and (passes or any(_outdoes(config, trials) for config in configs)):
            return Proposal(configs[0], "pass")
        if pending and not any(trial.kind == self.kind and trial.state == "complete" for trial in trials):
            least = plan.single(pending[0], SIZES[0], plan.ample_images)
            return Proposal(least, "pass") if least else None
        return None

    def _after_screening(
        self,
        screened: Mapping[str, Trial],
        pending: Sequence[str],
        room: float,
        most: int,
        overdraft: float,
        is_last: bool,
    ) -> Proposal | None:
        """Where a dearer backbone knows no more of the data than the cheapest, a fine-tune makes more of the time."""
        plan, losses = self._passes, {name: trial.values.get(LOSS, math.inf) for name, trial in screened.items()}
        mark = math.inf if is_last else CLEAR_GAIN * losses[plan.names[0]]
        del losses[plan.names[0]]
        ranked = sorted(
            losses, key=lambda name: losses[name] * self._image_seconds(screened[name].config) ** COST_POWER
        )
        wanted = [name for name in ranked if name in pending and (name == ranked[0] or losses[name] < mark)]
        configs = plan.bought([name for name in wanted if losses[name] < mark], room, most, overdraft)
        if wanted:
            best, size = screened[wanted[0]], f"{wanted[0]}:size"
            begun = best.config | {"images": min(most, plan.ample_images)}  # its pass goes on from there
            if plan.seconds(begun) <= room + overdraft + _seconds([best]) and all(
                c.get(size, 0) <= begun[size] for c in configs
            ):
                return Proposal(begun, "pass", [best.number])
        return Proposal(configs[0], "pass") if configs else None

    def _least_fine_tune(self) -> float:
        images = self.context.known_images
        least = self._passes.single(self._passes.names[0], FAIR_SIZE, images)
        return FINE_TUNE_PASSES * images * self._image_seconds(least) if least else 0

    def _image_seconds(self, config: Config) -> float:
        return self.context.costs.image_seconds(self.context.designer.graph(config))

    @cached_property
    def _passes(self) -> Passes:
        return Passes(self.context)

    def _next_head(self, passes: Sequence[Trial], heads: Sequence[Trial], seconds: float) -> Config | None:
        """The optimiser chooses the cuts, the taps and the ridge, by the loss on all images and by cost."""
        context = self.context
        paid = {name: setting for trial in passes for name, setting in probed(trial.config).items()}
        base = self._passes.config(paid, min(int(trial.values["images"]) for trial in passes))
        parameters = {f"{name}:cut": Integer(0, cut) for name, (_, cut, _) in paid.items()}
        parameters |= {f"{name}:taps": Integer(1, cut) for name, (_, cut, _) in paid.items()}
        space = Space({**parameters, "ridge": Real(*RIDGES, log=True)})
        whole = space.nearest(base)

        def excess(config: Config) -> float:
            used = probed(base | config)
            if not used or any(taps > cut for _, cut, taps in used.values()):
                return 1
            graph = context.designer.graph(base | config)
            needed = context.costs.delivery_seconds(graph) + context.costs.head_seconds(graph, base["images"])
            return self._passes.excess(graph) + max(0, needed / seconds - 1)

        sizes = {"parameters": "parameters", "macs": "macs", "latency": "macs", "size": "parameters"}
        costs = list(dict.fromkeys(sizes[name] for name in context.setup.objectives if name in sizes))
        graph_of = context.designer.graph
        exact = {name: (lambda config, name=name: getattr(graph_of(base | config), name)) for name in costs}
        late = whole | {f"{name}:taps": min(cut, 2) for name, (_, cut, _) in paid.items()}
        guesses = [late, whole, late | {"ridge": RIDGES[0]}, late | {"ridge": 3 * RIDGE}]
        method, tuning = "random" if context.spec.method == "random" else "sms-ego", Tuning(1, log_objectives=True)
        optimizer = Optimizer(
            space, [LOSS, *costs], context.spec.seed, None, method, tuning, exact=exact, guesses=guesses, near=whole
        )
        for trial in (*passes, *heads):
            config = whole | {f"{name}:cut": 0 for name in paid} | space.nearest(trial.config)
            optimizer.add(config, {LOSS: trial.values[LOSS] + 1e-3} if trial.state == "complete" else None)
        try:
            return base | optimizer.ask(excess, len(heads) / MAX_HEADS).config
        except Exhausted:
            return None


def _seconds(trials: Sequence[Trial]) -> float:
    return sum(trial.finished - trial.started for trial in trials if trial.finished and trial.started)


def _outdoes(config: Config, trials: Sequence[Trial]) -> bool:
    """Whether no pass of an earlier round had as many pixels and images."""
    ((name, (size, _, _)),) = probed(config).items()
    earlier = (trial for trial in trials if trial.role == "pass" and trial.state == "complete")
    return not any(t.config.get(f"{name}:size", 0) >= size and t.values["images"] >= config["images"] for t in earlier)
