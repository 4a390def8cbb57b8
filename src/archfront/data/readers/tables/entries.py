"""A label table as a listing: a row for each picture, with its path or, as in FER2013, its pixels."""

import math
from collections.abc import Collection, Iterator, Mapping

import numpy as np

from archfront.data.listing import Entry, Hints, Listing, Skipped, split_named
from archfront.data.pictures import Pixels
from archfront.data.readers import columns
from archfront.data.readers.tables.labels import labels_of
from archfront.data.readers.tables.roles import Roles
from archfront.data.readers.tables.table import PIXEL_CELL, Table
from archfront.data.trees import File
from archfront.errors import InputError


class Fields(Mapping[str, str]):
    """One row of some columns. A dict for each of millions of rows would take four times the memory."""

    __slots__ = ("_columns", "_row")

    def __init__(self, columns: dict[str, list[str]], row: int) -> None:
        self._columns, self._row = columns, row

    def __getitem__(self, name: str) -> str:
        return self._columns[name][self._row]

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)


def listed(table: Table, roles: Roles, own_split: str, hints: Hints, known: Collection[str]) -> Listing:
    """`own_split` takes the rows that state none. `known` are the classes of the other splits."""
    labels, separator = labels_of(table, roles.labels, known, hints)
    listing = Listing(columns=roles.names(table), notes=[*table.notes, *roles.splits.notes], separator=separator)
    rest = roles.rest(table)
    likely_split = own_split if own_split != "train" else split_named(table.path) or "train"
    by_annotation = columns.named(table.names, {"annotationid"})  # Label Studio has a row for each annotator
    seen = set()
    for row, (cell, label) in enumerate(zip(table.columns[roles.image], labels, strict=True)):
        split = roles.splits.of_rows[row] if roles.splits.of_rows else ""
        is_answered = label or (separator and all(table.columns[column][row] for column in by_annotation))
        if not cell or not is_answered or split is None:
            fault = "is marked for no split" if cell and is_answered else "lacks its image or its label"
            found = table.matches(cell)
            name = found[0][0] if len(found) == 1 else cell[:200] or table.where(row)
            listing.skipped.append(Skipped(name, f"{table.where(row)} {fault}"))
            continue
        name, picture = _picture(table, row, cell, split or likely_split)
        if hints.admits(name) and (name, label) not in seen:
            group = None if roles.group is None else table.columns[roles.group][row] or None
            fields = Fields(rest, row) if rest else None
            listing.entries.append(Entry(name, picture, label, split or own_split, group, fields))
            if by_annotation:
                seen.add((name, label))
    return listing


def _picture(table: Table, row: int, cell: str, split: str) -> tuple[str, File | Pixels]:
    where = table.where(row)
    if PIXEL_CELL.fullmatch(cell):
        values = np.array(cell.split(), np.int16)
        side = math.isqrt(len(values))
        if side**2 != len(values) or values.max() > 255:
            raise InputError(f"{where}: {len(values)} pixels up to {values.max()} are not a square 8-bit grey image")
        return where, values.astype(np.uint8).reshape(side, side, 1)
    found = table.matches(cell)
    if len(found) > 1:
        found = [file for file in found if split in map(split_named, file[0].split("/")[:-1])] or found
    if not found:
        raise InputError(f"{where}: {cell[:200]} not found in or below the table's folder. Correct or delete the row")
    if len(found) > 1:
        raise InputError(f"{where}: {cell} could be {found[0][0]} or {found[1][0]}. Give its path from the table")
    return found[0]
