"""The last step of a search or a training: test the model once, and write it with its ONNX file."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from archfront.errors import SearchError
from archfront.model.saved import SavedModel
from archfront.model.scores import score
from archfront.searching.jobs import Predict
from archfront.searching.workers import JobFailed
from archfront.searching.workshop import Workshop

ONNX_FILE = "model.onnx"


def deliver(
    shop: Workshop, model: SavedModel, folder: Path, onnx_path: Path, record: Callable[..., None] | None = None
) -> dict[str, Any]:
    """Returns the facts about the model. `record` gets them, and the test predictions, before the export can fail."""
    shop.observer.phase("Testing and exporting the model")
    model.save(folder)
    dataset, worker, graph = shop.dataset, shop.lone_worker(), model.graph
    testing = worker.submit(Predict(model, shop.stage_test()))
    from archfront.model import export  # imported while the worker tests

    try:
        probabilities = testing.result()
        rows = dataset.splits["test"]
        truth = np.array([dataset.entries[row].label for row in rows], object)
        guesses = np.array(model.classes, object)[probabilities.argmax(1)]
        test = score(truth.tolist(), guesses.tolist())
        fresh = ~np.isin(rows, dataset.familiar)
        facts = model.about | {
            "parameters": graph.parameters,
            "macs": graph.macs,
            "latency": shop.latency(graph, model.weights),
            "input": list(graph.image),
            "test_accuracy": test["accuracy"],
            "test": test,
            "test_without_copies": score(truth[fresh].tolist(), guesses[fresh].tolist())
            if 0 < fresh.sum() < len(rows)
            else None,
            "test_copies": len(dataset.familiar),
        }
        replace(model, about=facts).save(folder)
        if record:
            names = [dataset.entries[row].name for row in rows]
            confidence = probabilities.max(1).astype(float).round(4).tolist()
            record(model=facts, test_predictions=list(zip(names, truth, guesses, confidence, strict=True)))
        worker.device = "cpu"  # a GPU's fp32 convolutions round more than the check allows
        sample = dataset.images[shop.scored[: export.CHECKED_IMAGES]]
        export.export_onnx(model, onnx_path, lambda images: worker.submit(Predict(model, images)).result(), sample)
    except JobFailed as failure:
        raise SearchError(f"the model is in {folder}, but testing it failed: {failure}") from None
    return facts
