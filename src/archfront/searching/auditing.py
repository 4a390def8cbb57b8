"""Which labels the run's held-out predictions speak against. Nothing is trained for it."""

import numpy as np
from numpy.typing import NDArray

from archfront.data.dataset import Dataset
from archfront.data.splits import Rows
from archfront.data.summary import conflicting_rows
from archfront.model.calibration import sharpened
from archfront.model.contrast import fault_scores
from archfront.runs.audit import CONFLICT, DOUBTFUL, NO_CLASS, WRONG_LABEL, Audit, Suspect
from archfront.runs.run import LEVERAGE_FILE, TEST_FILE, TRAINING_FILE, Run
from archfront.runs.trial import Trial
from archfront.searching.staging import Workspace
from archfront.searching.testing import SHOWN_PICTURES, thumbnail

LIKELY = 0.9  # of the score
STRAY_DEVIATIONS = 4, 2  # from which a picture has no class; the second where its label is likely wrong too
CONTRAST_HANDICAP = 1  # in deviations: usual pictures differ widely in their contrasts
MIN_DEVIATION = 0.15  # of a logarithm, for sets whose pictures are all alike
CHUNK_IMAGES = 2048


def audited(run: Run, best: Trial, sharpness: float, workspace: Workspace) -> Audit:
    dataset, classes = workspace.dataset, workspace.dataset.classes
    probabilities, strangeness = _held_out(run, best, sharpness, workspace)
    rows, targets = np.arange(len(probabilities)), dataset.targets
    is_covered = probabilities.any(1) & (targets >= 0)
    support, guesses = np.where(is_covered, probabilities[rows, targets], 1), probabilities.argmax(1)
    found = {
        row: (classes[guesses[row]], WRONG_LABEL if 1 - support[row] >= LIKELY else DOUBTFUL)
        for row in rows[is_covered & (guesses != targets)].tolist()
    }
    is_stray = strangeness > np.take(STRAY_DEVIATIONS, 1 - support >= LIKELY)
    found |= dict.fromkeys(rows[is_stray].tolist(), ("", NO_CLASS))
    for copies in conflicting_rows(dataset):
        found |= dict.fromkeys(copies, (_likeliest(dataset, copies, probabilities[copies].sum(0)), CONFLICT))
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


def _held_out(
    run: Run, best: Trial, sharpness: float, workspace: Workspace
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """For each row, its probabilities from a model that has not seen it, or zeros; and how strange it is."""
    dataset = workspace.dataset
    probabilities = np.zeros((len(dataset.entries), len(dataset.classes)), np.float32)
    strangeness = np.zeros(len(dataset.entries), np.float32)

    def note(rows: Rows, logarithms: NDArray[np.float32], handicap: float = 0) -> None:
        strangeness[rows] = np.maximum(strangeness[rows], _deviations(logarithms, dataset.targets[rows]) - handicap)

    rows, ends = np.concatenate([*dataset.splits.values()]), range(CHUNK_IMAGES, len(dataset.images), CHUNK_IMAGES)
    for scores in np.concatenate([*map(fault_scores, np.split(dataset.images, ends))])[rows].T:
        note(rows, scores, CONTRAST_HANDICAP)
    for probe in run.ranking().leaders:
        if (run.trial_folder(probe.number) / TRAINING_FILE).exists():
            reached = ~np.isnan(leverage := run.outputs(probe.number, LEVERAGE_FILE))
            rows = workspace.staged_rows[reached]
            probabilities[rows] = run.outputs(probe.number, TRAINING_FILE)[reached]
            note(rows, np.log(leverage[reached].clip(1e-9)))
    if best.role != "unvalidated":
        probabilities[workspace.scored] = sharpened(run.validation_outputs(best), sharpness)
    probabilities[dataset.splits["test"]] = run.outputs(best.number, TEST_FILE)
    if (novelty := run.test_novelty(best.number)) is not None:
        note(dataset.splits["test"], np.log(novelty))
    return probabilities, strangeness


def _deviations(values: NDArray[np.float32], targets: Rows) -> NDArray[np.float32]:
    """Above the median of all, and of the own class, which may be one of empty frames. Strays hardly move quantiles."""
    median, upper = np.quantile(values, [0.5, 0.841])
    usual = np.empty_like(values)
    for target in np.unique(targets):
        usual[targets == target] = max(median, np.median(values[targets == target]))
    return (values - usual) / max(upper - median, MIN_DEVIATION)


def _likeliest(dataset: Dataset, copies: list[int], probabilities: NDArray[np.float32]) -> str:
    """Among the labels that they have. Empty where no prediction tells."""
    best = max(dataset.targets[copies], key=lambda target: probabilities[target] * (target >= 0))
    return dataset.classes[best] if best >= 0 and probabilities[best] else ""
