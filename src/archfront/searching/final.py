"""The default search's final training: the best design, scaled for the time that is left."""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from archfront.errors import InputError
from archfront.model.saved import DESCRIPTION, SavedModel
from archfront.optimize import Config
from archfront.runs.database import Trial
from archfront.searching.lasting import train_lasting
from archfront.searching.timed import WORTHY_SHARE, TimedProposer
from archfront.searching.workers.jobs import Predict, Train
from archfront.searching.workshop import Workshop
from archfront.training.outcome import Checkpoint, CurvePoint
from archfront.training.recipe import FLIP_AXES

MIRRORED_IMAGES = 1000
LEAST_SKILL = 0.25  # of the way from guessing to perfect: below it a model says nothing about mirrors
SPARE_SHARE = 0.005  # of the budget
CHECKPOINTS, CHECKPOINT_SECONDS = 30, (1, 60)


def train_final(
    proposer: TimedProposer, best: Trial, trial_model: SavedModel, searched: float, folder: Path
) -> tuple[SavedModel, list[CurvePoint]] | None:
    """None if the time left would add nothing to the best trial, or to the model that the run has.

    `searched` is the seconds that the search took. `folder` takes the checkpoints, and may hold one to go on from.
    """
    shop, earlier = proposer.workshop, proposer.past.model_seconds if proposer.past else 0
    most = min(max(searched, earlier) if shop.clock.budget == math.inf else math.inf, 0.9 * proposer.gate.most("time"))
    if (folder / DESCRIPTION).exists():
        try:
            model = SavedModel.load(folder)
        except InputError as error:
            raise InputError(f"{error}, or remove that folder to begin the final training again") from None
        start = _checkpoint_in(model)
        config = model.about["config"]
    else:
        model, start = trial_model, None
        config = _scaled(proposer, best, model, most)
    design = proposer.task.design(config | {"seconds": most if most < math.inf else None})
    within = (shop.clock.left - shop.closing_seconds(design)) * (1 - SPARE_SHARE)
    seconds = min(most, within)
    if not start and (
        seconds * shop.crew.lone_speedup * shop.crew.scale < best.values["time"]
        or seconds < 0.8 * WORTHY_SHARE * earlier
    ):
        return None
    model = replace(model, graph=design.graph, about={"trial": model.about["trial"], "family": proposer.task.family})

    def keep(checkpoint: Checkpoint) -> None:
        about = {"config": config, "progress": checkpoint.progress, "curve": checkpoint.curve}
        replace(model, weights=checkpoint.weights, about=model.about | about).save(folder)

    if not start or start.progress < 1:
        shop.observer.phase(f"Training the final model ({design.graph.parameters:,} parameters)")
        period = float(np.clip(seconds / CHECKPOINTS, *CHECKPOINT_SECONDS))
        job = Train(design, shop.staged, proposer.goal.seed, within, validate=False, watched=True, start=start)
        outcome = train_lasting(shop, replace(job, checkpoint_seconds=period), keep, shop.observer.learned)
        keep(start := Checkpoint(outcome.weights, outcome.curve, 1))
    about = {"config": config | {"seconds": start.seconds}, "epochs": start.epochs, "seconds": start.seconds}
    return replace(model, weights=start.weights, about=model.about | about | {"retrained": True}), start.curve


def _checkpoint_in(model: SavedModel) -> Checkpoint:
    return Checkpoint(model.weights, [CurvePoint(*point) for point in model.about["curve"]], model.about["progress"])


def _scaled(proposer: TimedProposer, best: Trial, model: SavedModel, most: float) -> Config:
    shop = proposer.workshop
    open_flips = [name for name in FLIP_AXES if name in proposer.space.parameters and not best.config[name]]
    flips = list(harmless_flips(shop, model, open_flips))
    return proposer.scaled(best, max(min(shop.clock.left, most), 0.1) * shop.crew.lone_speedup, flips)


def harmless_flips(shop: Workshop, model: SavedModel, names: list[str]) -> Iterator[str]:
    """The flips that a model trained without them does not mind, on validation images.

    Whether flipping helps shows only in a long training. Whether it changes the label shows at once.
    """
    rows = shop.scored[: min(MIRRORED_IMAGES, 2**27 // shop.dataset.images[0].size)]
    images, targets = shop.dataset.images[rows], shop.dataset.targets[rows]

    def right(images: np.ndarray) -> np.ndarray:
        return shop.predicted(Predict(model, np.ascontiguousarray(images))).argmax(1) == targets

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
