"""Tables in memory: of pandas, Polars and Hugging Face. They are known by what they offer, and none is imported."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from PIL import Image

from archfront.data import limits
from archfront.data.listing import SPLITS, Hints, Listing, read_alike, splits_among
from archfront.data.pictures import is_picture
from archfront.data.readers import columns
from archfront.data.readers.tables.cells import SAMPLED_ROWS, check_cells
from archfront.data.readers.tables.entries import listed
from archfront.data.readers.tables.table import Table
from archfront.data.readers.typed_columns import cells_of, may_list_labels, roles_beside
from archfront.errors import InputError


def is_frame(data: Any) -> bool:
    """A table, or a mapping from splits to tables as a `DatasetDict` is."""
    parts = [*data.values()] if isinstance(data, Mapping) else [data]
    return bool(parts) and all(hasattr(type(part), "columns") or hasattr(part, "column_names") for part in parts)


def read_frames(data: Any, hints: Hints) -> Listing:
    if not isinstance(data, Mapping):
        return _listing(data, "table", "train", hints)
    splits = splits_among([*data], loosely=True) if len(data) > 1 else dict.fromkeys(data, "train")
    if odd := [name for name, split in splits.items() if split not in SPLITS]:
        raise InputError(f"{odd[0]!r} is no split's name: keep only train, validation and test, or give one of them")

    def parts(hints: Hints) -> list[Listing]:
        return [_listing(data[name], name, str(split), hints) for name, split in splits.items()]

    return Listing.of(read_alike(parts, hints))


def _listing(frame: Any, place: str, split: str, hints: Hints) -> Listing:
    if not hasattr(frame, "__len__"):
        raise InputError("the data is lazy or streamed: load it first, as with `collect()` or `streaming=False`")
    values, declared = _columns(frame, place)
    names = [*values]
    if hints.image_column:
        image = names[columns.asked_for(names, hints.image_column, place)]
    else:
        found = [at for at, name in enumerate(names) if any(map(_is_image, values[name][:SAMPLED_ROWS]))]
        image = names[columns.the_only(names, found, "image", place)]
    pictures = [_picture(value, f"{place}[{row}]") for row, value in enumerate(values[image])]
    labels, by_name = may_list_labels(names, hints, place) | declared.keys(), dict(filter(None, pictures))

    def cells(name: str) -> list[str]:
        if name == image:
            return [picture[0] if picture else "" for picture in pictures]
        is_plain = name in labels or not any(map(_is_nested, values[name][:SAMPLED_ROWS]))
        return cells_of(values[name], declared.get(name)) if is_plain else [""] * len(frame)

    def matches(cell: str) -> list[Any]:
        return [(cell, by_name[cell])] if cell in by_name else []

    rows = [*range(len(frame))]
    table = Table(place, "", "", names, [*map(cells, names)], rows, is_picture, matches, [], declared=declared.keys())
    return listed(table, roles_beside(table, image, hints), split, hints, ())


def _columns(frame: Any, place: str) -> tuple[dict[str, list[Any]], dict[str, dict[int, str]]]:
    """Their values, and the class names that some declare."""
    names = frame.column_names if hasattr(frame, "column_names") else frame.columns
    limits.check_count(len(frame), place)
    check_cells(len(frame), len(names), place)
    if len(set(map(str, names))) < len(names):
        raise InputError(f"{place} has two columns of the same name: rename one")
    if not hasattr(frame, "column_names"):
        return {str(name): frame[name].to_list() for name in names}, {}
    features = {name: getattr(each, "feature", each) for name, each in getattr(frame, "features", {}).items()}
    declared = {name: dict(enumerate(each.names)) for name, each in features.items() if hasattr(each, "names")}
    arrow = frame.with_format("arrow")[:] if features else frame  # pictures stay encoded, and where they are
    return {name: [*map(_unpacked, arrow[name])] for name in names}, declared


def _unpacked(scalar: Any) -> Any:
    if scalar.is_valid and isinstance(scalar, Mapping) and "bytes" in scalar and scalar["bytes"].is_valid:
        return {"bytes": memoryview(scalar["bytes"].as_buffer()), "path": "path" in scalar and scalar["path"].as_py()}
    return scalar.as_py()


def _is_image(value: Any) -> bool:
    if isinstance(value, str | os.PathLike):
        return is_picture(os.fspath(value))
    if isinstance(value, dict):
        return "bytes" in value
    return isinstance(value, Image.Image | bytes) or getattr(value, "ndim", 0) > 1


def _is_nested(value: Any) -> bool:
    return isinstance(value, list | tuple | set | dict | bytes | Image.Image) or getattr(value, "ndim", 0) > 0


def _picture(value: Any, place: str) -> tuple[str, Any] | None:
    """With its name."""
    if isinstance(value, dict):
        if (content := value.get("bytes")) is not None:
            return place + (f": {value['path']}" if value.get("path") else ""), content
        value = value.get("path")
    if not isinstance(value, str | os.PathLike):
        return (place, value) if _is_nested(value) else None
    if value and not Path(value).expanduser().is_file():
        raise InputError(f"{place}: {value} not found. Give paths that are absolute, or start from {Path.cwd()}")
    return (os.fspath(value), Path(value).expanduser()) if value else None
