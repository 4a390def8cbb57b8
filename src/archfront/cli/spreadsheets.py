"""CSV on standard output that is safe to open in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable

FORMULA = re.compile(r"\s*[-+=@]|[\t\r]")
NUMBER = re.compile(r"[-+]?[0-9.]+(e[-+]?[0-9]+)?")


def print_row(cells: Iterable[object]) -> None:
    # The writer quotes only the characters of its own line ending, and a bare carriage return would start a new row.
    csv.writer(line := io.StringIO()).writerow("" if cell is None else _inert(str(cell)) for cell in cells)
    print(line.getvalue().removesuffix("\r\n"))


def _inert(cell: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    return f"'{cell}" if FORMULA.match(cell) and not NUMBER.fullmatch(cell) else cell
