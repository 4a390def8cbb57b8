"""The last step of a search or a training: test the model once, and write it with its ONNX file."""

import base64
import io
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from archfront.data.dataset import Dataset
from archfront.data.pictures import Pixels, preview
from archfront.data.summary import gives_score, unscored_classes
from archfront.model.saved import DESCRIPTION, SavedModel
from archfront.model.scores import Score, score
from archfront.searching.workshop import Workshop
from archfront.workers.jobs import Predict

ONNX_FILE = "model.onnx"
SHOWN_MISTAKES = 24
THUMBNAIL_SIDE = 128


def deliver(shop: Workshop, model: SavedModel, folder: Path, onnx_path: Path) -> dict[str, Any]:
    """Returns the run's facts `model`, `test_predictions` and `mistakes`. An earlier model stays until the very end."""
    shop.observer.phase("Testing and exporting the model")
    dataset, graph = shop.dataset, model.graph
    if not (folder / DESCRIPTION).exists():  # usable even if the test or the export should fail
        model.save(folder)
    with ThreadPoolExecutor(1) as importer:  # it takes a while, and so does the test
        importer.submit(import_module, "archfront.model.export")
        probabilities = shop.predicted(Predict(model, shop.stage_test()))
    from archfront.model import export

    rows = dataset.splits["test"]
    truth = np.array([dataset.entries[row].label for row in rows], object)
    guesses = np.array(model.classes, object)[probabilities.argmax(1)]
    fresh, families = ~np.isin(rows, dataset.familiar), dataset.relatives.families[rows]

    def scored(part: NDArray[np.bool_] | slice) -> Score:
        return score(truth[part].tolist(), guesses[part].tolist(), families[part].tolist())

    test = scored(fresh) if gives_score(dataset) else None
    has_own_copies = not fresh.all() and "test" not in dataset.held_out
    facts = model.about | {
        "parameters": graph.parameters,
        "macs": graph.macs,
        "mirrored": graph.mirrored,
        "latency": shop.latency(graph, model.weights),
        "input": list(graph.image),
        "test_accuracy": test and test["accuracy"],
        "test": test,
        "test_copies": len(dataset.familiar),
        "test_without_copies": None if fresh.all() else test,
        "test_with_copies": scored(slice(None)) if test and has_own_copies else None,
        "unscored_classes": unscored_classes(dataset),
    }

    def predict(images: Pixels) -> NDArray[np.float32]:
        return shop.predicted(Predict(model, images, "cpu"))  # a GPU's fp32 convolutions round more than is allowed

    export.export_onnx(model, onnx_path, predict, dataset.images[shop.scored[: export.CHECKED_IMAGES]])
    replace(model, about=facts).save(folder)
    names, confidence = [dataset.entries[row].name for row in rows], probabilities.max(1).astype(float).round(4)
    predictions = list(zip(names, truth, guesses, confidence.tolist(), strict=True))
    counted = np.flatnonzero(fresh) if test else rows[:0]
    wrong = counted[truth[counted] != guesses[counted]]
    worst = wrong[np.argsort(-confidence[wrong], kind="stable")][:SHOWN_MISTAKES]
    mistakes = [
        dict(zip(("name", "label", "predicted", "confidence"), predictions[at], strict=True))
        | {"jpeg": _thumbnail(dataset, rows[at])}
        for at in worst
    ]
    return {"model": facts, "test_predictions": [predictions[at] for at in counted], "mistakes": mistakes}


def _thumbnail(dataset: Dataset, row: int) -> str:
    picture = preview(dataset.images[row])
    picture.thumbnail((THUMBNAIL_SIDE, THUMBNAIL_SIDE))
    picture.save(content := io.BytesIO(), "JPEG", quality=92, subsampling=0)
    return base64.b64encode(content.getvalue()).decode()
