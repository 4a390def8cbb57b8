"""Pareto fronts. Every objective is minimised."""

from collections.abc import Sequence

import moocore
import numpy as np

from archfront.optimize.parameters import Floats


def front_rows(values: Floats | Sequence[Sequence[float]]) -> list[int]:
    """The rows that no other row dominates, by rising first objective."""
    table = np.asarray(values, float)
    if not len(table):
        return []
    best = table[:, 0] == table.min() if table.shape[1] == 1 else moocore.is_nondominated(table, keep_weakly=True)
    return sorted(np.flatnonzero(best).tolist(), key=lambda row: table[row].tolist())


def hypervolume(values: Floats, reference: Floats) -> float:
    """The volume that the rows dominate below `reference`."""
    return float(moocore.hypervolume(values, ref=reference))
