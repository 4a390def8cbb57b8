"""Which labels the run's held-out predictions speak against. Nothing is trained for it."""

import numpy as np
from numpy.typing import NDArray

from archfront.data.dataset import Dataset
from archfront.data.summary import conflicting_rows
from archfront.model import contrast
from archfront.model.outliers import deviations
from archfront.model.saved import SavedModel
from archfront.runs.audit import CONFLICT, DOUBTFUL, NO_CLASS, WRONG_LABEL, Audit, Suspect
from archfront.runs.measures import CROSS_VALIDATED_LOSS
from archfront.runs.run import LEVERAGE_FILE, TEST_FILE, TRAINING_FILE, Run
from archfront.runs.trial import Trial
from archfront.searching.staging import Workspace
from archfront.searching.testing import SHOWN_PICTURES, thumbnail
from archfront.task import Floats

LIKELY, MAJORITY = 0.9, 0.5  # of the probability, for a wrong label: against it, and for the suggestion
MIN_CLASS_IMAGES = 5  # with fewer, an image that is left out takes most of its class with it
STRAY_DEVIATIONS = 2, 4, 10  # from which a picture has no class: if its label gets no support, is not predicted, or is
CHUNK_IMAGES = 2048


def audited(run: Run, best: Trial, model: SavedModel, workspace: Workspace) -> Audit:
    dataset, task = workspace.dataset, workspace.dataset.task
    probabilities, strangeness = _held_out(run, best, model.sharpness, workspace)
    rows, targets, strata = np.arange(len(probabilities)), dataset.targets, dataset.strata
    guesses = task.decided(probabilities, model.thresholds)
    is_covered, is_mistaken = probabilities.any(1) & (strata >= 0), task.errors(guesses, targets)
    support = np.where(is_covered, task.shares(probabilities, targets).min(1), 1)
    is_learned = np.bincount(strata[dataset.known], minlength=strata.max() + 1)[strata] >= MIN_CLASS_IMAGES
    is_disowned = is_learned & (support <= min(1 - LIKELY, 0.5 / task.answers(probabilities[:1]).shape[1]))
    is_decided = task.shares(probabilities, task.decided(probabilities)).min(1) >= MAJORITY
    is_wrong = is_learned & (support <= 1 - LIKELY) & is_decided
    is_stray = _has_fault(dataset) | (strangeness > np.select([is_disowned, is_mistaken, True], STRAY_DEVIATIONS))
    doubted = rows[is_covered & is_mistaken]
    found = {
        row: (suggested, WRONG_LABEL if is_wrong[row] else DOUBTFUL)
        for row, suggested in zip(doubted.tolist(), task.labels(guesses[doubted], dataset.classes), strict=True)
    }
    found |= dict.fromkeys(rows[is_stray].tolist(), ("", NO_CLASS))
    for copies in conflicting_rows(dataset):
        found |= dict.fromkeys(copies, (_likeliest(dataset, copies, probabilities[copies]), CONFLICT))
    # The share that is left for the label ranks best where labels go wrong at random.
    scores = {row: max(1 - float(support[row]), LIKELY * (reason != DOUBTFUL)) for row, (_, reason) in found.items()}
    order = sorted(found, key=lambda row: (-scores[row], row))
    suspects = [
        Suspect(dataset.entries[row].name, dataset.entries[row].label, found[row][0], scores[row], found[row][1])
        for row in order
    ]
    shown = [row for row in order if found[row][1] != DOUBTFUL][:SHOWN_PICTURES]
    images = sum(map(len, dataset.splits.values()))
    return Audit(images, int(is_covered.sum()), suspects, [thumbnail(dataset.images[row]) for row in shown])


def _held_out(run: Run, best: Trial, sharpness: float, workspace: Workspace) -> tuple[Floats, Floats]:
    """For each row, its probabilities from a model that has not seen it, or zeros; and how strange that finds it."""
    dataset, test = workspace.dataset, workspace.dataset.splits["test"]
    probabilities = np.zeros((len(dataset.entries), len(dataset.classes)), np.float32)
    strangeness = np.zeros(len(dataset.entries), np.float32)
    if probes := [trial for trial in run.trials if (run.trial_folder(trial.number) / LEVERAGE_FILE).exists()]:
        number = min(probes, key=lambda trial: trial.values.get(CROSS_VALIDATED_LOSS, np.inf)).number
        reached = ~np.isnan(leverage := run.outputs(number, LEVERAGE_FILE))
        rows = workspace.staged_rows[reached]
        probabilities[rows] = run.outputs(number, TRAINING_FILE)[reached]
        strangeness[rows] = deviations(np.log(leverage[reached].clip(1e-9)), dataset.strata[rows])
    if best.role != "unvalidated":
        probabilities[workspace.scored] = dataset.task.sharpened(run.validation_outputs(best), sharpness)
    probabilities[test] = run.outputs(best.number, TEST_FILE)
    if (novelty := run.test_novelty(best.number)) is not None:
        strangeness[test] = deviations(np.log(novelty), dataset.strata[test])
    return probabilities, strangeness


def _has_fault(dataset: Dataset) -> NDArray[np.bool_]:
    """Whether each row is a blank frame, or noise."""
    rows, found = np.concatenate([*dataset.splits.values()]), np.zeros(len(dataset.entries), bool)
    chunks = np.split(dataset.images, range(CHUNK_IMAGES, len(dataset.images), CHUNK_IMAGES))
    for scores in np.concatenate([*map(contrast.fault_scores, chunks)])[rows].T:
        found[rows] |= contrast.strays(scores, dataset.strata[rows])
    return found


def _likeliest(dataset: Dataset, copies: list[int], probabilities: Floats) -> str:
    """Among the labels that they have. Empty where no prediction tells."""
    if not (covered := probabilities.any(1)).any():
        return ""
    mean = np.tile(probabilities[covered].mean(0), (len(copies), 1))
    chances = dataset.task.shares(mean, dataset.targets[copies]).prod(1) * (dataset.strata[copies] >= 0)
    return dataset.entries[copies[chances.argmax()]].label if chances.any() else ""
