"""The default search's final training: the best design, scaled for the time that is left."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from archfront.model.saved import SavedModel
from archfront.runs.database import Trial
from archfront.searching.jobs import Predict, Train
from archfront.searching.timed import TimedProposer
from archfront.searching.trials import GRACE_SECONDS
from archfront.searching.workshop import Workshop
from archfront.training.outcome import Outcome
from archfront.training.recipe import FLIP_AXES

MIRRORED_IMAGES = 1000
LEAST_SKILL = 0.25  # of the way from guessing to perfect: below it a model says nothing about mirrors
SPARE_SHARE = 0.005  # of the budget


def train_final(proposer: TimedProposer, best: Trial, model: SavedModel) -> tuple[SavedModel, Outcome] | None:
    """None if the time left would add nothing to the best trial."""
    shop, searched = proposer.workshop, proposer.workshop.elapsed - proposer.began
    speedup = shop.lone_speedup
    worker = shop.lone_worker()
    open_flips = [name for name in FLIP_AXES if name in proposer.space.parameters and not best.config[name]]
    flips = list(harmless_flips(shop, model, open_flips))

    seconds = min(searched if shop.budget == math.inf else shop.left, 0.9 * proposer.gate.most("time"))
    config = proposer.scaled(best, seconds * speedup, flips) | {"seconds": seconds}
    design = proposer.task.design(config)
    within = (shop.left - shop.closing_seconds(design)) * (1 - SPARE_SHARE)
    if min(seconds, within) * speedup < best.values["time"]:
        return None
    shop.observer.phase(f"Training the final model ({design.graph.parameters:,} parameters)")
    job = Train(design, shop.staged, proposer.goal.seed, within, validate=False, watched=True)
    timeout = 1.1 * min(within, 2 * seconds) + GRACE_SECONDS
    outcome = worker.submit(job, timeout, shop.observer.learned).result()
    about = model.about | {"config": config | {"seconds": outcome.seconds}}
    return replace(model, graph=design.graph, weights=outcome.weights, about=about), outcome


def harmless_flips(shop: Workshop, model: SavedModel, names: list[str]) -> Iterator[str]:
    """The flips that a model trained without them does not mind, on validation images.

    Whether flipping helps shows only in a long training. Whether it changes the label shows at once.
    """
    rows = shop.scored[: min(MIRRORED_IMAGES, 2**27 // shop.dataset.images[0].size)]
    images, targets = shop.dataset.images[rows], shop.dataset.targets[rows]

    def right(images: np.ndarray) -> np.ndarray:
        return shop.workers[0].submit(Predict(model, np.ascontiguousarray(images))).result().argmax(1) == targets

    if not names:
        return
    plain, guessing = right(images), np.bincount(targets).max() / len(targets)
    if plain.mean() < guessing + LEAST_SKILL * (1 - guessing):
        return
    for name in names:
        flipped = right(np.flip(images, FLIP_AXES[name]))
        lost, won = np.sum(plain & ~flipped), np.sum(~plain & flipped)
        if lost - won <= 2 * math.sqrt(lost + won):  # McNemar's test
            yield name
