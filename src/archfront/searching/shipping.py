"""One model's ONNX file: made, checked, timed and written."""

import hashlib
from dataclasses import replace
from pathlib import Path
from typing import Any

from archfront.data.pictures import Pixels
from archfront.errors import SearchError
from archfront.files import write_whole
from archfront.model.saved import ONNX_FILE, SavedModel
from archfront.runs import remarks
from archfront.runs.trial import Trial
from archfront.workers.jobs import Export, JobFailed, Watch
from archfront.workers.pool import WorkerPool

DELIVERING = Watch(silence=1800)  # a large backbone takes minutes for a few hundred images


def described(model: SavedModel, trial: Trial) -> SavedModel:
    graph = model.graph
    origin = {"trial": trial.number, "kind": trial.kind, "role": trial.role, "parents": trial.parents}
    origin |= {"retrained": trial.stage != "explore", "backbones": graph.licences, "int8": bool(model.int8)}
    costs = {"parameters": graph.parameters, "macs": graph.macs, "mirrored": graph.mirrored}
    length = {"epochs": trial.epochs, "seconds": trial.values["time"], "input": list(graph.image)}
    words: dict[str, Any] = {"description": remarks.in_words(trial), "validation_accuracy": 1 - trial.values["error"]}
    return replace(model, about=model.about | origin | costs | length | words)


def exported(model: SavedModel, pool: WorkerPool, images: Pixels | None = None) -> tuple[bytes, float]:
    """The file without its metadata, and its latency. The model's frozen backbones must be in the workers' folder."""
    from archfront.model import export, in_onnxruntime  # onnxruntime takes a while to import

    images = export.checked_images(model.graph, images)
    if content := model.int8:
        session = in_onnxruntime.Session(content)
    else:
        try:
            expected, backbones = pool.alone(Export(model, images), DELIVERING)
        except JobFailed as failure:
            raise SearchError(f"exporting the model failed: {failure}") from None
        content, session = export.checked_onnx(model, backbones, images, expected)
    with pool.paused():
        return content, session.latency(images)


def file_size(model: SavedModel, content: bytes) -> int:
    from archfront.model.export import trailer

    return len(content) + len(trailer(model))


def written(model: SavedModel, content: bytes, folder: Path) -> SavedModel:
    """The model then knows that file."""
    from archfront.model.export import trailer

    write_whole(folder / ONNX_FILE, content := content + trailer(model))
    return replace(
        model, about=model.about | {"size": len(content), "onnx_sha256": hashlib.sha256(content).hexdigest()}
    )
