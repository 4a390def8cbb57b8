"""The default search's final training: the best design, scaled for the time that is left."""

import math
from dataclasses import replace

import numpy as np

from archfront.errors import InputError
from archfront.model.saved import DESCRIPTION, SavedModel
from archfront.optimize import Config
from archfront.runs.database import Trial
from archfront.runs.run import Run, best_unflipped
from archfront.searching import mirrors, scaling
from archfront.searching.designs import Design
from archfront.searching.evidence import DISTORTIONS
from archfront.searching.lasting import train_lasting
from archfront.searching.sizing import sized_by_timing
from archfront.searching.timed import WORTHY_SHARE, TimedProposer
from archfront.training.outcome import Checkpoint, CurvePoint
from archfront.workers.jobs import Train

SPARE_SHARE = 0.005  # of the budget
CHECKPOINTS, CHECKPOINT_SECONDS = 30, (1, 60)


def train_final(
    run: Run, proposer: TimedProposer, best: Trial, searched: float
) -> tuple[SavedModel, list[CurvePoint]] | None:
    """None if the time left would add nothing to the best trial, or to the model that the run has.

    `searched` is the seconds that the search took. It goes on from the run's checkpoint, if there is one.
    """
    shop, earlier = proposer.workshop, proposer.past.model_seconds if proposer.past else 0
    most = min(max(searched, earlier) if shop.clock.budget == math.inf else math.inf, 0.9 * proposer.gate.most("time"))
    folder, length = run.checkpoint_folder, {"seconds": most if most < math.inf else None}

    def is_worthwhile(within: float) -> bool:
        seconds = min(most, within)
        outdoes_trial = seconds * shop.crew.lone_speedup * shop.crew.scale >= best.values["time"]
        return outdoes_trial and seconds >= 0.8 * WORTHY_SHARE * earlier

    if (folder / DESCRIPTION).exists():
        try:
            model = SavedModel.load(folder)
        except InputError as error:
            raise InputError(f"{error}, or remove that folder to begin the final training again") from None
        start, config, number = _checkpoint_in(model), model.about["config"], model.about["trial"]
        design = proposer.task.design(config | length)._replace(graph=model.graph)
    elif not is_worthwhile(shop.clock.left - shop.closing_seconds(proposer.task.design(best.config))):
        return None  # before the checks on flips, which take time
    else:
        basis, config = _final_config(run, proposer, most)
        start, number, design = None, basis.number, _with_mirror(proposer.task.design(config | length), proposer)
    closing = shop.closing_seconds(design, timed=shop.clock.budget < math.inf)
    within = (shop.clock.left - closing) * (1 - SPARE_SHARE)
    if not (start or is_worthwhile(within)):
        return None
    model = shop.model(design.graph, {}, trial=number, family=proposer.task.family)

    def keep(checkpoint: Checkpoint) -> None:
        about = {"config": config, "progress": checkpoint.progress, "curve": checkpoint.curve}
        replace(model, weights=checkpoint.weights, about=model.about | about).save(folder)

    if not start or start.progress < 1:
        shop.observer.phase(f"Training the final model ({design.graph.parameters:,} parameters)")
        period = float(np.clip(min(most, within) / CHECKPOINTS, *CHECKPOINT_SECONDS))
        job = Train(design, shop.staged, proposer.goal.seed, within, validate=False, watched=True, start=start)
        outcome = train_lasting(shop, replace(job, checkpoint_seconds=period), keep, shop.observer.learned)
        keep(start := Checkpoint(outcome.weights, outcome.curve, 1))
    about = {"config": config | {"seconds": start.seconds}, "epochs": start.epochs, "seconds": start.seconds}
    return replace(model, weights=start.weights, about=model.about | about | {"retrained": True}), start.curve


def _checkpoint_in(model: SavedModel) -> Checkpoint:
    return Checkpoint(model.weights, [CurvePoint(*point) for point in model.about["curve"]], model.about["progress"])


def _final_config(run: Run, proposer: TimedProposer, most: float) -> tuple[Trial, Config]:
    """The trial that the final design comes from, and that design."""
    shop, ranked = proposer.workshop, run.ranked(run.trials)
    evidence, scarce = proposer.evidence(ranked), scaling.is_scarce(shop.staged.training)
    basis = evidence.basis(ranked[0])
    config = evidence.design(basis, scarce)
    if proposer.gate.excess(proposer.task.design(config)) > 0:  # the answers were allowed only one by one
        config = dict(basis.config)
    if (unflipped := best_unflipped(ranked)) and (folder := run.trial_folder(unflipped.number)).is_dir():
        reflected = mirrors.reflector(shop, SavedModel.load(folder))
        config |= mirrors.suitable_flips(proposer.task.fixed, evidence, reflected, scarce)

    distortions = [*filter(evidence.is_harmless, DISTORTIONS)]
    return basis, sized_by_timing(proposer, config, basis.values["time"], most, distortions)


def _with_mirror(design: Design, proposer: TimedProposer) -> Design:
    """Averaging over an image and its mirror image lowers the error, and doubles the work of a prediction."""
    mirrored = design._replace(graph=design.graph.with_mirror())
    wanted = design.recipe.horizontal_flip and not {"macs", "latency"} & set(proposer.goal.objectives)
    return mirrored if wanted and proposer.gate.excess(mirrored) <= 0 else design
