"""The one look at the test split."""

import base64
import io
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from archfront.data.dataset import Dataset
from archfront.data.pictures import Pixels, preview, resized
from archfront.data.splits import Rows
from archfront.data.summary import gives_score, unscored_classes
from archfront.errors import InputError
from archfront.model.heat import overlaid
from archfront.model.novelty import unknown_share
from archfront.model.saved import SavedModel
from archfront.model.scores import Score, score
from archfront.runs.facts import Prediction
from archfront.runs.run import TEST_FILE, Run
from archfront.runs.trial import Trial
from archfront.searching.costs.model import EXPLAINED_IMAGES
from archfront.searching.shipping import DELIVERING
from archfront.searching.staging import Workspace
from archfront.task import Floats
from archfront.workers.jobs import Explain, JobFailed

SHOWN_PICTURES = 24
THUMBNAIL_SIDE = 128


def counted_test(dataset: Dataset) -> NDArray[np.bool_]:
    """Whether a score counts each image of the test split."""
    return ~np.isin(dataset.splits["test"], dataset.familiar) & gives_score(dataset)


def decided_labels(model: SavedModel, probabilities: Floats) -> list[str]:
    return model.graph.task.labels(model.graph.task.decided(probabilities, model.thresholds), model.classes)


def scores(run: Run, number: int, model: SavedModel, dataset: Dataset) -> dict[str, Any]:
    rows, probabilities, novelty = dataset.splits["test"], run.outputs(number, TEST_FILE), run.test_novelty(number)
    truth = np.array([dataset.entries[row].label for row in rows], object)
    guesses = np.array(decided_labels(model, probabilities), object)
    fresh, families = ~np.isin(rows, dataset.familiar), dataset.relatives.families[rows]

    def scored(part: NDArray[np.bool_] | slice) -> Score:
        return score(truth[part].tolist(), guesses[part].tolist(), families[part].tolist(), dataset.task)

    test = scored(fresh) if gives_score(dataset) else None
    has_own_copies = not fresh.all() and "test" not in dataset.held_out
    return {
        "test_accuracy": test and test["accuracy"],
        "test": test,
        "test_unknown_share": None if novelty is None or not test else unknown_share(novelty[fresh]),
        "test_copies": len(dataset.familiar),
        "test_without_copies": None if fresh.all() else test,
        "test_with_copies": scored(slice(None)) if test and has_own_copies else None,
        "unscored_classes": unscored_classes(dataset),
    }


def predictions_and_mistakes(run: Run, trial: Trial, model: SavedModel, workspace: Workspace) -> dict[str, Any]:
    """The run's facts `test_predictions` and `mistakes`, on the images that its score counts."""
    dataset, probabilities = workspace.dataset, run.outputs(trial.number, TEST_FILE)
    counted = counted_test(dataset)
    rows, probabilities = dataset.splits["test"][counted], probabilities[counted]
    guesses = decided_labels(model, probabilities)
    confidences = dataset.task.confidences(probabilities, model.thresholds).astype(float)
    predictions = [
        Prediction(dataset.entries[row].name, dataset.entries[row].label, guess, confidence)
        for row, guess, confidence in zip(rows, guesses, confidences.round(4).tolist(), strict=True)
    ]
    wrong = np.flatnonzero([each.label != each.predicted for each in predictions])
    worst = wrong[np.argsort(-confidences[wrong], kind="stable")][:SHOWN_PICTURES]
    mistakes = [predictions[at]._asdict() | {"jpeg": thumbnail(dataset.images[rows[at]])} for at in worst]
    if len(first := worst[:EXPLAINED_IMAGES]):
        maps = _heat_maps(run, trial, rows[first], probabilities[first].argmax(1), workspace)
        for mistake, heat in zip(mistakes, maps, strict=False):
            mistake["heat"] = heat
    return {"test_predictions": predictions, "mistakes": mistakes}


def thumbnail(pixels: Pixels) -> str:
    return _as_jpeg(preview(pixels))


def _heat_maps(run: Run, trial: Trial, rows: Rows, guesses: Rows, workspace: Workspace) -> list[str]:
    """For a model in 8 bits its parent draws them, which takes one pass where the file takes a hundred."""
    images = workspace.dataset.images[rows]
    try:
        model = SavedModel.load(run.trial_folder(trial.parents[0] if trial.role == "int8" else trial.number))
        model.link_backbones(workspace.scratch)
        maps = workspace.pool.alone(Explain(model, resized(images, model.graph.image), guesses.tolist()), DELIVERING)
    except (InputError, JobFailed) as failure:
        workspace.observer.remark(f"The report gets no heat maps: {failure}")
        return []
    return [*map(_as_jpeg, map(overlaid, images, maps))]


def _as_jpeg(picture: Image.Image) -> str:
    picture.thumbnail((THUMBNAIL_SIDE, THUMBNAIL_SIDE))
    picture.save(content := io.BytesIO(), "JPEG", quality=92, subsampling=0)
    return base64.b64encode(content.getvalue()).decode()
