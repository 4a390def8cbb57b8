"""A model's score on labelled images that it has not seen."""

from dataclasses import replace
from operator import eq
from typing import Any

import numpy as np

from archfront.data.decoding import decode_all
from archfront.data.grouping.links import Scope
from archfront.data.grouping.looks import Looks
from archfront.data.grouping.relatives import RelativeFinder
from archfront.data.grouping.sketches import Sketches
from archfront.data.labels import names_in, spelled_alike
from archfront.data.listing import Hints, Progress, Skipped
from archfront.data.pictures import resized
from archfront.data.pictures.batches import prepared
from archfront.data.readers.sources import list_source
from archfront.data.request import scored_entries
from archfront.data.scratch import scratch_folder
from archfront.errors import InputError
from archfront.model.calibration import reliability
from archfront.model.model import Model
from archfront.model.novelty import unknown_share
from archfront.model.scores import Score, score
from archfront.task import JOIN
from archfront.training.outcome import Outputs

CHUNK_IMAGES = 512
UNKNOWN_TRAINING = "An ONNX file does not know its training images, so none was left out. Its run's folder does."


def evaluate(model: Model, source: Any, hints: Hints, progress: Progress) -> Score:
    saved, task = model.saved, model.task
    if task.several and not (hints.label_separator or hints.single_label):
        hints = replace(hints, label_separator=JOIN)
    with scratch_folder() as scratch:
        listing = list_source(source, hints, scratch, progress)
        if listing.task.several and not task.several:
            raise InputError(
                "the data gives images several labels, and the model gives one: keep one in each row, "
                "or add --single-label if each cell is the name of one class"
            )
        entries = spelled_alike(scored_entries(listing), model.classes, task)
        labels = names_in(entries, task)
        if set(labels).isdisjoint(model.classes):
            raise InputError(
                f"none of the data's classes ({', '.join(labels[:5]) or 'it has none'}) is one of the model's "
                f"({', '.join(model.classes[:5])}): name them as in the training data"
            )
        pictures = prepared([entry.picture for entry in entries], model.format)
        entries = [entry._replace(picture=picture) for entry, picture in zip(entries, pictures, strict=True)]
        images, _, faults, patients = decode_all(entries, model.format, False, scratch, progress)
        looks, readable = Looks(images), np.setdiff1d(np.arange(len(entries)), list(faults))
        rows = readable[~np.isin(looks.digests[readable], saved.seen if saved else [])]
        if saved and saved.sketches and hints.guess_groups:
            kinds = task.kinds(task.targets([entry.label for entry in entries], model.classes))
            rows = rows[~Sketches.stored(saved.sketches).recognise(looks, rows, kinds)]
        finder = RelativeFinder(looks, entries, hints, patients, task)
        families = finder.find(Scope(readable, readable), careful=True).families
        rows = rows[~np.isin(families[rows], families[np.setdiff1d(readable, rows)])]
        if not len(rows):
            raise InputError(
                f"nothing is left to score: the model was trained on {len(readable):,} of these images, or on their "
                f"relatives, and {len(faults):,} are unreadable. Give images that it has not seen"
            )
        chunks = (images[rows[at : at + CHUNK_IMAGES]] for at in range(0, len(rows), CHUNK_IMAGES))
        probabilities, novelty = Outputs.joined([model.outputs(resized(chunk, model.image)) for chunk in chunks])
    skipped = listing.skipped + [Skipped(entries[row].name, reason) for row, reason in faults.items()]
    truth = [entries[row].label for row in rows]
    predicted = task.labels(task.decided(probabilities, model.thresholds), model.classes)
    return {
        **score(truth, predicted, families[rows].tolist(), task),
        **reliability([*map(eq, truth, predicted)], task.confidences(probabilities, model.thresholds).tolist()),
        "unknown_share": None if novelty is None else unknown_share(novelty),
        "left_out": len(readable) - len(rows),
        "unknown_classes": [label for label in labels if label not in model.classes],
        "columns": listing.columns,
        "notes": listing.notes + ([] if saved else [UNKNOWN_TRAINING]),
        "skipped": [item._asdict() for item in skipped],
    }
