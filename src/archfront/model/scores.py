"""How well predictions match the truth."""

from collections import Counter
from collections.abc import Sequence
from math import sqrt
from statistics import NormalDist, fmean
from typing import Any

from archfront.data.listing import natural_order

Score = dict[str, Any]


def wilson_interval(right: int, total: int) -> tuple[float, float]:
    """The 95% interval of a share. Unlike the usual one it stays honest near 100% and on few images."""
    z = NormalDist().inv_cdf(0.975)
    centre = (right + z**2 / 2) / (total + z**2)
    reach = z * sqrt(right * (total - right) / total + z**2 / 4) / (total + z**2)
    return max(0, centre - reach), min(1, centre + reach)


def score(truth: Sequence[str], predicted: Sequence[str]) -> Score:
    images, named = Counter(truth), Counter(predicted)
    right = Counter(label for label, guess in zip(truth, predicted, strict=True) if label == guess)
    classes = {
        label: {
            "images": images[label],
            "recall": right[label] / images[label],
            "precision": right[label] / named[label] if named[label] else None,
        }
        for label in sorted(images, key=natural_order)
    }
    return {
        "images": len(truth),
        "accuracy": right.total() / len(truth),
        "interval": wilson_interval(right.total(), len(truth)),
        "balanced_accuracy": fmean(right[label] / images[label] for label in images),
        "classes": classes,
    }
