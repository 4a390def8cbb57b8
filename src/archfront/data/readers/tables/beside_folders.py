"""Tables that stand beside class folders: they may label what the folders do not, or say otherwise."""

import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress

from archfront.data.listing import Hints, Listing, class_key, folder_split, split_named, splits_among
from archfront.data.readers import columns
from archfront.data.readers.tables.entries import Fields, listed
from archfront.data.readers.tables.exports import find_tables, pictures_in, table_paths
from archfront.data.readers.tables.labels import labels_of
from archfront.data.readers.tables.roles import (
    BOOKKEEPING,
    IDS,
    LABEL_NAMES,
    columns_of_classes,
    image_column,
    one_hot_columns,
    roles_of,
)
from archfront.data.readers.tables.splits import NO_COLUMN, stated_splits
from archfront.data.readers.tables.table import Table
from archfront.data.trees import Tree
from archfront.errors import InputError

EXPORT_NAME = re.compile(r"/(?:metadata|_classes|labels)\.\w+$", re.IGNORECASE)  # tools put these among the pictures


def reconciled(by_folder: Listing, tree: Tree, hints: Hints) -> Listing | None:
    """The folders' listing, with what tables add to it. None where the user chose a table's labels instead."""
    labels = {entry.name: entry.label for entry in by_folder.entries}
    loose = {skipped.path: split for skipped in by_folder.skipped if (split := folder_split(skipped.path))}
    class_folders = set(map(posixpath.dirname, labels))
    paths = [p for p in table_paths(tree, hints) if posixpath.dirname(p) not in class_folders or EXPORT_NAME.search(p)]
    tables, faults = find_tables(tree, paths, hints)
    for path, fault in faults.items():
        if split_named(path) in set(loose.values()):
            raise fault
    pictures = {table: pictures_in(table, hints) for table in tables}
    flat = [table for table in tables if not loose.keys().isdisjoint(pictures[table])]
    rivals = [table for table in tables if not labels.keys().isdisjoint(pictures[table])]
    chosen = bool(hints.label_column or hints.image_column or hints.split_column not in (None, NO_COLUMN))
    if chosen and (rivals or not flat):
        return None
    for table in rivals:
        if _contradicts(table, pictures[table], labels, among=posixpath.dirname(table.path) in class_folders):
            raise InputError(
                f"the table {table.path} sorts the pictures otherwise than their folders do. Take its labels with "
                "--label-column NAME (or --image-column NAME, if they are one-hot), "
                f"or the folders' with --exclude '{table.path}'"
            )
    if rivals:
        _add_columns(by_folder, {table: pictures[table] for table in rivals}, hints)
    classes = set(labels.values())
    for table in flat:
        if chosen or columns_of_classes(table, table.counts, classes):
            _add_flat_split(by_folder, listed(table, roles_of(table, hints, classes), "train", hints, classes), loose)
    return by_folder


def _add_flat_split(by_folder: Listing, by_table: Listing, loose: dict[str, str]) -> None:
    """The folder that a picture lies in gives its split."""
    entries = [entry._replace(split=loose.pop(entry.name)) for entry in by_table.entries if entry.name in loose]
    taken = {entry.name for entry in entries}
    by_folder.skipped = [skipped for skipped in by_folder.skipped if skipped.path not in taken]
    by_folder.extend(Listing(entries, columns=by_table.columns, notes=by_table.notes))


def _add_columns(by_folder: Listing, pictures: dict[Table, list[str]], hints: Hints) -> None:
    """A table that agrees with the folders may still tell which pictures are of one patient."""
    fields: dict[str, Fields] = {}
    unsplit = all(entry.split == "train" for entry in by_folder.entries)
    for table, names in pictures.items():
        label_columns = columns.named(table.names, LABEL_NAMES)
        rest = {table.names[c]: table.columns[c] for c in table.counts if c not in label_columns}
        with suppress(InputError):
            rest.pop(table.names[image_column(table, hints)], None)
            if hints.group_column:
                group = columns.asked_for(table.names, hints.group_column, table.place)
                by_folder.columns["group"] = table.names[group]
        others = [c for c in table.counts if table.names[c] in rest]
        try:
            if unsplit and (stated := stated_splits(table, others, hints.split_column, label_is_named=True).columns):
                by_folder.notes.append(
                    f"The splits in {table.place} are not used, as the folders give the classes. "
                    f"To read the table instead, add --split-column {table.names[stated[0]]!r}."
                )
        except InputError as doubt:
            by_folder.notes.append(f"{doubt}.")
        fields |= {name: Fields(rest, row) for row, name in enumerate(names)}
    for row, entry in enumerate(by_folder.entries):
        if own := fields.get(entry.name):
            named = own.get(by_folder.columns["group"]) if "group" in by_folder.columns else None
            by_folder.entries[row] = entry._replace(fields=own, group=named or None)


def _contradicts(table: Table, pictures: list[str], labels: dict[str, str], among: bool) -> bool:
    """Whether the table names most of the labelled pictures, and has columns of classes but none that matches.

    A table `among` the pictures of a class speaks of that folder only, and counts only by a column of labels.
    """
    rows = [row for row, name in enumerate(pictures) if name in labels]
    if not among and len(rows) < len(labels) / 2:
        return False
    folders = [class_key(labels[pictures[row]]) for row in rows]
    by_column = ([class_key(cells[row]) for row in rows] for cells in _sortings(table, among))
    sortings = [cells for cells in by_column if 1 < len(set(cells)) <= len(cells) / 2]
    sortings = [cells for cells in sortings if not all(splits_among(set(cells) - {""}, loosely=False).values())]
    return bool(sortings) and not any(
        len(set(zip(folders, cells, strict=True))) == len(set(folders)) == len(set(cells)) for cells in sortings
    )


def _sortings(table: Table, among: bool) -> Iterator[list[str]]:
    for column in columns.named(table.names, LABEL_NAMES) if among else table.counts:
        if not any(pattern.fullmatch(columns.plain(table.names[column])) for pattern in (BOOKKEEPING, IDS)):
            yield table.columns[column]
    if one_hot := one_hot_columns(table, table.counts):
        with suppress(InputError):
            yield labels_of(table, one_hot, (), Hints()).of_rows
