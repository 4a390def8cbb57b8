"""What was read, as plain data."""

from collections import defaultdict
from typing import Any

import numpy as np

from archfront.data.dataset import Dataset
from archfront.data.grouping.links import Scope, merged, numbered
from archfront.data.labels import names_in
from archfront.data.splits import Rows


def summarised(dataset: Dataset) -> dict[str, Any]:
    by_split, splits, relatives = dataset.class_counts, dataset.splits, dataset.relatives
    families = relatives.families
    sizes = np.bincount(relatives.groups[np.concatenate(list(splits.values()))])
    return {
        "classes": {name: sum(counts.values()) for name, counts in by_split.items()},
        "splits": {name: len(rows) for name, rows in splits.items()},
        "classes_by_split": by_split,
        "held_out": dataset.held_out,
        "shape": list(dataset.format.shape),
        "levels": dataset.format.levels,
        "band_levels": dataset.format.band_levels,
        "several_labels": dataset.task.several,
        "imbalance": float(dataset.imbalance),
        "groups": int(np.sum(sizes > 1)),
        "grouped_images": int(sizes[sizes > 1].sum()),
        "grouped_by": sorted(relatives.reasons, key=relatives.reasons.__getitem__, reverse=True),
        "validation_copies": int(np.isin(families[splits["validation"]], families[splits["train"]]).sum()),
        "test_copies": len(dataset.familiar),
        "test_relatives": _test_relatives(dataset),
        "unscored_classes": unscored_classes(dataset),
        "gives_score": gives_score(dataset),
        "conflicts": [
            [{"path": dataset.entries[row].name, "label": dataset.entries[row].label} for row in rows]
            for rows in conflicting_rows(dataset)
        ],
        "columns": dataset.columns,
        "notes": dataset.notes,
        "skipped": [item._asdict() for item in dataset.skipped],
    }


def unscored_classes(dataset: Dataset) -> list[str]:
    """Those whose test images all have relatives in training."""
    fresh = np.setdiff1d(dataset.splits["test"], dataset.familiar)
    return sorted(_names(dataset, dataset.familiar) - _names(dataset, fresh))


def gives_score(dataset: Dataset) -> bool:
    """Where relatives leave a single class to test on, a model that always names it would score 100%."""
    unscored = unscored_classes(dataset)
    return not unscored or len(_names(dataset, dataset.splits["test"])) - len(unscored) > 1


def image_rows(dataset: Dataset) -> list[tuple[str, str, str, int]]:
    """Each image's path, label, split and group, in the order of the source."""
    splits = {row: name for name, rows in dataset.splits.items() for row in rows.tolist()}
    rows = sorted(splits)
    groups = numbered(dataset.relatives.groups[rows].tolist()) + 1
    return [
        (dataset.entries[row].name, dataset.entries[row].label, splits[row], group)
        for row, group in zip(rows, groups.tolist(), strict=True)
    ]


def _names(dataset: Dataset, rows: Rows) -> set[str]:
    return set(names_in((dataset.entries[row] for row in rows), dataset.task))


def _test_relatives(dataset: Dataset) -> list[dict[str, str]]:
    """With the very image that gave it away, where that is known, and else any of its family."""
    relatives, known = dataset.relatives, dataset.known
    pairs = dict(Scope(dataset.familiar, known).sharing(relatives.families).tolist())
    direct = relatives.links[np.isin(relatives.links[:, 0], dataset.familiar) & np.isin(relatives.links[:, 1], known)]
    pairs |= dict(direct[::-1].tolist())
    return [
        {"path": dataset.entries[row].name, "relative": dataset.entries[other].name} for row, other in pairs.items()
    ]


def conflicting_rows(dataset: Dataset) -> list[list[int]]:
    """For each picture that stands under several labels, its files."""
    links, pictures = dataset.relatives.conflicts, defaultdict(list)
    same = merged(np.arange(len(dataset.entries)), links)
    for row in np.unique(links).tolist():
        pictures[same[row]].append(row)
    return list(pictures.values())
