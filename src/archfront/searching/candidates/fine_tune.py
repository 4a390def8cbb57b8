"""A pretrained backbone, trained on under a new head. It finds the small, local evidence that frozen ones miss."""

from collections.abc import Sequence
from functools import partial
from itertools import product

import numpy as np

from archfront.networks.pretrained import Pretrained, probed
from archfront.optimize import Config
from archfront.runs.measures import CROSS_VALIDATED_LOSS as LOSS
from archfront.runs.trial import Trial
from archfront.searching.candidates.candidate import Candidate, Proposal, Stretch
from archfront.searching.candidates.passes import DEPTH_SIZE, FAIR_SIZE, Passes, sizes_for
from archfront.searching.candidates.sizing import Sizer
from archfront.training.recipe import FLIP_AXES

# It takes the most pixels at which it gets through these epochs, within these bounds on the images that it sees.
SETTLED_EPOCHS, SETTLED_IMAGES = 5, (8000, 150_000)
MIN_EPOCHS = 2  # below which it is left out
BATCH_NORM_RATE, RATE = 2e-3, 1.5e-4  # without batch normalisation, a large rate destroys what a network knows
HEAD_RATE = 0.5  # a new convolution that learns faster than the backbone unsettles it
EXPANSION = 2.4  # of the last stage's channels
RECIPE = {
    "optimizer": "AdamW",
    "l2": 0.01,
    "schedule": "linear",
    "warmup": 0.1,
    "hold": 0.1,
    "batch_size": 32,
    "label_smoothing": 0.1,
    "initialization": "muon",
    "shift": 0.125,
}


def fine_tune_config(backbone: Pretrained, size: int, cut: int) -> Config:
    rate = BATCH_NORM_RATE if backbone.has_batch_norm else RATE
    shape: Config = {"side": size, "cut": cut, "taps": min(cut, 2), "held_stages": min(cut - 1, 1)}
    if backbone.by_blocks:  # as the mobile networks are
        shape["head_rate"] = HEAD_RATE
        shape["expansion"] = 32 * max(1, round(EXPANSION * backbone.stages[cut - 1].width / 2 / 32))
    return {"backbone": backbone.name, **shape, **RECIPE, "lr": rate}


class FineTune(Candidate):
    kind, turn = "fine_tune", 2

    def final(self, trials: Sequence[Trial], stretch: Stretch) -> Proposal | None:
        """Of the best backbone that the time allows at a fair size, or else of the cheapest."""
        context = self.context
        if not context.favours_pretrained(trials) or stretch.of(self.kind):
            return None
        passes = [trial for trial in trials if trial.role in ("pass", "screening") and trial.state == "complete"]
        parents = {name: t for t in sorted(passes, key=lambda t: -t.values[LOSS]) for name in probed(t.config)}
        names = sorted(set(parents) & set(context.backbones), key=lambda name: parents[name].values[LOSS])
        cheapest, sizes, images = Passes(context).names[0], sizes_for(context), context.designer.images
        settled = float(np.clip(SETTLED_EPOCHS * images, *SETTLED_IMAGES)) / images
        options = [(name, size, settled) for name, size in product(names, sizes) if size >= FAIR_SIZE]
        options += [*((cheapest, size, settled) for size in sizes[:-1]), (cheapest, sizes[-2], MIN_EPOCHS)]
        for name, size, least in options:
            if (config := self._deepest(name, size, trials)) and self._epochs(config, stretch.seconds) >= least:
                config = Sizer(context, stretch.seconds, alone=True).mirror_averaging(config)
                return Proposal(config, "scaled", [parents[name].number] if name in parents else [])
        return None

    def closing(self, trials: Sequence[Trial], stretch: Stretch) -> Proposal | None:
        return self.refit(trials, stretch)

    def allowed(self, name: str, size: int, cut: int, trials: Sequence[Trial]) -> Config | None:
        """With as wide a head as the limits allow, and only the flips that the baseline did not notice."""
        context, ranking = self.context, self.context.ranking(trials)
        flips = {flip: context.spec.flip and ranking.mirrors.get(flip) == "unnoticed" for flip in FLIP_AXES}
        config = fine_tune_config(context.setup.backbones[name], size, cut) | flips
        config |= dict.fromkeys(ranking.vetoed_flips(flips), False)
        config["balance"] = "balanced_error" in context.setup.objectives
        narrower = (config | {"expansion": width} for width in range(config.get("expansion", 0) - 16, 16, -16))
        excess = partial(context.constraints.excess, alone=True)
        return next((each for each in (config, *narrower) if excess(context.design(each)) <= 0), None)

    def _deepest(self, name: str, size: int, trials: Sequence[Trial]) -> Config | None:
        """As deep as the limits allow, less the last stage: it costs nearly half, and the probes have what it knows."""
        cuts = range(len(self.context.setup.backbones[name].stages) - 1, 0, -1)
        cut = next((cut for cut in cuts if self.allowed(name, DEPTH_SIZE, cut, trials)), None)
        return self.allowed(name, size, cut, trials) if cut else None

    def _epochs(self, config: Config, seconds: float) -> float:
        design, costs = self.context.design(config), self.context.costs
        return (seconds - costs.delivery_seconds(design.graph)) / costs.epoch_seconds(design, alone=True)
