"""Parquet files as the Hub has them: images as bytes, class names in the metadata."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from archfront.data import limits
from archfront.data.listing import Entry, Hints, Listing, Progress, Skipped
from archfront.data.readers import columns
from archfront.data.readers.layout import Fetch, Layout, find_layout
from archfront.data.readers.parquet_table import holds_images, opened, read_table
from archfront.data.readers.tables.entries import Fields
from archfront.data.readers.tables.labels import labels_of
from archfront.data.readers.typed_columns import roles_beside
from archfront.data.trees import File, Spool, Tree, size_of

BATCH_IMAGES = 128


def read_parquet(tree: Tree, place: str, hints: Hints, scratch: Path, progress: Progress) -> Listing:
    layout = find_layout(tree, tree.__getitem__, place, hints)
    return read_layout(layout, tree.__getitem__, place, hints, scratch, progress)


def read_layout(layout: Layout, fetch: Fetch, place: str, hints: Hints, scratch: Path, progress: Progress) -> Listing:
    files = {path.removeprefix(layout.prefix): fetch(path) for path in layout.splits}
    table = read_table(files, place, layout.class_names, hints)
    images = [_image_column(file, path, hints) for path, file in files.items()]
    roles = roles_beside(table, images[0], hints)
    labels, separator = labels_of(table, roles.labels, (), hints)
    notes = [*layout.notes, *roles.splits.notes]
    listing = Listing([], list(layout.skipped), roles.names(table), notes, separator=separator)
    rest = roles.rest(table)
    with Spool(scratch) as spool:
        for number, (path, own_split) in enumerate(zip(files, layout.splits.values(), strict=True)):
            for row, (content, source) in enumerate(_images(files[path], path, images[number]), table.starts[number]):
                name = table.where(row) + (f": {source}" if source else "")
                split = roles.splits.of_rows[row] if roles.splits.of_rows else ""
                if split == "" or (own_split != "train" and split in ("train", None) and not hints.split_column):
                    split = own_split  # a column that was only guessed brings no held-out file into training
                if not (labels[row] or separator):
                    listing.skipped.append(Skipped(name, "it has no label"))
                elif not isinstance(content, bytes):
                    listing.skipped.append(Skipped(name, "it holds no image"))
                elif split is None:
                    listing.skipped.append(Skipped(name, "it is marked for no split"))
                else:
                    group = None if roles.group is None else table.columns[roles.group][row] or None
                    picture, fields = spool.add(io.BytesIO(content)), Fields(rest, row) if rest else None
                    listing.entries.append(Entry(name, picture, labels[row], split, group, fields))
            progress(number + 1, len(files))
    return listing


def _image_column(file: File, path: str, hints: Hints) -> str:
    with opened(file, path) as parquet:
        names, kinds = parquet.schema_arrow.names, parquet.schema_arrow.types
    if hints.image_column:
        return names[columns.asked_for(names, hints.image_column, path)]
    return names[columns.the_only(names, [c for c, kind in enumerate(kinds) if holds_images(kind)], "image", path)]


def _images(file: File, path: str, column: str) -> Iterator[tuple[Any, str | None]]:
    """Each row's bytes, and the name of the file that they came from."""
    packed, unpacked = size_of(file), 0
    with opened(file, path) as parquet:
        for batch in parquet.iter_batches(BATCH_IMAGES, columns=[column]):
            unpacked += batch.nbytes
            limits.check_expansion(unpacked, packed, path)
            cells = batch.column(0)
            parts = {"bytes": cells}
            if pa.types.is_struct(cells.type):
                parts = {field.name: part for field, part in zip(cells.type, cells.flatten(), strict=True)}
            blank = pa.nulls(len(cells))
            yield from zip(parts.get("bytes", blank).to_pylist(), parts.get("path", blank).to_pylist(), strict=True)
