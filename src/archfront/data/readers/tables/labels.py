"""Each row's labels, from a column of classes or from indicator columns."""

import json
import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from archfront.data.labels import joined, unlisted
from archfront.data.listing import Hints, class_key, composed
from archfront.data.readers.columns import plain
from archfront.data.readers.tables.answers import yes_rows
from archfront.data.readers.tables.table import Table
from archfront.errors import InputError
from archfront.task import JOIN

UNLABELLED = {"unlabeled", "unlabelled"}  # Roboflow's column for the pictures that have no class
LIST = re.compile(r"""(?:\{\s*["']choices["']\s*:\s*)?\[(.*)\]\s*\}?""", re.DOTALL)
ITEM = re.compile(r"""\s*(?:("(?:[^"\\]|\\.)*")|'([^']*)'|([^,]+))""")
RARE_IN_NAMES = "|;"


class Labels(NamedTuple):
    of_rows: list[str]  # empty for a row without any
    separator: str | None  # as in a `Listing`

    @classmethod
    def of(cls, rows: Sequence[Sequence[str]], separator: str | None) -> "Labels":
        if not separator and max(map(len, map(set, rows)), default=0) < 2:
            return cls([row[0] if row else "" for row in rows], None)
        return cls([*map(joined, rows)], separator or JOIN)


def labels_of(table: Table, columns: Sequence[int], known: Collection[str], hints: Hints) -> Labels:
    """`known` are the classes of the other splits."""
    if len(columns) > 1:
        return _from_indicators(table, columns, hints)
    if hints.single_label:
        return Labels(list(table.columns[columns[0]]), None)
    return _from_cells(table, columns[0], known, hints.label_separator)


def _from_indicators(table: Table, columns: Sequence[int], hints: Hints) -> Labels:
    rows: list[list[str]] = [[] for _ in table.lines]
    for column in columns:
        for row in yes_rows(table, column) if plain(table.names[column]) not in UNLABELLED else ():
            rows[row].append(table.names[column])
            if hints.single_label and len(rows[row]) > 1:
                raise InputError(
                    f"{table.where(row)} has several labels, {rows[row][0]!r} and {rows[row][1]!r}: leave out "
                    "--single-label, or name the columns that exclude each other, as in --label-column 'a,b,c'"
                )
    return Labels.of(rows, hints.label_separator)


def _from_cells(table: Table, column: int, known: Collection[str], asked: str | None) -> Labels:
    cells, counts = table.columns[column], table.counts.get(column, Counter())
    lists = {cell: items for cell in counts if (items := _items(cell)) is not None}
    keys = [[*map(class_key, items)] for items in lists.values()]
    places = zip(lists, keys, unlisted(keys, ("0", "1")), strict=True)
    lists |= {cell: [*map(str, own)] for cell, key, own in places if own is not key}
    plain_cells = [] if lists or table.names[column] in table.declared else list(counts)
    expected = [asked, *RARE_IN_NAMES] if asked else []
    separator = next((each for each in expected if any(each in cell for cell in plain_cells)), None)
    if not separator and (separator := _separator(plain_cells, known)) == " ":
        row = next(row for row, cell in enumerate(cells) if " " in class_key(cell))
        raise InputError(
            f"{table.where(row)}: {cells[row][:80]!r} could be one label or several. "
            "Add --label-separator ' ' if spaces part the labels, or --single-label if each cell is one class"
        )
    parts = {cell: cell.split(separator.strip() or None) if separator else [cell] for cell in counts} | lists
    return Labels.of([parts.get(cell, []) for cell in cells], separator or asked)


def _items(cell: str) -> list[str] | None:
    """The labels in a list as JSON or Python writes it."""
    if not (found := LIST.fullmatch(cell)):
        return None
    matches = ITEM.findall(found[1].strip())
    items = [(_unquoted(as_json) if as_json else "".join(rest)).strip() for as_json, *rest in matches]
    is_name = len(items) == 1 and matches[0][2] and not items[0].isdecimal()  # such as [unknown]
    return None if is_name else items


def _unquoted(text: str) -> str:
    try:
        return composed(json.loads(text, strict=False)).replace("\0", "")
    except ValueError:  # a backslash that escapes nothing
        return text[1:-1]


def _separator(cells: Collection[str], known: Collection[str]) -> str | None:
    """That which joins labels in these cells. Names have separators too, so the column as a whole decides."""
    whole = set(map(class_key, [*cells, *known]))
    for separator in "|;, ":
        parted = {cell: [*map(class_key, filter(str.strip, class_key(cell).split(separator)))] for cell in cells}
        several = {cell: parts for cell, parts in parted.items() if len(set(parts)) > 1}
        # A part is a label if it also stands alone, or comes first in one cell and last in another.
        labels = whole | ({parts[0] for parts in several.values()} & {parts[-1] for parts in several.values()})
        if separator in RARE_IN_NAMES:  # so one known part is enough
            evident = [cell for cell, parts in several.items() if not labels.isdisjoint(parts)]
        else:  # `hot dog` beside `dog` is a name
            evident = [cell for cell, parts in several.items() if labels.issuperset(parts)]
        if (evident and len(evident) >= len(several) / 2) or _are_tags(list(several.values())):
            return separator
    return None


def _are_tags(lists: list[list[str]]) -> bool:
    """Tags that never stand alone still show: a few of them come in many sets of many sizes."""
    tags = {tag for parts in lists for tag in parts}
    return len(lists) > 2 * len(tags) and len(set(map(len, lists))) > 2
