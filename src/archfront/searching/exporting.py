"""A finished run's model in 8 bits, for `export --int8`."""

from dataclasses import replace
from typing import Any

from archfront.data.dataset import read_dataset
from archfront.data.scratch import scratch_folder
from archfront.errors import SearchError
from archfront.model.export import checked_images, trailer
from archfront.model.in_onnxruntime import Session
from archfront.model.saved import SavedModel
from archfront.progress import Observer
from archfront.runs.measures import quality_measure
from archfront.runs.run import Run
from archfront.searching.quantising import quantised
from archfront.searching.staging import validation_rows


def in_int8(
    model: SavedModel, content: bytes, run: Run, moved: dict[str, Any], observer: Observer
) -> tuple[SavedModel, bytes]:
    """It reads the run's data again, at the places that have `moved`."""
    request = replace(run.spec.request, **moved)
    replace(run.spec, request=request).check_reachable(run.path)
    with scratch_folder() as scratch:
        observer.phase("Reading the data")
        dataset = read_dataset(request, scratch, observer.read, run.manifest)
        observer.phase("Quantising")
        scored, held_out = validation_rows(dataset, request)[1], None
        if "role" in model.about and run.has_weights(trial := run.trials[model.about["trial"]]):
            held_out = (
                dataset.task.sharpened(run.validation_outputs(trial), model.sharpness) if run.facts.validation else None
            )
        balanced = quality_measure(run.objectives) == "balanced_error"
        try:
            made = quantised(content, model.graph.image, dataset, scored, held_out, balanced)
        except SearchError as error:
            raise SearchError(f"no file was written, since {error}. Export it in floats, or another --trial") from None
    is_seen = held_out is None and model.about.get("retrained", True)
    where = "Error on images that it may have trained on:" if is_seen else "Validation error"
    observer.remark("{} {:.2%} in floats, and {:.2%} in 8 bits.".format(where, *made.errors))
    about = {"test": None, "test_accuracy": None, "latency": Session(made.content).latency(checked_images(model.graph))}
    about["validation_accuracy"] = None if is_seen else made.accuracy
    model = replace(model, int8=made.content, about=model.about | about)
    return model, made.content + trailer(model)
