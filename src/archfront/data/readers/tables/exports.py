"""The label tables of a file, a folder or an archive as one listing."""

import posixpath
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from archfront.data.labels import names_in
from archfront.data.listing import Hints, Listing, Skipped, folder_split, read_alike, split_named, splits_among
from archfront.data.readers.tables.cells import read_delimited
from archfront.data.readers.tables.entries import listed
from archfront.data.readers.tables.finder import Finder
from archfront.data.readers.tables.roles import NoLabels, image_column, roles_of
from archfront.data.readers.tables.table import SUFFIXES, Table, format_of, read_tables
from archfront.data.trees import Tree, folder_tree
from archfront.errors import InputError

# A competition's sample submission looks like a label table, but its labels are made up.
NEVER_LABELS = re.compile(r"(?:^|/)(?:readme|licen[cs]e|sample.?submission)[^/]*$", re.IGNORECASE)
MAX_NAMESAKES = 10  # that are looked through for one of the right split


class Found(NamedTuple):
    tables: list[Table]
    faults: dict[str, InputError]  # by path, of files that could not be read far enough to tell what they are


def read_table_file(path: Path, place: str, hints: Hints) -> Listing:
    finder = Finder(lambda: folder_tree(path.parent), path.parent)
    tables = list(read_tables(path, path.name, place, finder, hints.encoding))
    if not tables:
        raise InputError(f"{place} names no pictures: a label table has a column of image paths and one of labels")
    # A name gives a split only in contrast: test_labels.csv beside train_labels.csv, but not blood_test_labels.csv.
    twins = (splits_among([path.stem, other.stem], loosely=False) for other in path.parent.glob(f"*{path.suffix}"))
    is_test = any(pair[path.stem] == "test" and "train" in pair.values() for pair in twins)
    return _joined(tables, place, "test" if is_test else "train", hints)


def table_paths(tree: Tree, hints: Hints) -> list[str]:
    admits = Hints(exclude=hints.exclude).admits  # --include chooses pictures
    paths = (path for path in tree if path.casefold().endswith(SUFFIXES))
    return sorted(path for path in paths if admits(path) and not NEVER_LABELS.search(path))


def find_tables(tree: Tree, paths: Iterable[str], hints: Hints) -> Found:
    finder, found = Finder(lambda: tree), Found([], {})
    for path in paths:
        try:
            found.tables.extend(read_tables(tree[path], path, path, finder, hints.encoding))
        except InputError as fault:
            found.faults[path] = fault
    return found


def read_export(tree: Tree, pictures: Iterable[str], place: str, hints: Hints) -> Listing | None:
    """The tree's one label table, or its one for each split."""
    tables, faults = find_tables(tree, table_paths(tree, hints), hints)
    read = {split_named(table.path) for table in tables}
    for path, fault in faults.items():
        # Other text stands about in JSON and .txt files. A CSV file, or a split's only one, is surely meant.
        if not tables or path.casefold().endswith((".csv", ".tsv")) or split_named(path) not in read | {None}:
            raise fault
    if not tables:
        return None
    listing = _joined(tables, place, "train", hints)
    listing.notes += [f"A file was passed over: {fault}." for fault in faults.values()]
    named = {entry.name for entry in listing.entries} | {skipped.path for skipped in listing.skipped}
    listing.skipped += [Skipped(path, "no table gives its label") for path in pictures if path not in named]
    return listing


def pictures_in(table: Table, hints: Hints) -> list[str]:
    """The picture that each row names, or an empty name. Nothing is refused: the table may have another purpose."""
    cells = table.columns
    with suppress(InputError):
        cells = [cells[image_column(table, hints)]]
    split = split_named(table.path)

    def first(row: Sequence[str]) -> str:
        found = next(filter(None, map(table.matches, row)), [])
        likely = (name for name, _ in found[:MAX_NAMESAKES] if split and folder_split(name) == split)
        return next(likely, found[0][0]) if found else ""

    return list(map(first, zip(*cells, strict=True)))


def _label_tables(tables: list[Table], hints: Hints) -> list[Table]:
    """Without notes that mention a picture, lists of classes, and the workbook or JSON behind a text table."""
    if len(tables) == 1:
        return tables
    named = {table: set(pictures_in(table, hints)) - {""} for table in tables}
    text = {table for table in tables if format_of(table.path) is read_delimited}
    longest = max(tables, key=lambda table: len(table.lines))
    in_text = set().union(*(named[table] for table in text))

    def is_meant(table: Table) -> bool:
        if not named[table]:  # pixels, or a split whose missing files are an error
            return bool(split_named(f"{table.path} {table.title}"))
        if _lists_classes_of(longest, table):
            return False
        return table in text or in_text.isdisjoint(named[table])

    return list(filter(is_meant, tables)) or tables


def _lists_classes_of(labels: Table, table: Table) -> bool:
    """Class numbers pass for the names of files such as 0.png. Such a list has a row for each, and no more."""
    ids = [counts.keys() for counts in table.counts.values() if len(counts) == len(table.lines)]
    classes = [counts.keys() for counts in labels.counts.values() if len(counts) <= len(labels.lines) / 2]
    return not split_named(table.path) and any(own in classes and all(map(str.isdecimal, own)) for own in ids)


def _splits_of(tables: list[Table], place: str) -> list[str]:
    several = len({table.path for table in tables})
    names = [posixpath.splitext(t.path)[0] + (f" {t.title}" if several < len(tables) else "") for t in tables]
    splits = splits_among(names, loosely=True)
    found = [split for name in names if (split := splits[name])]
    # Tables of one name, such as metadata.csv, each describe their own folder.
    by_folder = several == len(tables) and len({posixpath.basename(table.path) for table in tables}) == 1
    if len(set(found)) == len(tables) or (by_folder and len(found) == len(tables) and len(set(found)) > 1):
        return found
    if by_folder and len(set(found)) < 2 and all(map(_names_own_pictures, tables)):
        return ["train"] * len(tables)
    remedy = "give the one to use as the data" if several > 1 else "hide all sheets but one, or name them by split"
    raise InputError(f"{place} holds several label tables ({', '.join(t.place for t in tables[:8])}): {remedy}")


def _names_own_pictures(table: Table) -> bool:
    folder = posixpath.dirname(table.path) + "/"
    cells = table.sample(image_column(table, Hints()))
    return all(match[0].startswith(folder) for cell in cells for match in table.matches(cell))


def _joined(tables: list[Table], place: str, lone_split: str, hints: Hints) -> Listing:
    tables = _label_tables(tables, hints)
    splits = _splits_of(tables, place) if len(tables) > 1 else [lone_split]
    return Listing.of(read_alike(partial(_listings, tables, splits), hints))


def _listings(tables: list[Table], splits: list[str], hints: Hints) -> list[Listing]:
    listings: dict[Table, Listing] = {}
    known: set[str] = set()
    unused: set[str] = set()  # the columns that hold no labels in the tables so far
    for table, split in sorted(zip(tables, splits, strict=True), key=lambda pair: pair[1] != "train"):
        # Competitions ship their test list without labels. Any other fault is the user's to hear of.
        withheld = split == "test" and listings
        if withheld and unused.issuperset(table.names[column] for column in table.counts):
            continue
        try:
            roles = roles_of(table, hints)
        except NoLabels:
            if withheld:
                continue
            raise
        listings[table] = listed(table, roles, split, hints, known)
        known.update(names_in(listings[table].entries, listings[table].task))
        hints = replace(hints, label_separator=listings[table].separator)
        unused |= set(table.names) - {table.names[column] for column in roles.labels}
    trained = next(iter(listings.values())).columns
    return [replace(listings[t], columns=listings[t].columns | trained) for t in tables if t in listings]
