"""The standard against chance that every rule of a report is held to.

Many conditions are tried, so the strongest always looks good. It is therefore held against the strongest that turns up
when the results are shuffled among the trials (Westfall and Young's max-T test).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import orth

from archfront.report.contrasts import Mask
from archfront.report.features import Feature
from archfront.report.records import Floats, Record

FALSE_ALARMS = 0.01  # the chance that pure noise gives a page any rule of one kind
SHUFFLES = 1999
BATCH = 100  # shuffles at a time: on noise, the first batch mostly settles that nothing can pass
MIN_TRIALS = 20
LENGTH = "seconds"  # the default search lengthens its trials as it goes, which must not be credited to their designs


class Significant(NamedTuple):
    column: int
    strength: float  # its partial correlation with the results
    p_value: float  # corrected for all the comparisons


def trial_lengths(record: Record, features: Sequence[Feature]) -> list[Feature]:
    """The feature that a run varied by its own plan, if there is one."""
    return [feature for feature in features if record.run and feature.name == LENGTH and feature.varies]


def significant(results: Floats, masks: Mask, explained: Sequence[Floats], tests: int = 1) -> list[Significant]:
    """The columns of `masks` that go with the results more closely than chance and `explained` account for.

    The strongest comes first. `tests` is the number of such calls that share the false alarms.
    """
    if len(results) < MIN_TRIALS or not masks.size:
        return []
    basis = orth(np.column_stack([np.ones(len(results)), *explained]), rcond=1e-10)
    target, columns = _residuals(results[:, None], basis)[:, 0], _residuals(masks, basis)
    strengths, rng = target @ columns, np.random.default_rng(0)
    as_strong = np.ones(len(strengths))  # the real results count as one shuffle
    for done in range(0, SHUFFLES, BATCH):
        shuffled = rng.permuted(np.tile(target, (min(BATCH, SHUFFLES - done), 1)), axis=1)
        # Shuffled results must be fitted again like the real ones (Freedman and Lane), or they would look too weak.
        unexplained = np.sqrt((1 - np.square(shuffled @ basis).sum(1)).clip(1e-6))
        by_chance = np.sort(np.abs(shuffled @ columns).max(1) / unexplained)
        as_strong += len(by_chance) - np.searchsorted(by_chance, np.abs(strengths) - 1e-5)
        p_values = tests * as_strong / (1 + SHUFFLES)
        if p_values.min() > FALSE_ALARMS:
            return []
    passed = [Significant(int(n), strengths[n], float(p_values[n])) for n in np.flatnonzero(p_values <= FALSE_ALARMS)]
    return sorted(passed, key=lambda each: -abs(each.strength))


def _residuals(columns: Floats | Mask, basis: Floats) -> Floats:
    """What the basis leaves of each column, at length one. Of a column that it explains whole, nothing."""
    left = basis @ (basis.T @ columns)
    np.subtract(columns, left, out=left)
    lengths = np.sqrt(np.einsum("ij,ij->j", left, left))
    left /= np.where(lengths > 1e-4, lengths, np.inf)
    return left.astype(np.float32)
