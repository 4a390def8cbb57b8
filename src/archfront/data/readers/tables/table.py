"""A file's sheets as tables: the header and the body, without titles, notes and totals."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from archfront.data.pictures import is_picture
from archfront.data.readers import columns
from archfront.data.readers.tables.cells import MAX_TITLE_ROWS, SAMPLED_ROWS, Row, Sheet, check_cells, read_delimited
from archfront.data.readers.tables.finder import Finder, Match
from archfront.data.readers.tables.records import read_records
from archfront.data.readers.tables.workbooks import read_workbook
from archfront.data.trees import File
from archfront.errors import InputError

FORMATS: dict[str, Callable[[File, str, str | None], list[Sheet]]] = {
    **dict.fromkeys([".csv", ".tsv", ".txt"], read_delimited),
    **dict.fromkeys([".json", ".jsonl", ".ndjson"], read_records),
    **dict.fromkeys([".xlsx", ".xlsm"], read_workbook),
}
SUFFIXES = tuple(FORMATS)
PIXEL_CELL = re.compile(r"[0-9]{1,3}(?: +[0-9]{1,3}){15,}")
TOTAL = re.compile(r"(?:grand )?(?:totals?|sum)\b", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Table:
    place: str  # for messages
    path: str  # in the finder's tree
    title: str  # of its sheet in a workbook
    names: list[str]
    columns: list[list[str]]
    lines: list[int]
    holds_picture: Callable[[str], bool]
    matches: Callable[[str], list[Match]]
    notes: Sequence[str]
    # The columns whose classes have declared names. Such a name is one class, whatever commas it has.
    declared: Collection[str] = field(default=(), kw_only=True)

    @cached_property
    def counts(self) -> dict[int, Counter[str]]:
        """How often each column holds each text. Empty cells, and columns of nothing else, are left out."""
        counts = (Counter(filter(None, cells)) for cells in self.columns)
        return {column: count for column, count in enumerate(counts) if count}

    def sample(self, column: int) -> list[str]:
        return list(filter(None, self.columns[column][:: max(1, len(self.lines) // SAMPLED_ROWS)]))

    def where(self, row: int) -> str:
        return f"{self.place}, row {self.lines[row]}"


def format_of(path: str) -> Callable[[File, str, str | None], list[Sheet]]:
    return FORMATS["." + path.casefold().rpartition(".")[2]]


def read_tables(file: File, path: str, place: str, finder: Finder, encoding: str | None) -> Iterator[Table]:
    """The sheets that name pictures. Other text, such as a list of classes, gives none."""
    folder = posixpath.dirname(path)

    def matches(cell: str) -> list[Match]:
        return finder.matches(cell, folder) if cell else []

    def plainly(cell: str) -> bool:
        return is_picture(cell) or bool(PIXEL_CELL.fullmatch(cell))

    def by_id(cell: str) -> bool:
        return bool(matches(cell))

    sheets = format_of(path)(file, place, encoding)
    for rows, title, notes in sheets:
        own_place = f"{place}, sheet {title}" if len(sheets) > 1 else place
        for holds_picture in (plainly, by_id):
            starts = (n for n, row in enumerate(rows[:MAX_TITLE_ROWS]) if any(map(holds_picture, row.cells)))
            if (start := next(starts, None)) is not None:
                names, body = _header_and_body(rows, start, holds_picture, own_place)
                cells, lines = _columns(body, len(names)), [row.line for row in body]
                yield Table(own_place, path, title, names, cells, lines, holds_picture, matches, notes)
                break


def _header_and_body(
    rows: list[Row], start: int, holds_picture: Callable[[str], bool], place: str
) -> tuple[list[str], list[Row]]:
    """Above `start`, the first row with a picture, stand titles and, perhaps, the header."""
    width = _width(rows[start])
    above = [row for row in rows[:start] if _filled(row) > 1 and _width(row) >= width]
    usual = columns.LABEL_NAMES | columns.SPLIT_NAMES

    def fitness(row: Row) -> tuple[bool, bool]:
        """A row of units below the header repeats itself."""
        return bool(columns.named(row.cells, usual)), len({*row.cells} - {""}) == _filled(row)

    header = max(reversed(above), key=fitness, default=None)
    count = _width(header or rows[start])
    if count == 1:  # the first picture may just have no label
        count = max(map(_width, rows[start : start + SAMPLED_ROWS]))
    check_cells(len(rows), count, place)
    names = header.cells[:count] if header else [str(column + 1) for column in range(count)]
    body = []
    for row in rows[rows.index(header) + 1 if header else start :]:
        is_remark = _filled(row) == 1 or (row is rows[-1] and TOTAL.match(next(filter(None, row.cells))))
        if is_remark and not any(map(holds_picture, row.cells)):
            continue
        if any(row.cells[count:]):
            raise InputError(
                f"{place}, row {row.line} has {_width(row)} cells where the table has {count} columns: "
                "put quotation marks around a name or label that holds the separator"
            )
        if row.cells[:count] != names:  # tables joined end to end repeat their header
            body.append(row)
    return names, body


def _columns(body: list[Row], count: int) -> list[list[str]]:
    """Equal cells share one string, as the columns outlive the reading."""
    shared: dict[str, str] = {}
    by_column = ((row.cells[column] if column < len(row.cells) else "" for row in body) for column in range(count))
    return [[shared.setdefault(cell, cell) for cell in cells] for cells in by_column]


def _filled(row: Row) -> int:
    return len(row.cells) - row.cells.count("")


def _width(row: Row) -> int:
    return max(column for column, cell in enumerate(row.cells) if cell) + 1
