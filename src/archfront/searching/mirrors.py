"""Which flips suit the data. A wrong one would change labels, so none is used without evidence."""

import math
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from archfront.model.saved import SavedModel
from archfront.runs.measures import class_errors
from archfront.searching.evidence import Evidence
from archfront.searching.workshop import Workshop
from archfront.training.recipe import FLIP_AXES
from archfront.workers.jobs import Predict

MIRRORED_IMAGES, MIRRORED_BYTES = 2000, 2**27
# Below the first, trials are too near chance to show harm. Below the second, a model's indifference shows nothing.
MIN_SKILL, TELLING_SKILL = 0.1, 0.25
MIN_SWAPPED = 2  # images, each way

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
        mostly = (counts >= MIN_SWAPPED) & (2 * counts > np.bincount(self.truth[known])[pairs[0]])
        turns_into = dict(pairs.T[mostly & (pairs[0] != pairs[1])].tolist())
        return any(turns_into.get(other) == label for label, other in turns_into.items())

    @property
    def skill(self) -> float:
        """From 0 for guessing to 1, with all classes weighed alike."""
        recalls = 1 - class_errors(self.plain, self.truth)
        return float(recalls.sum() - 1) / max(len(recalls) - 1, 1)

    @property
    def goes_unnoticed(self) -> bool:
        plain, flipped = self.plain == self.truth, self.flipped == self.truth
        lost, won = int(np.sum(plain & ~flipped)), int(np.sum(~plain & flipped))
        return self.skill >= TELLING_SKILL and lost - won <= 2 * math.sqrt(lost + won)  # McNemar's test


def reflector(shop: Workshop, unflipped: SavedModel) -> Callable[..., Reflection]:
    """From the axes to flip to what `unflipped`, the best model that trained without flips, makes of that."""
    rows = shop.scored[: min(MIRRORED_IMAGES, MIRRORED_BYTES // shop.dataset.images[0].size)]
    images = shop.dataset.images[rows]

    @cache
    def guesses(*axes: int) -> Labels:
        return shop.predicted(Predict(unflipped, np.flip(images, axes).copy())).argmax(1)

    return lambda *axes: Reflection(shop.dataset.targets[rows], guesses(), guesses(*axes))


def suitable_flips(
    fixed: Mapping[str, Any], evidence: Evidence, reflected: Callable[..., Reflection], scarce: bool
) -> dict[str, bool]:
    """Of those that the space leaves open."""

    def suits(flip: str) -> bool:
        reflection = reflected(FLIP_AXES[flip])
        # Upside-down images are more to learn, which pays only where there are too few to fill the time.
        usually_helps = flip == "horizontal_flip" or scarce
        presumed = usually_helps and evidence.is_harmless(flip) and reflection.skill >= MIN_SKILL
        ruled_out = reflection.swaps_classes or evidence.harms(flip)
        return not ruled_out and (reflection.goes_unnoticed or evidence.helps(flip) or presumed)

    flips = {name: suits(name) for name in FLIP_AXES if name in evidence.start}
    both = all(flips.get(name, fixed.get(name)) for name in FLIP_AXES)
    if flips and both and reflected(*FLIP_AXES.values()).swaps_classes:  # together they turn a 6 into a 9
        flips[[*flips][-1]] = False
    return flips
