"""Which classes the final model takes for which, on the test split."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from archfront.data.listing import natural_order

MAX_CLASSES = 100  # in a matrix that can still be read


class Confusion(NamedTuple):
    classes: list[str]
    counts: list[list[int]]  # a row for each true class, a column for each predicted one
    images: list[int]  # of each true class
    left_out: int  # classes


def confused_pairs(predictions: Sequence[Sequence[Any]]) -> list[tuple[tuple[str, str], int]]:
    """The true and the predicted class, with their count. Most frequent first."""
    return Counter((truth, guess) for _, truth, guess, _ in predictions if truth != guess).most_common()


def confusion(predictions: Sequence[Sequence[Any]]) -> Confusion:
    """Of very many classes, those in the most frequent mistakes."""
    counts = Counter((truth, guess) for _, truth, guess, _ in predictions)
    images = Counter(truth for _, truth, _, _ in predictions)
    pairs = [*(pair for pair, _ in confused_pairs(predictions)), *counts]
    every = list(dict.fromkeys(name for pair in pairs for name in pair))
    classes = sorted(every[:MAX_CLASSES], key=natural_order)
    matrix = [[counts[truth, guess] for guess in classes] for truth in classes]
    return Confusion(classes, matrix, [images[name] for name in classes], len(every) - len(classes))
