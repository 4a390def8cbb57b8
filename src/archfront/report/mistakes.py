"""Which classes the final model takes for which, on the test split."""

from collections import Counter
from typing import NamedTuple

from archfront.data.listing import natural_order

MAX_CLASSES = 100  # in a matrix that can still be read


class Confusion(NamedTuple):
    classes: list[str]
    counts: list[list[int]]  # a row for each true class, a column for each predicted one
    images: list[int]  # of each true class
    left_out: int  # classes


def confused_pairs(counts: Counter[tuple[str, str]]) -> list[tuple[tuple[str, str], int]]:
    """The true and the predicted class, with their count. Most frequent first."""
    return [((truth, guess), count) for (truth, guess), count in counts.most_common() if truth != guess]


def confusion(counts: Counter[tuple[str, str]]) -> Confusion:
    """Of very many classes, those in the most frequent mistakes."""
    images = Counter(truth for truth, _ in counts.elements())
    pairs = [*(pair for pair, _ in confused_pairs(counts)), *counts]
    every = list(dict.fromkeys(name for pair in pairs for name in pair))
    classes = sorted(every[:MAX_CLASSES], key=natural_order)
    matrix = [[counts[truth, guess] for guess in classes] for truth in classes]
    return Confusion(classes, matrix, [images[name] for name in classes], len(every) - len(classes))
