"""Frozen pretrained backbones under a linear head. One pass over the images buys any number of heads."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

from archfront.model.design import Design
from archfront.networks.graph import Graph
from archfront.networks.pretrained import probed
from archfront.optimize import Config, Exhausted, Integer, Optimizer, Real, Space, Tuning
from archfront.runs.measures import CROSS_VALIDATED_LOSS as LOSS
from archfront.runs.trial import Trial
from archfront.searching.candidates.candidate import Candidate, Proposal, Slot, Stretch
from archfront.searching.context import Context
from archfront.training.recipe import Recipe
from archfront.workers.jobs import FitProbe

SIZES = 384, 288, 224, 192, 160, 128, 96, 64
PRETRAINED_SIZE = 224  # up to which even small pictures gain from being enlarged
DEPTH_SIZE = 96  # under a limit, a backbone is as deep as it can be at so many pixels
SHARED_SIZE = 128  # a further backbone is worth paying for while all get so many pixels
# Pixels count for more than images, from so many on: in all, and of each class.
AMPLE_IMAGES, AMPLE_CLASS_IMAGES = 6000, 40
SCREENED_IMAGES = 1000
RIDGE = 0.3
FEATURE_BYTES = 12  # a head holds three copies
# Of the lone trials' time: for the passes and their test if a fine-tune is to follow, and if not; for the heads.
PASS_SHARES, HEAD_SHARE = (0.45, 0.88), 0.05
FINE_TUNE_PASSES = 30  # through the cheapest backbone: what the least fine-tune costs
MAX_HEADS = 60


class Probe(Candidate):
    kind = "probe"

    def exploring(self, trials: Sequence[Trial], slot: Slot) -> Iterator[Proposal]:
        """The cheapest backbone on a part of the images, to set against the baseline."""
        if self.context.backbones and not any(trial.kind == self.kind for trial in trials):
            images = min(self.context.known_images, max(SCREENED_IMAGES, self.context.costs.staged.scored))
            options = [
                option for size in sizes_for(self.context) if (option := self._single(self._names[0], size, images))
            ]
            costs = (self.context.costs.pass_seconds(self.context.task.graph(option), images) for option in options)
            fitting = [option for option, cost in zip(options, costs, strict=True) if cost <= (slot.longest or 0)]
            yield from (Proposal(option, "screening") for option in fitting[:1] or options[-1:])

    def final(self, trials: Sequence[Trial], stretch: Stretch) -> Proposal | None:
        if not self.context.favours_pretrained(trials) or any(trial.kind != self.kind for trial in stretch.done):
            return None
        heads = [trial for trial in stretch.done if trial.role == "head"]
        passes = [trial for trial in stretch.done if trial.role == "pass"]
        seconds = stretch.seconds + stretch.refit_seconds
        total = seconds + _seconds(stretch.done)
        if not heads and (stretch.trials > 1 or not passes) and (config := self._next_pass(trials, passes, total)):
            return Proposal(config, "pass")
        at_hand = [trial for trial in passes if trial.number in self.context.costs.passed]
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
        return replace(job, may_pass=trial.role != "head", export=self.context.needs_latency)

    def _next_pass(self, trials: Sequence[Trial], passes: Sequence[Trial], total: float) -> Config | None:
        """The first of as many backbones as the time allows at a fair size. It is worked out anew after each."""
        context, costs = self.context, self.context.costs
        paid = [context.task.graph(trial.config) for trial in passes if trial.state == "complete"]
        least = self._single(self._names[0], SHARED_SIZE, context.known_images)
        fine_tune = FINE_TUNE_PASSES * self._cost(least, tested=False) if least else 0
        room = PASS_SHARES[fine_tune > (1 - PASS_SHARES[0]) * total] * total
        room -= _seconds(passes) + sum(map(costs.delivery_seconds, paid))
        tried = {name for trial in passes for name in probed(trial.config)}
        pending = [name for name in self._names if name not in tried]
        features = sum(stage.width for name in self._names for stage in context.setup.backbones[name].stages)
        room_for = int(context.constraints.lone_memory / (FEATURE_BYTES * (features + 3 * context.classes)))
        most = min(context.known_images, max(room_for, costs.staged.scored))
        ample = min(most, max(AMPLE_IMAGES, AMPLE_CLASS_IMAGES * context.classes, costs.staged.scored))
        for count, size in product(range(len(pending), 0, -1), sizes_for(self.context)):
            # With fewer pixels, a dearer backbone gains nothing over the cheapest with many.
            if size < (0, DEPTH_SIZE, SHARED_SIZE)[min(count - (not passes), 2)]:
                continue
            configs = [config for name in pending[:count] if (config := self._single(name, size, ample))]
            if len(configs) == count and (spare := room - sum(map(self._cost, configs))) >= 0:
                each = sum(self._cost(config, tested=False) for config in configs) / ample
                images = {"images": min(most, ample + int(spare / each))}
                return configs[0] | images if any(_outdoes(config | images, trials) for config in configs) else None
        if (
            pending and len(paid) == len(passes) == 1
        ):  # it left room for a second backbone, which does not fit after all
            ((name, (before, _, _)),) = probed(passes[0].config).items()
            larger = (self._single(name, size, ample) for size in sizes_for(context) if size > before)
            room += costs.delivery_seconds(paid[0])
            return next((config for config in larger if config and self._cost(config) <= room), None)
        if pending and not any(trial.kind == self.kind and trial.state == "complete" for trial in trials):
            return self._single(pending[0], SIZES[-1], ample)
        return None

    def _next_head(self, passes: Sequence[Trial], heads: Sequence[Trial], seconds: float) -> Config | None:
        """The optimiser chooses the cuts, the taps and the ridge, by the loss on all images and by cost."""
        context = self.context
        paid = {name: setting for trial in passes for name, setting in probed(trial.config).items()}
        base = self._config(paid, min(int(trial.values["images"]) for trial in passes))
        parameters = {f"{name}:cut": Integer(0, cut) for name, (_, cut, _) in paid.items()}
        parameters |= {f"{name}:taps": Integer(1, cut) for name, (_, cut, _) in paid.items()}
        space = Space({**parameters, "ridge": Real(0.003, 30, log=True)})
        whole = space.nearest(base)

        def excess(config: Config) -> float:
            used = probed(base | config)
            if not used or any(taps > cut for _, cut, taps in used.values()):
                return 1
            graph = context.task.graph(base | config)
            needed = context.costs.delivery_seconds(graph) + context.costs.head_seconds(graph, base["images"])
            return self._excess(graph) + max(0, needed / seconds - 1)

        sizes = {"parameters": "parameters", "macs": "macs", "latency": "macs"}
        costs = list(dict.fromkeys(sizes[name] for name in context.setup.objectives if name in sizes))
        exact = {name: (lambda config, name=name: getattr(context.task.graph(base | config), name)) for name in costs}
        late = whole | {f"{name}:taps": min(cut, 2) for name, (_, cut, _) in paid.items()}
        guesses = [late, whole, late | {"ridge": RIDGE / 4}, late | {"ridge": 3 * RIDGE}]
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

    def _single(self, name: str, size: int, images: int) -> Config | None:
        """With every stage tapped. Under a limit, depth comes before pixels."""
        cuts = range(len(self.context.setup.backbones[name].stages), 0, -1)

        def allowed(size: int, cut: int) -> Config | None:
            config = self._config({name: (size, cut, cut)}, images)
            return config if self._excess(self.context.task.graph(config)) <= 0 else None

        cut = next((cut for cut in cuts if allowed(min(size, DEPTH_SIZE), cut)), None)
        return allowed(size, cut) if cut else None

    def _config(self, backbones: dict[str, tuple[int, int, int]], images: int) -> Config:
        keys = "size", "cut", "taps"
        own = {
            f"{name}:{key}": value for name, each in backbones.items() for key, value in zip(keys, each, strict=True)
        }
        balance = "balanced_error" in self.context.setup.objectives
        return own | {"images": images, "ridge": RIDGE, "balance": balance}

    def _cost(self, config: Config, tested: bool = True) -> float:
        graph, costs = self.context.task.graph(config), self.context.costs
        return costs.pass_seconds(graph, config["images"], alone=True) + tested * costs.delivery_seconds(graph)

    def _excess(self, graph: Graph) -> float:
        return self.context.constraints.excess(Design(graph, Recipe(batch_size=1)), alone=True)

    @property
    def _names(self) -> list[str]:
        return sorted(self.context.backbones, key=lambda name: self.context.setup.backbones[name].stages[-1].work)


def sizes_for(context: Context) -> list[int]:
    """The largest first."""
    largest = max(PRETRAINED_SIZE, math.sqrt(context.stored.height * context.stored.width))
    return [size for size in SIZES if size <= largest]


def _seconds(trials: Sequence[Trial]) -> float:
    return sum(trial.finished - trial.started for trial in trials if trial.finished and trial.started)


def _outdoes(config: Config, trials: Sequence[Trial]) -> bool:
    """Whether no pass of an earlier round had as many pixels and images."""
    ((name, (size, _, _)),) = probed(config).items()
    earlier = (trial for trial in trials if trial.role == "pass" and trial.state == "complete")
    return not any(t.config.get(f"{name}:size", 0) >= size and t.values["images"] >= config["images"] for t in earlier)
