"""Numbers in the cells of a table, with a decimal point or a decimal comma."""

import re
from collections.abc import Collection, Iterable
from decimal import Decimal

MARKS = ".,"
FULL_WIDTH = {chr(ord(sign) + 0xFEE0): sign for sign in "0123456789.,+-%"}
GROUPING = dict.fromkeys(" '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}", "_")
PLAIN = str.maketrans(FULL_WIDTH | GROUPING | {"\N{MINUS SIGN}": "-"})


def _pattern(mark: str, other: str) -> re.Pattern[str]:
    whole = rf"[0-9]+|[1-9][0-9]{{0,2}}(?:[_{other}][0-9]{{3}})+"
    return re.compile(rf"([-+]?(?:(?:{whole})(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][-+]?[0-9]{{1,3}})?)(_?%)?")


PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def parsed(cell: str, mark: str) -> float | None:
    """None if the cell is not a number with this decimal mark. A whole number is an int."""
    if not (match := PATTERNS[mark].fullmatch(cell.translate(PLAIN))):
        return None
    digits = match[1].replace("_", "").replace(MARKS.replace(mark, ""), "").replace(mark, ".")
    value = float(Decimal(digits) / 100) if match[2] else float(digits)
    return int(value) if value.is_integer() and abs(value) < 2**53 else value


def possible_marks(cells: Iterable[str]) -> set[str]:
    """The decimal marks under which every cell is a number."""
    distinct = set(cells)
    return {mark for mark in MARKS if all(PATTERNS[mark].fullmatch(cell.translate(PLAIN)) for cell in distinct)}


def decimal_mark(cells: Collection[str], elsewhere: Collection[str]) -> str | None:
    """For a column of numbers. `elsewhere` are the marks that the table's other columns surely use.

    None where 1,234 could be either number, or where the column mixes both marks.
    """
    marks = possible_marks(cells)
    if len(marks) < 2:
        return next(iter(marks), None)
    if len(elsewhere) == 1:
        return next(iter(elsewhere))
    return None if any("," in cell for cell in cells) else "."
