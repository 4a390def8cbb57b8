"""Which column of a label table holds the image, the label, the split and the group. A doubt is put to the user."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from archfront.data.listing import Hints, class_key, split_word
from archfront.data.readers import columns
from archfront.data.readers.tables.answers import is_yes_or_no, yes_counts
from archfront.data.readers.tables.splits import Splits, stated_splits
from archfront.data.readers.tables.table import Table
from archfront.errors import InputError

LABEL_NAMES = columns.LABEL_NAMES - {"y"}  # which is as often a position
# What people and tools note beside a label. A column without a name is an index.
BOOKKEEPING = re.compile(
    r"|unnamed\d+|index|k?fold|notes?|comments?|width|height|annotationid|annotator|(?:created|updated)at|leadtime"
    r"|agreement"
)
IDS = re.compile(r"patient|(?:patient|subject|lesion|case|study|session|video|image)id")
MOSTLY = 0.8


class NoLabels(InputError):
    """A bare list of pictures."""


class Roles(NamedTuple):
    image: int
    labels: list[int]  # several, where they are indicators
    splits: Splits
    group: int | None

    def names(self, table: Table) -> dict[str, str]:
        return {part: ", ".join(table.names[c] for c in some) for part, some in self._parts().items() if some}

    def rest(self, table: Table) -> dict[str, list[str]]:
        """The columns that play no part, by name."""
        used = {column for some in self._parts().values() for column in some}
        return {table.names[c]: table.columns[c] for c in table.counts if c not in used}

    def _parts(self) -> dict[str, Sequence[int]]:
        group = [] if self.group is None else [self.group]
        return {"image": [self.image], "label": self.labels, "split": self.splits.columns, "group": group}


def roles_of(table: Table, hints: Hints, classes: Collection[str] = ()) -> Roles:
    """With `classes`, the label column is the one that holds them."""
    image = image_column(table, hints)
    group = columns.group_column(table.names, hints.group_column, table.place)
    asked = _asked_labels(table, hints.label_column) if hints.label_column else []
    others = [c for c in table.counts if c != image and c not in asked and not (hints.group_column and c == group)]
    usual = [c for c in columns.named(table.names, LABEL_NAMES) if c != image]
    never_splits = columns.named(table.names, {"label", "labels", "class", "notes", "note", "comment", "comments"})
    splits = stated_splits(
        table,
        [c for c in others if c not in never_splits],
        hints.split_column,
        label_is_named=bool(asked or set(usual) & set(others)),
    )
    others = [c for c in others if c not in splits.columns]
    if usual and not asked and not table.counts.keys() & usual:
        others = []  # the labels are withheld
    others = columns_of_classes(table, others, classes) or others
    labels = asked or _label_columns(table, [c for c in usual if c in others] or others, image)
    taken = group in (*labels, *splits.columns) and not hints.group_column
    return Roles(image, labels, splits, None if taken else group)


def image_column(table: Table, hints: Hints) -> int:
    if hints.image_column:
        return columns.asked_for(table.names, hints.image_column, table.place)
    samples = {column: table.sample(column) for column in table.counts}
    shares = {c: sum(map(table.holds_picture, cells)) / len(cells) for c, cells in samples.items() if cells}
    found = [c for c, share in shares.items() if share > MOSTLY] or [c for c, share in shares.items() if share]
    # Numeric labels can pass for numeric file names, but they repeat.
    distinct = [c for c in found if len(set(samples[c])) > MOSTLY * len(samples[c])]
    return columns.the_only(table.names, distinct or found, "image", table.place)


def columns_of_classes(table: Table, among: Collection[int], classes: Collection[str]) -> list[int]:
    """The columns that mostly hold these classes or, being one-hot, are named after them."""
    keys = set(map(class_key, classes))

    def holds_them(column: int) -> bool:
        counts = table.counts[column]
        return sum(count for cell, count in counts.items() if class_key(cell) in keys) > MOSTLY * counts.total()

    named = [c for c in among if class_key(table.names[c]) in keys and is_yes_or_no(table, c)]
    return named if len(named) > 1 else [c for c in among if keys and holds_them(c)]


def one_hot_columns(table: Table, among: Collection[int]) -> list[int]:
    """The yes-or-no columns, if nearly every row says yes in just one of them."""
    binary = [column for column in among if is_yes_or_no(table, column)]
    single = sum(count == 1 for count in yes_counts(table, binary).values()) if len(binary) > 1 else 0
    return binary if single > MOSTLY * len(table.lines) else []


def _overlapping_columns(table: Table, among: Collection[int]) -> list[int]:
    """The yes-or-no columns, if a row says yes in several of them."""
    binary = [column for column in among if is_yes_or_no(table, column)]
    return binary if max(yes_counts(table, binary).values(), default=0) > 1 else []


def _asked_labels(table: Table, wanted: str) -> list[int]:
    if "," not in wanted or wanted in table.names:
        return [columns.asked_for(table.names, wanted, table.place)]
    return list(dict.fromkeys(columns.asked_for(table.names, name.strip(), table.place) for name in wanted.split(",")))


def _label_columns(table: Table, others: list[int], image: int) -> list[int]:
    if not others:
        raise NoLabels(f"{table.place} has no column of labels: add one, set off by a comma, a semicolon or a tab")
    plausible = [c for c in others if not _is_aside(table, c, image)]
    if not plausible and columns.named(table.names, {"annotationid"}):
        raise NoLabels(f"{table.place} has no column of labels: export a project whose pictures have choices")
    plausible = plausible or [c for c in others if table.names[c]] or others
    one_hot = one_hot_columns(table, others) or _overlapping_columns(table, plausible)
    rivals = [c for c in plausible if c not in one_hot and len(table.counts[c]) > 1]
    if one_hot and not rivals:
        return one_hot
    if one_hot:
        options = [",".join(table.names[c] for c in one_hot), *(table.names[c] for c in rivals[:7])]
        raise InputError(
            f"{table.place} has indicator columns, and others that could hold the labels: "
            f"choose with {' or '.join(f'--label-column {option!r}' for option in options)}"
        )
    likeliest_first = sorted(plausible, key=lambda column: not 1 < len(table.counts[column]) <= len(table.lines) / 2)
    return [columns.the_only(table.names, likeliest_first, "label", table.place)]


def _is_aside(table: Table, column: int, image: int) -> bool:
    """Whether the column evidently holds something other than classes. An id that repeats may be what to recognise."""
    name, counts = columns.plain(table.names[column]), table.counts[column]
    if name == "id" or IDS.fullmatch(name):
        return len(counts) >= len(table.counts.get(image, ()))
    return bool(BOOKKEEPING.fullmatch(name)) or (len(counts) == 1 and bool(split_word(next(iter(counts)))))
