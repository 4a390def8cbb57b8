"""Which flips suit the data. A wrong one would change labels, so none is used without evidence."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from archfront.model.saved import SavedModel
from archfront.searching import scaling
from archfront.searching.evidence import Evidence
from archfront.searching.workers.jobs import Predict
from archfront.searching.workshop import Workshop
from archfront.training.recipe import FLIP_AXES

MIRRORED_IMAGES, MIRRORED_BYTES = 2000, 2**27
LEAST_SKILL = 0.25  # of the way from guessing to perfect: below it a model says nothing about mirrors
LEAST_SWAPPED = 2  # images, each way

Labels = NDArray[np.intp]


class Reflection(NamedTuple):
    """What a model that never trained with a flip makes of validation images, as they are and flipped."""

    truth: Labels
    plain: Labels
    flipped: Labels

    @property
    def swaps_classes(self) -> bool:
        """Whether two classes are each other's mirror image, as left and right arrows are.

        Among many classes, one such pair costs a short trial too little to show in its error.
        """
        known = self.plain == self.truth
        pairs, counts = np.unique([self.truth[known], self.flipped[known]], axis=1, return_counts=True)
        mostly = (counts >= LEAST_SWAPPED) & (2 * counts > np.bincount(self.truth[known])[pairs[0]])
        turns_into = dict(pairs.T[mostly & (pairs[0] != pairs[1])].tolist())
        return any(turns_into.get(other) == label for label, other in turns_into.items())

    @property
    def goes_unnoticed(self) -> bool:
        plain, flipped = self.plain == self.truth, self.flipped == self.truth
        guessing = np.bincount(self.truth).max() / len(self.truth)
        lost, won = np.sum(plain & ~flipped), np.sum(~plain & flipped)
        skilled = plain.mean() >= guessing + LEAST_SKILL * (1 - guessing)
        return bool(skilled and lost - won <= 2 * math.sqrt(lost + won))  # McNemar's test


def suits(flip: str, evidence: Evidence, shop: Workshop, unflipped: SavedModel | None) -> bool:
    """`unflipped` is the best model that trained without this flip. If none was good enough to keep, the flip helps."""
    if unflipped is None:
        return True
    reflection = _reflected(shop, unflipped, FLIP_AXES[flip])
    if reflection.swaps_classes:
        return False
    # Upside-down images are more to learn, which pays only where there are too few to fill the time.
    usually_helps = flip == "horizontal_flip" or scaling.is_scarce(shop.staged.training)
    return reflection.goes_unnoticed or evidence.helps(flip) or (usually_helps and evidence.is_harmless(flip))


def _reflected(shop: Workshop, model: SavedModel, axis: int) -> Reflection:
    rows = shop.scored[: min(MIRRORED_IMAGES, MIRRORED_BYTES // shop.dataset.images[0].size)]
    images = shop.dataset.images[rows]
    plain, flipped = (shop.predicted(Predict(model, view.copy())).argmax(1) for view in (images, np.flip(images, axis)))
    return Reflection(shop.dataset.targets[rows], plain, flipped)
