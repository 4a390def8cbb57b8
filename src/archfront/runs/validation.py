"""A model's scores on the validation images, kept by fold so that two models can be compared pair by pair."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from archfront.runs.measures import validation_measures

FOLDS = 32
SHARPNESSES = np.geomspace(0.25, 4, 33)  # inverse temperatures
CALIBRATED_VALUES = 2**18  # plenty to fit one number


@dataclass(frozen=True)
class Validation:
    targets: list[int]
    groups: list[int]  # relatives are right or wrong together, so they share a fold

    def scores(self, probabilities: NDArray[np.float32], balanced: bool) -> dict[str, Any]:
        """The fields of a trial. The mean over the folds is the error, and the loss at the best temperature."""
        targets = np.array(self.targets)
        weights = 1 / np.bincount(targets)[targets] if balanced else np.ones(len(targets))
        folds = np.unique(self.groups, return_inverse=True)[1] % FOLDS

        def by_fold(values: NDArray[Any]) -> list[float]:
            return (np.bincount(folds, weights * values) * (folds.max() + 1) / weights.sum()).round(6).tolist()

        return {
            "values": validation_measures(probabilities, targets),
            "fold_errors": by_fold(probabilities.argmax(1) != targets),
            "fold_losses": by_fold(_calibrated_losses(probabilities, targets, weights)),
        }


def z_score(first: Sequence[float], second: Sequence[float], noise: float = 0) -> float:
    """By how many standard errors `first` is the lower, over the same folds. `noise` is a further deviation."""
    gains = np.subtract(second, first)
    deviation = math.hypot(gains.std(ddof=1) / len(gains) ** 0.5 if len(gains) > 1 else 0, noise)
    return float(gains.mean() / max(deviation, 1e-12))


def _calibrated_losses(probabilities: NDArray[Any], targets: NDArray[Any], weights: NDArray[Any]) -> NDArray[Any]:
    """Smoothed labels and short trainings make a model unsure, which says nothing of how well it tells classes."""
    logs = np.log(probabilities.clip(1e-9))

    def losses(sharpness: float, rows: slice = slice(None)) -> NDArray[Any]:
        scaled = sharpness * logs[rows]
        return np.log(np.exp(scaled).sum(1)) - scaled[np.arange(len(scaled)), targets[rows]]

    some = slice(None, None, 1 + logs.size // CALIBRATED_VALUES)
    return losses(min(SHARPNESSES, key=lambda sharpness: weights[some] @ losses(sharpness, some)))
