"""What a model gets before it is shipped: a confidence that means what it says, and a novelty."""

from dataclasses import replace

import numpy as np

from archfront.data.pictures import resized
from archfront.model.calibration import fitted_sharpness
from archfront.model.contrast import fault_limits
from archfront.model.novelty import KNOWN_SHARE, axes_for, fitted_novelty
from archfront.model.saved import SavedModel
from archfront.runs.run import Run
from archfront.runs.trial import Trial
from archfront.runs.validation import Validation
from archfront.searching.shipping import DELIVERING
from archfront.searching.staging import Workspace
from archfront.task import Floats
from archfront.workers.jobs import Embed, JobFailed

CONTRASTED_IMAGES = 400
REFIT_KNOWN_SHARE = 0.96  # it has seen the validation images, and finds one in a hundred fewer of them strange


def calibrated(model: SavedModel, held_out: Floats, validation: Validation) -> SavedModel:
    sharpness = fitted_sharpness(held_out, validation.truth)
    thresholds = validation.thresholds(model.graph.task.sharpened(held_out, sharpness))
    return replace(model, sharpness=sharpness, thresholds=thresholds)


def safeguarded(run: Run, trial: Trial, workspace: Workspace) -> SavedModel:
    """The trial's model. One in 8 bits has them from its parent."""
    model = SavedModel.load(run.trial_folder(trial.number))
    model.link_backbones(workspace.scratch)
    if model.int8 or model.novelty or trial.role == "unvalidated":
        return model
    held_out, costs, dataset = run.validation_outputs(trial), workspace.costs, workspace.dataset
    model = calibrated(model, held_out, workspace.validation)
    try:
        embedded = workspace.pool.alone(Embed(model, costs.staged, *costs.embedded_images(model.graph)), DELIVERING)
    except JobFailed as failure:
        workspace.observer.remark(f"Trial {trial.number} gets no novelty: {failure}")
        return model
    rows = np.random.default_rng(0).permutation(dataset.known)[:CONTRASTED_IMAGES]
    limits = fault_limits(resized(dataset.images[rows], model.graph.image), dataset.strata[rows])
    confidences = dataset.task.confidences(dataset.task.sharpened(held_out[: len(embedded.held_out)], model.sharpness))
    share = REFIT_KNOWN_SHARE if trial.sees_validation else KNOWN_SHARE
    return replace(model, novelty=fitted_novelty(axes_for(model.graph), embedded, confidences, limits, share)._asdict())
