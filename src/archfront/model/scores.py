"""How well predictions match the truth."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain, compress
from math import sqrt
from statistics import NormalDist, fmean
from typing import Any

from archfront.data.listing import natural_order
from archfront.task import NO_LABEL, ONE_LABEL, Task

Score = dict[str, Any]


def wilson_interval(share: float, total: float) -> tuple[float, float]:
    """The 95% interval of a share. Unlike the usual one it stays honest near 100% and on few images."""
    z = NormalDist().inv_cdf(0.975)
    centre = (share * total + z**2 / 2) / (total + z**2)
    reach = z * sqrt(share * (1 - share) * total + z**2 / 4) / (total + z**2)
    return max(0, centre - reach), min(1, centre + reach)


def effective_size(hits: Sequence[bool], groups: Sequence[int]) -> float:
    """The number of groups, or less where large ones are right or wrong as a whole: Kish's design effect."""
    share, sizes = fmean(hits), Counter(groups)
    right = Counter(compress(groups, hits))
    variance = sum((right[group] - share * size) ** 2 for group, size in sizes.items()) / len(hits) ** 2
    return min(len(sizes), share * (1 - share) / variance) if variance else len(sizes)


def score(truth: Sequence[str], predicted: Sequence[str], groups: Sequence[int], task: Task = ONE_LABEL) -> Score:
    """An image is right if all its labels are. Those of one group are related, and are no independent evidence."""
    hits = [label == guess for label, guess in zip(truth, predicted, strict=True)]
    images, named = (Counter(chain.from_iterable(map(task.names, labels))) for labels in (truth, predicted))
    pairs = zip(map(task.names, truth), map(task.names, predicted), strict=True)
    right = Counter(name for own, guessed in pairs for name in own if name in guessed)
    f1 = {name: 2 * right[name] / count for name, count in (images + named).items()}
    classes = {
        name: {
            "images": images[name],
            "recall": right[name] / images[name],
            "precision": right[name] / named[name] if named[name] else None,
        }
        for name in sorted(images, key=natural_order)
    }
    balanced = fmean([*f1.values()] or [1]) if task.several else fmean(right[name] / images[name] for name in images)
    return {
        "images": len(truth),
        "groups": len(set(groups)),
        "accuracy": fmean(hits),
        "interval": wilson_interval(fmean(hits), effective_size(hits, groups)),
        "balanced_accuracy": balanced,
        **({"macro_f1": balanced} if task.several else {}),
        "classes": classes,
    }


def label_pairs(truth: Sequence[str], predicted: Sequence[str], task: Task) -> Counter[tuple[str, str]]:
    """How often each true class was taken for each class."""
    classes = list(dict.fromkeys(chain.from_iterable(map(task.names, [*truth, *predicted]))))
    numbers = task.paired(task.targets(truth, classes), task.targets(predicted, classes))
    names = [*classes, NO_LABEL]
    return Counter((names[own], names[taken]) for own, taken in zip(*numbers, strict=True))
