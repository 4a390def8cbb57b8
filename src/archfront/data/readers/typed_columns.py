"""Columns whose values have types, from Parquet or from Python, as the cells and roles of a label table."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from archfront.data.listing import Hints
from archfront.data.readers import columns
from archfront.data.readers.arrays import label_lists
from archfront.data.readers.tables.roles import LABEL_NAMES, NoLabels, Roles, roles_of
from archfront.data.readers.tables.table import Table
from archfront.errors import InputError


def cells_of(values: Sequence[Any], class_names: dict[int, str] | None) -> list[str]:
    """If some values are several labels, all are written as lists. Equal cells share one string."""
    keys = [(*value,) if isinstance(value, list | set) or getattr(value, "ndim", 0) > 0 else value for value in values]
    try:
        distinct = dict.fromkeys(keys)
    except TypeError:
        raise InputError("a column of labels holds nested values: choose another with --label-column") from None
    rows = label_lists(distinct, class_names)
    if max(map(len, rows), default=0) > 1:
        cells = (json.dumps(row, ensure_ascii=False) if row else "" for row in rows)
    else:
        cells = ("".join(row).strip() for row in rows)
    return [*map(dict(zip(distinct, cells, strict=True)).__getitem__, keys)]


def may_list_labels(names: list[str], hints: Hints, place: str) -> set[str]:
    """The columns whose lists are read. Those of others are boxes, captions and the like."""
    if hints.label_column and "," not in hints.label_column:
        return {names[columns.asked_for(names, hints.label_column, place)]}
    usual = columns.named(names, columns.LABEL_NAMES) or columns.named(names, {"tags"})
    return {names[column] for column in usual}


def roles_beside(table: Table, image: str, hints: Hints) -> Roles:
    try:
        return roles_of(table, replace(hints, image_column=image, label_column=_label_column(table, hints)))
    except NoLabels:
        raise InputError(
            f"{table.place} has no column that holds labels among {', '.join(table.names)}: name it with --label-column"
        ) from None


def _label_column(table: Table, hints: Hints) -> str | None:
    """Declared class names single out a column where the columns' own names do not. Otherwise, as in any table."""
    names = table.names
    taken = {columns.asked_for(names, hints.group_column, table.place)} if hints.group_column else set()
    taken.update(columns.named(names, {columns.plain(hints.split_column or "split")}))
    declared = [c for c, name in enumerate(names) if name in table.declared and c not in taken]
    if hints.label_column or not declared:
        return hints.label_column
    usual = [c for c in columns.named(names, LABEL_NAMES) if c in table.counts and c not in taken]
    plainest = [c for c in columns.named(names, {"label", "labels"}) if c in usual]
    candidates = plainest or [c for c in usual if c in declared] or usual or declared
    return names[columns.the_only(names, candidates, "label", table.place)]
