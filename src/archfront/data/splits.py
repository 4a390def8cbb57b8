"""Stratified, seeded splits that keep each group of images on one side."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.intp]

HELD_OUT_SHARE = 0.2
MAX_TEST_IMAGES = 10_000


def completed(
    given: dict[str, Rows], labels: Rows, groupings: Sequence[Rows], validation_images: int, seed: int
) -> dict[str, Rows]:
    """The splits, with the empty ones held out from the training split as far as that can be done.

    A class that cannot spare a group of the first grouping is parted by the next, and finer, one.
    """
    splits, rng = dict(given), np.random.default_rng(seed)
    for name, most in {"test": MAX_TEST_IMAGES, "validation": validation_images}.items():
        if len(given[name]):
            continue
        share = min(HELD_OUT_SHARE, max(most, 10 * (labels.max() + 1)) / len(splits["train"]))
        for groups in groupings:
            train = splits["train"]
            # The final model trains on the user's validation images too.
            free = train[~np.isin(groups[train], groups[given["validation"]])]
            unserved = free[~np.isin(labels[free], labels[splits[name]])]
            held = hold_out(unserved, labels, groups, share, rng)[1]
            splits["train"], splits[name] = np.setdiff1d(train, held), np.union1d(splits[name], held)
    return splits


def hold_out(
    rows: Rows, labels: Rows, groups: Rows, share: float | NDArray[np.float64], rng: np.random.Generator
) -> tuple[Rows, Rows]:
    """Part `rows` into the rest and about `share` of every class, or each one's own. No class loses its last group."""
    members = defaultdict(list)
    for group, label in zip(groups[rows].tolist(), labels[rows].tolist(), strict=True):
        members[group].append(label)
    left = Counter(labels[rows].tolist())
    wanted = {
        label: (share[label] if isinstance(share, np.ndarray) else share) * count for label, count in left.items()
    }
    taken: set[int] = set()
    served: set[int] = set()

    def take(group: int, counts: Counter[int]) -> None:
        if all(left[label] > count for label, count in counts.items()):
            taken.add(group)
            served.update(counts)
            for label, count in counts.items():
                left[label] -= count
                wanted[label] -= count

    order = rng.permutation(list(members)).tolist()
    for may_overshoot in (False, True):  # first the groups that fit, then any that brings the counts closer
        for group in order:
            if group not in taken and any(wanted[label] > 0.5 for label in members[group]):
                counts = Counter(members[group])
                closer = sum(abs(wanted[label] - count) - abs(wanted[label]) for label, count in counts.items()) < 0
                if closer and (may_overshoot or all(count < wanted[label] + 0.5 for label, count in counts.items())):
                    take(group, counts)
    # A class whose groups are all larger than its share gives up the smallest, so that it is measured at all.
    if unserved := left.keys() - served:
        for group in sorted(order, key=lambda group: len(members[group])):
            if group not in taken and any(label in unserved and label not in served for label in members[group]):
                take(group, Counter(members[group]))
    held = np.isin(groups[rows], list(taken))
    return rows[~held], rows[held]
