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
from PIL import Image

from archfront.data.dataset import Dataset
from archfront.data.pictures import Pixels
from archfront.model.saved import DESCRIPTION, SavedModel
from archfront.model.scores import score
from archfront.searching.workers.jobs import Predict
from archfront.searching.workshop import Workshop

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
    test, fresh = score(truth.tolist(), guesses.tolist()), ~np.isin(rows, dataset.familiar)
    facts = model.about | {
        "parameters": graph.parameters,
        "macs": graph.macs,
        "mirrored": graph.mirrored,
        "latency": shop.latency(graph, model.weights),
        "input": list(graph.image),
        "test_accuracy": test["accuracy"],
        "test": test,
        "test_without_copies": score(truth[fresh].tolist(), guesses[fresh].tolist())
        if 0 < fresh.sum() < len(rows)
        else None,
        "test_copies": len(dataset.familiar),
    }

    def predict(images: Pixels) -> NDArray[np.float32]:
        return shop.predicted(Predict(model, images, "cpu"))  # a GPU's fp32 convolutions round more than is allowed

    export.export_onnx(model, onnx_path, predict, dataset.images[shop.scored[: export.CHECKED_IMAGES]])
    replace(model, about=facts).save(folder)
    names, confidence = [dataset.entries[row].name for row in rows], probabilities.max(1).astype(float).round(4)
    predictions = list(zip(names, truth, guesses, confidence.tolist(), strict=True))
    worst = [at for at in np.argsort(-confidence, kind="stable") if truth[at] != guesses[at]][:SHOWN_MISTAKES]
    mistakes = [
        dict(zip(("name", "label", "predicted", "confidence"), predictions[at], strict=True))
        | {"jpeg": _thumbnail(dataset, rows[at])}
        for at in worst
    ]
    return {"model": facts, "test_predictions": predictions, "mistakes": mistakes}


def _thumbnail(dataset: Dataset, row: int) -> str:
    pixels = dataset.images[row]
    picture = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
    picture.thumbnail((THUMBNAIL_SIDE, THUMBNAIL_SIDE))
    picture.save(content := io.BytesIO(), "JPEG", quality=92, subsampling=0)
    return base64.b64encode(content.getvalue()).decode()
