"""Which reader a source needs."""

import os
from collections import Counter
from functools import cache
from pathlib import Path
from typing import Any

from archfront.data.labels import joined, names_in
from archfront.data.listing import SPLITS, Hints, Listing, Progress, Skipped, class_key, folder_splits
from archfront.data.pictures import is_picture
from archfront.data.readers import idx
from archfront.data.readers.arrays import read_digits, read_npz, read_python
from archfront.data.readers.file_names import read_evident_names, read_names
from archfront.data.readers.folders import merged_folders, read_folders
from archfront.data.readers.frames import is_frame, read_frames
from archfront.data.readers.layout import is_parquet, names_parquet, split_config
from archfront.data.readers.tables.beside_folders import reconciled
from archfront.data.readers.tables.exports import read_export, read_table_file
from archfront.data.readers.tables.table import SUFFIXES as TABLE_SUFFIXES
from archfront.data.trees import ARCHIVE_SUFFIXES, Tree, archive_tree, folder_tree
from archfront.errors import InputError

KINDS = "a folder per class, a zip or tar archive, a label table, Parquet or IDX files, an .npz file, or `digits`"
WAYS_TO_LABEL = (
    "put the pictures in a folder per class, add a label table, or take the labels from their names, "
    "as with --label-by '^[a-z]+'"
)


def list_source(source: Any, hints: Hints, scratch: Path, progress: Progress) -> Listing:
    listing = _read(source, hints, scratch, progress)
    if hints.label_separator and not listing.separator:  # the names of folders and files may join labels too
        parted = cache(lambda label: joined(label.split(hints.label_separator)))
        listing.entries = [entry._replace(label=parted(entry.label)) for entry in listing.entries]
        listing.separator = hints.label_separator
    listing = _without_unlabelled_splits(listing)
    if listing.task.several:
        counts = Counter(min(len(listing.task.names(entry.label)), 2) for entry in listing.entries)
        listing.notes.append(
            f"An image may have several labels: of {counts.total():,}, {counts[2]:,} have two or more, "
            f"and {counts[0]:,} have none."
        )
    return listing


def _without_unlabelled_splits(listing: Listing) -> Listing:
    """Competitions keep unlabelled pictures in a folder such as test/images."""
    names = {split: names_in((e for e in listing.entries if e.split == split), listing.task) for split in SPLITS}
    trained = set(map(class_key, names["train"]))
    for split in ("validation", "test"):
        if trained and trained.isdisjoint(map(class_key, own := sorted(names[split]))):
            reason = f"the {split} split has no labels"
            if own:
                reason = f"no class of the {split} split, such as {own[0]!r}, is one of the training split's"
            listing.skipped += [Skipped(entry.name, reason) for entry in listing.entries if entry.split == split]
            listing.entries = [entry for entry in listing.entries if entry.split != split]
    return listing


def _read(source: Any, hints: Hints, scratch: Path, progress: Progress) -> Listing:
    if not isinstance(source, str | os.PathLike):
        return read_frames(source, hints) if is_frame(source) else read_python(source, hints)
    place = os.fspath(source)
    if place.startswith("hf://"):
        from archfront.data.readers.hub import read_hub

        return read_hub(place, hints, scratch, progress)
    path = Path(split_config(place)[0]).expanduser()
    if place == "digits" and not path.exists():
        return read_digits()
    if not place or not path.exists():
        raise InputError(f"{place!r} does not exist: give {KINDS}")
    try:
        return _read_path(path, place, hints, scratch, progress)
    except PermissionError as error:
        raise InputError(f"cannot read {error.filename}: {error.strerror}") from None


def _read_path(path: Path, place: str, hints: Hints, scratch: Path, progress: Progress) -> Listing:
    name = path.name.casefold()
    if path.is_dir():
        return _read_tree(folder_tree(path), place, hints, scratch, progress)
    if name.endswith(ARCHIVE_SUFFIXES):
        return _read_tree(archive_tree(path, scratch, progress), place, hints, scratch, progress)
    if name.endswith(".npz"):
        return read_npz(path, hints)
    if name.endswith(".parquet"):
        return _read_tree({path.name: path}, place, hints, scratch, progress)
    if name.endswith(TABLE_SUFFIXES):
        return read_table_file(path, place, hints)
    if name.endswith((".xls", ".xlsb", ".ods", ".numbers")):
        raise InputError(f"{place} is a spreadsheet of another kind: save it as .xlsx or CSV, and give that file")
    raise InputError(f"{place} is not a data set: give {KINDS}")


def _read_tree(tree: Tree, place: str, hints: Hints, scratch: Path, progress: Progress) -> Listing:
    admitted = {path: file for path, file in tree.items() if hints.admits(path)}
    pictures = {path: file for path, file in admitted.items() if is_picture(path)}
    if names_parquet(tree, place, hints):
        return _read_parquet(tree, place, hints, scratch, progress)
    if hints.label_by and pictures:
        return read_names(pictures, hints.label_by)
    by_folder = _without_unlabelled_splits(read_folders(pictures, hints))
    classes = {entry.label for entry in by_folder.entries}
    splits = set(folder_splits(classes).values())
    has_classes = len(classes) > 1 and (None in splits or bool(hints.class_level))
    if has_classes and (listing := reconciled(by_folder, tree, hints)):
        listing.notes += [] if hints.class_level else merged_folders(listing, place)
        return listing
    if any(map(is_parquet, admitted)):
        return _read_parquet(tree, place, hints, scratch, progress)
    if any(idx.NAME.search(path) for path in admitted):
        return idx.read_idx(admitted, place)
    if listing := read_export(tree, pictures, place, hints):
        return listing
    if not has_classes and not hints.class_level and (listing := read_evident_names(pictures)):
        return listing
    if len(splits) > 1 and not has_classes:
        way_out = f"{WAYS_TO_LABEL}. If they are the classes, add --class-level 1"
        raise InputError(f"{place} has folders for splits but none for classes: {way_out}")
    if not pictures:
        hint = " that match the patterns" if hints.include or hints.exclude else ""
        raise InputError(f"{place} holds no pictures{hint}: give {KINDS}")
    if not classes:
        raise InputError(f"the pictures in {place} have no labels: {WAYS_TO_LABEL}")
    return by_folder


def _read_parquet(tree: Tree, place: str, hints: Hints, scratch: Path, progress: Progress) -> Listing:
    from archfront.data.readers.parquet import read_parquet  # pyarrow is slow to import

    return read_parquet(tree, place, hints, scratch, progress)
