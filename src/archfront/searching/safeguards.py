"""What a model gets before it is shipped: a confidence that means what it says, and a novelty."""

from dataclasses import replace

import numpy as np

from archfront.data.pictures import resized
from archfront.errors import SearchError
from archfront.model.calibration import fitted_sharpness, sharpened
from archfront.model.novelty import axes_for, fitted_novelty
from archfront.model.saved import SavedModel
from archfront.runs.run import Run
from archfront.runs.trial import Trial
from archfront.searching.shipping import DELIVERING
from archfront.searching.staging import Workspace
from archfront.workers.jobs import Embed, JobFailed

CONTRASTED_IMAGES = 400


def safeguarded(run: Run, trial: Trial, workspace: Workspace) -> SavedModel:
    """The trial's model. One in 8 bits has them from its parent."""
    model = SavedModel.load(run.trial_folder(trial.number))
    model.link_backbones(workspace.scratch)
    if model.int8 or model.novelty or trial.role == "unvalidated":
        return model
    held_out, costs = run.validation_outputs(trial), workspace.costs
    sharpness = fitted_sharpness(held_out, np.array(workspace.validation.targets))
    try:
        job = Embed(model, costs.staged, *costs.embedded_images(model.graph))
        embedded = workspace.pool.alone(job, DELIVERING)
    except JobFailed as failure:
        raise SearchError(f"fitting the novelty failed: {failure}") from None
    rows = np.random.default_rng(0).permutation(workspace.dataset.known)[:CONTRASTED_IMAGES]
    pixels = resized(workspace.dataset.images[rows], model.graph.image)
    probabilities = sharpened(held_out[: len(embedded.held_out)], sharpness)
    novelty = fitted_novelty(axes_for(model.graph), embedded, probabilities, pixels)
    return replace(model, sharpness=sharpness, novelty=novelty._asdict())
