"""A table of trials, from any tool: a row for each, with its objectives and its parameters."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from archfront.data.readers.columns import named, plain
from archfront.data.readers.tables.cells import MAX_TITLE_ROWS, Row, read_delimited
from archfront.errors import InputError
from archfront.report import numbers
from archfront.report.records import ACCURACY, Record
from archfront.runs.measures import ERRORS, MEASURES
from archfront.runs.trial import Trial

State = Literal["running", "complete", "failed", "interrupted"]

MAX_BYTES, MAX_TRIALS, MAX_COLUMNS, MAX_OBJECTIVES = 2**26, 20_000, 250, 7
LARGEST = 1e30  # a hypervolume multiplies the objectives
# A few numbers with a word, such as 16, 32 and auto, are a choice. A rare word among many numbers is a slip.
MAX_NUMBERED_OPTIONS, STRAY_SHARE = 8, 0.1
STATES: dict[str, State] = {state: state for state in ("running", "complete", "failed", "interrupted")}
TRUTHS = dict.fromkeys(["true", "wahr", "vrai"], True) | dict.fromkeys(["false", "falsch", "faux"], False)
FLAGS = TRUTHS | dict.fromkeys(["1", "1.0", "yes", "y"], True) | dict.fromkeys(["0", "0.0", "no", "n", ""], False)
MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "-"}
NUMBERING = {"", "number", "trial", "unnamed0"}  # the last is how pandas names an index that it reads back
MEASURE_NAMES = {plain(name): name for name in MEASURES}


class Column(NamedTuple):
    place: str
    name: str
    cells: list[str]
    lines: list[int]

    def fault(self, row: int, complaint: str) -> InputError:
        return InputError(f"{self.place}, row {row} (line {self.lines[row]}), column {self.name!r}: {complaint}")

    def filled(self, rows: Sequence[int]) -> dict[int, str]:
        return {row: cell for row in rows if (cell := self.cells[row]).casefold() not in MISSING}


def read_trials(path: Path, objectives: Sequence[str] = ()) -> Record:
    """An objective is minimised, unless it is an accuracy. `max:NAME` and `min:NAME` say otherwise."""
    asked = dict(map(_directed, objectives))
    if len(asked) > MAX_OBJECTIVES:
        raise InputError(f"{len(asked)} objectives are over the limit of {MAX_OBJECTIVES}: name fewer")
    columns, names = _columns(path, list(asked))
    targets = {name: columns.pop(plain(name)) for name in names}
    exported = "state" in columns and all(cell.casefold() in STATES for cell in columns["state"].cells)
    states = _states(columns.pop("state") if exported else None, columns.pop("failed", None), targets[names[0]])
    reasons = columns.pop("reason").cells if "reason" in columns else [""] * len(states)
    every, complete = range(len(states)), [row for row, state in enumerate(states) if state == "complete"]
    if exported:  # by `show --csv`, whose other measures are results too
        others = {name: columns.pop(key) for key, name in MEASURE_NAMES.items() if key in columns}
        targets |= {name: column for name, column in others.items() if len(column.filled(complete)) == len(complete)}
    possible = [numbers.possible_marks(c.filled(every).values()) for c in (*targets.values(), *columns.values())]
    marks = {mark for some in possible if len(some) == 1 for mark in some}
    values = {name: _objective(column, complete, marks) for name, column in targets.items()}
    configs = {column.name: _parameter(column, marks) for key, column in columns.items() if key not in NUMBERING}

    def of_row(table: dict[str, dict[int, Any]], row: int) -> dict[str, Any]:
        return {name: column[row] for name, column in table.items() if row in column}

    trials = [Trial(row, states[row], of_row(configs, row), of_row(values, row), reasons[row] or None) for row in every]
    maximised = frozenset(name for name in names if asked.get(name))
    return Record(path.name, trials, names, maximised=maximised)


def _directed(objective: str) -> tuple[str, bool]:
    """Its name, and whether it is maximised."""
    direction, _, name = objective.strip().partition(":")
    if direction not in ("max", "min") or not name:
        name = objective.strip()
        direction = "max" if ACCURACY.search(name) else "min"
    return MEASURE_NAMES.get(plain(name), name), direction == "max"


def _columns(path: Path, objectives: list[str]) -> tuple[dict[str, Column], list[str]]:
    """The columns by their plain names, and the objectives."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_BYTES // 2**20} MiB for a table of trials: give a part")
    rows = read_delimited(path, str(path))[0].rows
    if not rows:
        raise InputError(f"{path} is empty: a table of trials has a header, and a row for each trial")
    wanted = {plain(name) for name in objectives or ("time", *ERRORS)}
    # A title may stand above the header, and may be one of the words wanted.
    header = max(rows[:MAX_TITLE_ROWS], key=lambda row: (len(named(row.cells, wanted)), sum(map(bool, row.cells))))
    names, keys = header.cells[: _width(header)], [plain(name) for name in header.cells[: _width(header)]]
    where, listed = f"{path}, header row (line {header.line})", ", ".join(repr(name[:40]) for name in names[-12:])
    listed = f"Its {'last ' if len(names) > 12 else ''}columns are {listed}"
    if not objectives:
        errors = [name for name in ERRORS if plain(name) in keys]
        if not errors:
            raise InputError(f"{where}: no column is named error or loss. Name the results with --objectives. {listed}")
        objectives = [MEASURE_NAMES[key] for key in dict.fromkeys(keys) if key in ("time", plain(errors[0]))]
    for name in objectives:
        if not plain(name) or plain(name) not in keys:
            raise InputError(f"{where}: there is no column {name!r}. Add it, or correct --objectives. {listed}")
    # Only the names that have a meaning here may be spelled freely. The parameters c and C are two.
    reserved = {*map(plain, objectives), *MEASURE_NAMES, *NUMBERING, "state", "failed", "reason"}
    own = [f"={name.casefold() if len(name) > 1 else name}" if name else "" for name in names]
    keys = [key if key and key in reserved else other for key, other in zip(keys, own, strict=True)]
    for key, count in Counter(filter(None, keys)).most_common(1):
        if count > 1:
            raise InputError(f"{where}: {count} columns are named {names[keys.index(key)]!r}. Rename or delete one")
    body = _body(path, header, rows[rows.index(header) + 1 :])
    lines = [row.line for row in body]
    cells = ([row.cells[at] if at < len(row.cells) else "" for row in body] for at in range(len(names)))
    columns = {key: Column(str(path), name, some, lines) for key, name, some in zip(keys, names, cells, strict=True)}
    return columns, list({plain(name): name for name in objectives}.values())


def _body(path: Path, header: Row, rows: list[Row]) -> list[Row]:
    width = _width(header)
    if len(rows) > MAX_TRIALS or width > MAX_COLUMNS:
        raise InputError(f"{path} is over the limit of {MAX_TRIALS:,} trials or {MAX_COLUMNS} columns: give a part")
    body = [row for row in rows if row.cells != header.cells]  # tables joined end to end repeat their header
    while body and width > 1 and len(body[-1].cells) == 1 and " " in body[-1].cells[0]:
        body.pop()  # a note
    for number, row in enumerate(body):
        if _width(row) > width:
            raise InputError(
                f"{path}, row {number} (line {row.line}) has {_width(row)} cells where the header has {width}: "
                "name every column, and put quotation marks around a cell that holds the separator"
            )
        if plain(row.cells[0]) in ("total", "totals", "grandtotal") and _is_lone_last(row, body):
            raise InputError(f"{path}, row {number} (line {row.line}) is a total, not a trial: delete it")
    return body


def _is_lone_last(row: Row, body: list[Row]) -> bool:
    return row is body[-1] and sum(other.cells[0] == row.cells[0] for other in body) == 1


def _width(row: Row) -> int:
    return next(len(row.cells) - empty for empty, cell in enumerate(reversed(row.cells)) if cell)


def _states(state: Column | None, failed: Column | None, any_column: Column) -> list[State]:
    states: list[State] = [STATES[c.casefold()] for c in state.cells] if state else ["complete"] * len(any_column.cells)
    for row, cell in enumerate(failed.cells if failed else ()):
        if failed and cell.casefold() not in FLAGS:
            raise failed.fault(row, f"{cell[:40]!r} is neither true nor false. Write one of them")
        if FLAGS[cell.casefold()]:
            states[row] = "failed"
    return states


def _objective(column: Column, complete: Sequence[int], marks: set[str]) -> dict[int, float]:
    cells = {row: column.cells[row] for row in complete}
    for row, cell in cells.items():
        if not numbers.possible_marks([cell]):
            fault = f"{cell[:40]!r} is not a number" if cell else "the value is missing"
            raise column.fault(row, f"{fault}. Write one, or mark the trial with true in a column named failed")
    return _numbers(column, cells, marks)


def _parameter(column: Column, marks: set[str]) -> dict[int, Any]:
    cells = column.filled(range(len(column.cells)))
    distinct = dict.fromkeys(cells.values())
    if all(cell.casefold() in TRUTHS for cell in distinct):
        return {row: TRUTHS[cell.casefold()] for row, cell in cells.items()}
    words = set() if numbers.possible_marks(distinct) else {c for c in distinct if not numbers.possible_marks([c])}
    if len(words) < len(distinct) and all(word.casefold() == "none" for word in words):
        # Among parameters, 64,128 is as likely a list as a number, whatever the other columns use.
        return _numbers(
            column,
            {row: cell for row, cell in cells.items() if cell not in words},
            marks & {","} if len(marks) == 1 else set(),
        )
    among = [row for row, cell in cells.items() if cell in words]
    if len(distinct) > MAX_NUMBERED_OPTIONS and len(among) < STRAY_SHARE * len(cells):
        complaint = f"{cells[among[0]][:40]!r} stands among numbers. Write a number, or leave the cell empty"
        raise column.fault(among[0], complaint)
    # Among words, null is one too. Adam and ADAM are one option, but M and m are two.
    cells |= {row: cell for row, cell in enumerate(column.cells) if cell in ("null", "na")}
    spellings = {cell.casefold(): cell for cell in reversed(cells.values())}  # the first of each
    return {row: spellings[cell.casefold()] if len(cell) > 1 else cell for row, cell in cells.items()}


def _numbers(column: Column, cells: dict[int, str], marks: set[str]) -> dict[int, float]:
    if (mark := numbers.decimal_mark(cells.values(), marks)) is None:
        row = next(row for row, cell in cells.items() if "," in cell)
        complaint = f"cannot tell what the comma in {cells[row]!r} means"
        raise column.fault(
            row, f"{complaint}. Write numbers with a point and no thousands separators, and lists as 64-128"
        )
    values = {cell: numbers.parsed(cell, mark) or 0 for cell in set(cells.values())}
    for row, cell in cells.items():
        if abs(values[cell]) > LARGEST:
            raise column.fault(row, f"{cell[:40]} is over the limit of {LARGEST:g}. Correct it, or delete the row")
    return {row: values[cell] for row, cell in cells.items()}
