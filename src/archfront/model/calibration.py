"""Whether a confidence means what it says, and the one factor on the logits that makes it so."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from archfront.task import ONE_LABEL, Floats, Targets, task_of

BINS = 15
THRESHOLDS = 0, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99
SHARPNESS_RANGE = 1 / 16, 16


def fitted_sharpness(probabilities: Floats, targets: Targets) -> float:
    """The inverse temperature of least loss on held-out images.

    Two of them count as undecided, so that a few images without a mistake do not make the model certain.
    """
    from scipy.optimize import minimize_scalar  # slow to import
    from scipy.special import logsumexp

    logs, given = ONE_LABEL.logits(task_of(targets).answers(probabilities)), targets.ravel().astype(np.intp)
    doubt, (first, second) = 2 / (len(given) + 2), np.sort(logs)[:, :-3:-1].T
    wanted = (1 - doubt) * logs[np.arange(len(given)), given].mean() + doubt * (first + second).mean() / 2

    def loss(sharpness: float) -> float:
        return float(logsumexp(sharpness * logs, axis=1).mean() - sharpness * wanted)

    return float(minimize_scalar(loss, bounds=SHARPNESS_RANGE, options={"xatol": 1e-3}).x)


def reliability(hits: Sequence[bool], confidences: Sequence[float]) -> dict[str, Any]:
    """The expected calibration error, its bins, and what is left at each threshold on the confidence."""
    right, sure = np.array(hits, bool), np.array(confidences, float)
    places = (sure * BINS).astype(int).clip(max=BINS - 1)
    bins = [
        {"confidence": float(sure[own].mean()), "accuracy": float(right[own].mean()), "images": int(own.sum())}
        for own in (places == place for place in np.unique(places))
    ]
    thresholds = [
        {"threshold": threshold, "coverage": float(kept.mean()), "accuracy": float(right[kept].mean())}
        for threshold in THRESHOLDS
        if (kept := sure >= threshold).any()
    ]
    error = sum(each["images"] * abs(each["accuracy"] - each["confidence"]) for each in bins) / len(right)
    return {"calibration_error": error, "reliability": bins, "thresholds": thresholds}
