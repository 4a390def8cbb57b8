"""A model in 8 bits, but only if it does about as well on the validation images."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from archfront.data.dataset import Dataset
from archfront.data.pictures import resized
from archfront.data.splits import Rows
from archfront.errors import SearchError
from archfront.networks.layers import Shape
from archfront.runs.ranking import CLEAR_Z
from archfront.runs.validation import z_score
from archfront.searching.staging import validation_of
from archfront.training.outcome import Outputs

CALIBRATION_IMAGES = 64
SCORED_AT_ONCE = 256
MAX_LOSS = 0.01  # of accuracy
MAX_CHANGED = 0.025  # of the labels, where a more faithful file can still be had


class Quantised(NamedTuple):
    content: bytes
    validation: NDArray[np.float32]
    errors: tuple[float, float]  # in floats, and in 8 bits; balanced where the run's are
    accuracy: float


def quantised(
    content: bytes, image: Shape, dataset: Dataset, scored: Rows, held_out: NDArray[np.float32] | None, balanced: bool
) -> Quantised:
    """A model that has seen the validation images has `held_out` probabilities, which are moved as its own move."""
    from archfront.model.in_onnxruntime import Session  # slow to import
    from archfront.model.int8 import int8_files, with_limit_kept

    def outputs(file: bytes) -> Outputs:
        session, parts = Session(file), np.split(scored, range(SCORED_AT_ONCE, len(scored), SCORED_AT_ONCE))
        return Outputs.joined([Outputs(*session.outputs(resized(dataset.images[rows], image))) for rows in parts])

    rows = np.random.default_rng(0).permutation(dataset.splits["train"])[:CALIBRATION_IMAGES]
    own, validation, task = outputs(content), validation_of(dataset, scored), dataset.task
    before = own.probabilities if held_out is None else held_out
    for file in int8_files(content, resized(dataset.images[rows], image)):
        rounded = outputs(file)
        moved = task.logits(rounded.probabilities) - task.logits(own.probabilities)
        after = task.probabilities(task.logits(before) + moved)
        folds = [validation.scores(each, balanced)["fold_errors"] for each in (before, after)]
        errors = float(np.mean(folds[0])), float(np.mean(folds[1]))
        changed = task.errors(decided := validation.decided(after), validation.decided(before))
        if changed.mean() <= MAX_CHANGED and errors[1] - errors[0] <= MAX_LOSS / 2:
            break
    if errors[1] - errors[0] > MAX_LOSS and z_score(*folds) >= CLEAR_Z:
        raise SearchError(f"in 8 bits its validation error rises from {errors[0]:.1%} to {errors[1]:.1%}")
    accuracy = 1 - float(task.errors(decided, validation.truth).mean())
    return Quantised(with_limit_kept(file, own, rounded), after, errors, accuracy)
