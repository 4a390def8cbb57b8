"""Features cut into conditions that a trial meets or does not."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from archfront.report.contrasts import Mask
from archfront.report.features import Feature
from archfront.report.influence import centred_ranks
from archfront.report.records import Floats

MIN_SIDE = 5  # trials that meet a condition, and trials that do not
CUTS = 0.1, 0.25, 0.5, 0.75, 0.9  # quantiles of a number
MAX_OPTIONS = 20  # of one choice, the most frequent


@dataclass(frozen=True, eq=False)
class Condition:
    """That a feature lies from `low` to `high`, or outside that. For a choice, both are the code of one option."""

    feature: Feature
    low: float
    high: float
    inside: bool = True

    def admits(self, values: Floats) -> Mask:
        return ~np.isnan(values) & (((values >= self.low) & (values <= self.high)) == self.inside)

    @cached_property
    def holds(self) -> Mask:
        return self.admits(self.feature.values)

    @property
    def opposite(self) -> "Condition":
        if len(self.feature.options or ()) == 2:
            return Condition(self.feature, 1 - self.low, 1 - self.low)
        return replace(self, inside=not self.inside)

    @property
    def advice(self) -> str:
        name, options = self.feature.name, self.feature.options
        if not options:
            return f"Keep {name} {self._range}"
        return (
            f"Set {name} to {options[int(self.low)]}" if self.inside else f"Avoid {options[int(self.low)]} for {name}"
        )

    def __str__(self) -> str:
        name, options = self.feature.name, self.feature.options
        return f"{name} is " + (("" if self.inside else "not ") + options[int(self.low)] if options else self._range)

    @property
    def _range(self) -> str:
        if self.low == -math.inf:
            return f"{'at or below' if self.inside else 'above'} {self.high:,.15g}"
        return f"{'within' if self.inside else 'outside'} {self.low:,.15g} to {self.high:,.15g}"


def conditions_on(feature: Feature, cuts: Sequence[float] = CUTS) -> list[Condition]:
    """One side of each way to split the trials."""
    if not feature.varies:
        return []
    most = np.sum(~np.isnan(feature.values)) - MIN_SIDE
    distinct: dict[bytes, Condition] = {}
    for condition in _choices(feature, feature.options) if feature.options else _ranges(feature, cuts):
        if MIN_SIDE <= condition.holds.sum() <= most:
            distinct.setdefault(condition.holds.tobytes(), condition)
    return list(distinct.values())


def effects(feature: Feature) -> list[Floats]:
    """Columns that between them can follow most ways in which a feature acts."""
    ranks = centred_ranks(feature.values) / len(feature.values)
    masks = [np.isnan(feature.values), *(condition.holds for condition in conditions_on(feature))]
    return [ranks, ranks**2, ranks**3, *(mask.astype(float) for mask in masks)]


def _choices(feature: Feature, options: list[str]) -> Iterator[Condition]:
    codes, counts = np.unique(feature.values[~np.isnan(feature.values)], return_counts=True)
    for code in [0] if len(options) == 2 else codes[np.argsort(-counts, kind="stable")[:MAX_OPTIONS]]:
        yield Condition(feature, code, code)


def _ranges(feature: Feature, quantiles: Sequence[float]) -> Iterator[Condition]:
    # Rounded before use, so that the sentence and its evidence speak of the same trials.
    cuts = [_rounded(cut, feature.values) for cut in np.nanquantile(feature.values, quantiles, method="lower")]
    yield from (Condition(feature, -math.inf, cut) for cut in cuts)
    if len(cuts) > 3:
        yield Condition(feature, cuts[1], cuts[-2])


def _rounded(cut: float, values: np.ndarray) -> float:
    """To three digits, or as many more as it takes to move the cut past few trials."""
    candidates = (float(f"{cut:.{digits}g}") for digits in range(3, 16))
    return next((each for each in candidates if abs(np.mean(values <= each) - np.mean(values <= cut)) <= 0.03), cut)
