"""The one look at the test split."""

import base64
import io
from typing import Any

import numpy as np
from numpy.typing import NDArray

from archfront.data.dataset import Dataset
from archfront.data.pictures import preview
from archfront.data.summary import gives_score, unscored_classes
from archfront.model.scores import Score, score
from archfront.runs.facts import Prediction

SHOWN_MISTAKES = 24
THUMBNAIL_SIDE = 128


def tested(dataset: Dataset, probabilities: NDArray[np.float32]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The model's scores, and the run's facts `test_predictions` and `mistakes`."""
    rows = dataset.splits["test"]
    truth = np.array([dataset.entries[row].label for row in rows], object)
    guesses = np.array(dataset.classes, object)[probabilities.argmax(1)]
    fresh, families = ~np.isin(rows, dataset.familiar), dataset.relatives.families[rows]

    def scored(part: NDArray[np.bool_] | slice) -> Score:
        return score(truth[part].tolist(), guesses[part].tolist(), families[part].tolist())

    test = scored(fresh) if gives_score(dataset) else None
    has_own_copies = not fresh.all() and "test" not in dataset.held_out
    scores = {
        "test_accuracy": test and test["accuracy"],
        "test": test,
        "test_copies": len(dataset.familiar),
        "test_without_copies": None if fresh.all() else test,
        "test_with_copies": scored(slice(None)) if test and has_own_copies else None,
        "unscored_classes": unscored_classes(dataset),
    }
    names, confidence = [dataset.entries[row].name for row in rows], probabilities.max(1).astype(float).round(4)
    predictions = list(map(Prediction, names, truth, guesses, confidence.tolist()))
    counted = np.flatnonzero(fresh) if test else rows[:0]
    wrong = counted[truth[counted] != guesses[counted]]
    worst = wrong[np.argsort(-confidence[wrong], kind="stable")][:SHOWN_MISTAKES]
    mistakes = [predictions[at]._asdict() | {"jpeg": _thumbnail(dataset, rows[at])} for at in worst]
    return scores, {"test_predictions": [predictions[at] for at in counted], "mistakes": mistakes}


def _thumbnail(dataset: Dataset, row: int) -> str:
    picture = preview(dataset.images[row])
    picture.thumbnail((THUMBNAIL_SIDE, THUMBNAIL_SIDE))
    picture.save(content := io.BytesIO(), "JPEG", quality=92, subsampling=0)
    return base64.b64encode(content.getvalue()).decode()
