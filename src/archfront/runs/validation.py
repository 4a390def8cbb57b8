"""A model's scores on the validation images, kept by fold so that two models can be compared pair by pair."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from archfront.runs.measures import validation_measures
from archfront.task import Floats, Targets, task_of

FOLDS = 32
SHARPNESSES = np.geomspace(0.25, 4, 33)  # inverse temperatures
CALIBRATED_VALUES = 2**18  # plenty to fit one number


@dataclass(frozen=True)
class Validation:
    targets: list[int] | list[list[int]]
    groups: list[int]  # relatives are right or wrong together, so they share a fold

    @property
    def truth(self) -> Targets:
        targets = np.array(self.targets)
        return targets.astype(bool) if task_of(targets).several else targets

    def scores(self, probabilities: Floats, balanced: bool) -> dict[str, Any]:
        """The fields of a trial. The mean over the folds is the error, and the loss at the best temperature."""
        task, decided = task_of(targets := self.truth), self.decided(probabilities)
        weights, folds = task.weights(targets, balanced), np.unique(self.groups, return_inverse=True)[1] % FOLDS

        def by_fold(values: NDArray[Any]) -> list[float]:
            return (np.bincount(folds, values) * (folds.max() + 1) / len(values)).round(6).tolist()

        return {
            "values": validation_measures(probabilities, decided, targets),
            "fold_errors": by_fold(task.errors(decided, targets, balanced)),
            "fold_losses": by_fold(weights * _calibrated_losses(probabilities, targets, weights)),
        }

    def thresholds(self, probabilities: Floats) -> list[float]:
        return task_of(targets := self.truth).thresholds(probabilities, targets)

    def decided(self, probabilities: Floats) -> Targets:
        return task_of(self.truth).decided(probabilities, self.thresholds(probabilities))


def z_score(first: Sequence[float], second: Sequence[float], noise: float = 0) -> float:
    """By how many standard errors `first` is the lower, over the same folds. `noise` is a further deviation."""
    gains = np.subtract(second, first)
    deviation = math.hypot(gains.std(ddof=1) / len(gains) ** 0.5 if len(gains) > 1 else 0, noise)
    return float(gains.mean() / max(deviation, 1e-12))


def _calibrated_losses(probabilities: NDArray[Any], targets: NDArray[Any], weights: NDArray[Any]) -> NDArray[Any]:
    """Smoothed labels and short trainings make a model unsure, which says nothing of how well it tells classes."""
    logs = np.log(task_of(targets).answers(probabilities).clip(1e-9))
    logs, given = logs.reshape(len(targets), -1, logs.shape[1]), targets.reshape(len(targets), -1, 1).astype(np.intp)

    def losses(sharpness: float, rows: slice = slice(None)) -> NDArray[Any]:
        scaled = sharpness * logs[rows]
        return (np.log(np.exp(scaled).sum(2)) - np.take_along_axis(scaled, given[rows], 2)[..., 0]).sum(1)

    some = slice(None, None, 1 + logs.size // CALIBRATED_VALUES)
    return losses(min(SHARPNESSES, key=lambda sharpness: weights[some] @ losses(sharpness, some)))
