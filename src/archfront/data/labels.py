"""From labels as they were typed to classes."""

from collections.abc import Iterable, Sequence
from typing import Any

from archfront.data import limits
from archfront.data.listing import Entry, Skipped, natural_order, plain_label
from archfront.errors import InputError
from archfront.task import JOIN, Task


def joined(names: Iterable[str]) -> str:
    """An image's several labels as one text."""
    distinct = {name.strip() for name in names} - {""}
    if clash := next((name for name in distinct if JOIN in name), None):
        raise InputError(f"the label {clash!r} holds a {JOIN}, which stands between an image's labels: rename it")
    return JOIN.join(sorted(distinct, key=_class_order))


def unlisted(rows: list[list[Any]], indicators: tuple[Any, Any] = (0, 1)) -> list[list[Any]]:
    """Each image's labels. [0, 1] is two classes, unless all rows are indicators, which give their ones' places."""
    filled = [row for row in rows if row]
    are_all = len({*map(len, filled)}) == 1 and all(value in indicators for row in filled for value in row)

    def is_one(row: list[Any]) -> bool:
        return len(row) > 2 - are_all and all(value in indicators for value in row)

    return [[at for at, value in enumerate(row) if value == indicators[1]] if is_one(row) else row for row in rows]


def names_in(entries: Iterable[Entry], task: Task) -> list[str]:
    labels = dict.fromkeys(entry.label for entry in entries)
    return list(dict.fromkeys(name for label in labels for name in task.names(label)))


def spelled_alike(entries: list[Entry], preferred: Iterable[str], task: Task) -> list[Entry]:
    """Labels that are plainly the same get one spelling: a preferred one if there is one, and then the plainest."""
    spellings = dict[str, str]()
    for some in (preferred, names_in(entries, task)):
        for name in sorted(some, key=lambda name: name != plain_label(name)):
            spellings.setdefault(plain_label(name), name)

    def respelled(label: str) -> str:
        return JOIN.join(sorted({spellings[plain_label(name)] for name in task.names(label)}, key=_class_order))

    changed = {label: new for label in {entry.label for entry in entries} if (new := respelled(label)) != label}
    return [entry._replace(label=changed[entry.label]) if entry.label in changed else entry for entry in entries]


def check_letter_case(names: Iterable[str]) -> None:
    """`a` and `A` are two classes of handwriting. `cat` and `Cat` are a slip."""
    spellings: dict[str, str] = {}
    for name in names:
        if len(name) > 1 and (other := spellings.setdefault(name.casefold(), name)) != name:
            raise InputError(
                f"the classes {other!r} and {name!r} differ only in letter case: "
                "spell them alike if they are one class, or rename one if they are two"
            )


def classes_of(labels: Iterable[str], skipped: Sequence[Skipped]) -> list[str]:
    classes = sorted(set(labels), key=_class_order)
    if len(classes) > limits.MAX_CLASSES:
        raise InputError(
            f"the data has {len(classes):,} classes, over the limit of {limits.MAX_CLASSES:,}: are these the labels?"
        )
    if len(classes) < 2:
        found = f"only one class, {classes[0]!r}" if classes else "no readable, labelled images"
        lost = f" ({len(skipped):,} skipped, such as {skipped[0].path}: {skipped[0].reason})" if skipped else ""
        raise InputError(f"the data has {found}{lost}. Give two or more classes, for example as a folder per class")
    return classes


def check_readable(entries: list[Entry], faults: dict[int, str], task: Task) -> None:
    """A model that lacks a class would take its pictures for the others, with a good score."""
    known = {row: entry for row, entry in enumerate(entries) if entry.split != "test"}
    readable = set(names_in((entry for row, entry in known.items() if row not in faults), task))
    for row, reason in faults.items():
        if row in known and (lost := sorted(set(task.names(known[row].label)) - readable)):
            raise InputError(
                f"no image of the class {lost[0]!r} can be read, such as {known[row].name}: {reason}. "
                "Convert or replace them, or leave them out with --exclude"
            )


def _class_order(name: str) -> tuple[object, ...]:
    return natural_order(name), name
