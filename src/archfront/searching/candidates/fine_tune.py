"""A pretrained backbone, trained on under a new head. It finds the small, local evidence that frozen ones miss."""

from collections.abc import Sequence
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
    shape = {"size": size, "cut": cut, "taps": min(cut, 2), "held_stages": min(cut - 1, 1)}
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
        cheapest, sizes, images = Passes(context).names[0], sizes_for(context), context.task.images
        settled = float(np.clip(SETTLED_EPOCHS * images, *SETTLED_IMAGES)) / images
        options = [(name, size, settled) for name, size in product(names, sizes) if size >= FAIR_SIZE]
        options += [*((cheapest, size, settled) for size in sizes[:-1]), (cheapest, sizes[-2], MIN_EPOCHS)]
        for name, size, least in options:
            if (config := self._allowed(name, size, trials)) and self._epochs(config, stretch.seconds) >= least:
                config = Sizer(context, stretch.seconds, alone=True).mirror_averaging(config)
                return Proposal(config, "scaled", [parents[name].number] if name in parents else [])
        return None

    def closing(self, trials: Sequence[Trial], stretch: Stretch) -> Proposal | None:
        return self.refit(trials, stretch)

    def _allowed(self, name: str, size: int, trials: Sequence[Trial]) -> Config | None:
        """As deep as the limits allow, less the last stage: it costs nearly half, and the probes have what it knows.

        It uses only the flips that the baseline did not notice.
        """
        context, backbone, ranking = self.context, self.context.setup.backbones[name], self.context.ranking(trials)
        flips = {flip: context.spec.flip and ranking.mirrors.get(flip) == "unnoticed" for flip in FLIP_AXES}
        own = flips | dict.fromkeys(ranking.vetoed_flips(flips), False)
        own["balance"] = "balanced_error" in context.setup.objectives

        def allowed(size: int, cut: int) -> Config | None:
            config = fine_tune_config(backbone, size, cut) | own
            return config if context.constraints.excess(context.design(config), alone=True) <= 0 else None

        cut = next((cut for cut in range(len(backbone.stages) - 1, 0, -1) if allowed(DEPTH_SIZE, cut)), None)
        return allowed(size, cut) if cut else None

    def _epochs(self, config: Config, seconds: float) -> float:
        design, costs = self.context.design(config), self.context.costs
        return (seconds - costs.delivery_seconds(design.graph)) / costs.epoch_seconds(design, alone=True)
