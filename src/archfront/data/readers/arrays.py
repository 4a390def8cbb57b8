"""Images that come as numbers: from Python, from an .npz file, and the embedded digits."""

import zipfile
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from archfront.data import limits
from archfront.data.labels import joined, unlisted
from archfront.data.listing import SPLITS, Entry, Hints, Listing, Skipped, composed, read_alike, split_within
from archfront.data.pictures import Item, as_array
from archfront.errors import InputError
from archfront.task import JOIN

NPZ_PARTS = {"x": "images", "images": "images", "y": "labels", "labels": "labels", "groups": "groups"}


@dataclass(frozen=True)
class Labelled:
    images: Any
    labels: Any
    groups: Any = None


def label_text(value: Any) -> str | None:
    """One value as text, or None where it is missing."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, bytes):
        value = value.decode(errors="backslashreplace")
    if _is_missing(value):
        return None
    return composed(str(int(value) if isinstance(value, float) and value.is_integer() else value))


def label_lists(values: Iterable[Any], class_names: Mapping[int, str] | None = None) -> list[list[str]]:
    """Each image's labels, from single values, from lists of them, or from rows of indicators."""
    plain = (value.tolist() if hasattr(value, "tolist") else value for value in values)
    rows = [[*value] if isinstance(value, list | tuple | set | frozenset) else [value] for value in plain]
    rows = [[] if all(map(_is_missing, row)) else row for row in rows]
    if odd := next((row for row in rows if len(row) > 1 and not all(map(_is_label, row))), None):
        raise InputError(f"the label {odd!r:.80} is not a list of classes, or of zeros and ones: give one of those")

    def text(value: Any) -> str | None:
        # The Hub marks a withheld label by -1.
        return class_names.get(value) if class_names and isinstance(value, int) else label_text(value)

    return [[*filter(None, map(text, row))] for row in (rows if class_names else unlisted(rows))]


def _is_missing(value: Any) -> bool:
    return value is None or str(value) in ("", "<NA>") or value != value  # pandas' NA is neither equal nor unequal


def _is_label(value: Any) -> bool:
    return not (
        isinstance(value, list | tuple | dict) or _is_missing(value) or (isinstance(value, float) and value % 1)
    )


def read_arrays(
    images: Any, labels: Any, name: str, split: str = "train", groups: Any = None, separator: str | None = None
) -> Listing:
    """With a `separator`, an image may have several labels even if none has."""
    if hasattr(images, "shape"):
        images = as_array(images)
    try:
        lengths = {"images": len(images), "labels": len(labels)} | ({} if groups is None else {"groups": len(groups)})
    except TypeError:
        raise InputError(f"{name}: images and labels must each be an array or a list") from None
    if len(set(lengths.values())) > 1:
        counts = " but ".join(f"{count:,} {part}" for part, count in lengths.items())
        raise InputError(f"{name}: there are {counts}. Give one of each per image")
    limits.check_count(len(images), name)
    if hasattr(labels, "columns") and len(labels.columns) > 1:  # indicators, under the names of their classes
        rows = [[str(labels.columns[int(at)]) for at in row] for row in label_lists(_indicators(labels, name))]
    else:
        rows = label_lists(np.asarray(labels) if hasattr(labels, "columns") else labels)
    if max(map(len, rows), default=0) > 1:
        separator = separator or JOIN
    elif separator:
        rows = [[part for text in row for part in text.split(separator)] for row in rows]
    listing, groups = Listing(separator=separator), [None] * len(rows) if groups is None else [*groups]
    for row, (image, names) in enumerate(zip(images, rows, strict=True)):
        place = str(image) if isinstance(image, str | Path) else f"{name}[{row}]"
        if separator or names:
            label = joined(names) if separator else names[0]
            listing.entries.append(Entry(place, image, label, split, label_text(groups[row])))
        else:
            listing.skipped.append(Skipped(place, "it has no label"))
    return listing


def _indicators(table: Any, name: str) -> Any:
    if not set(np.asarray(table, object).ravel().tolist()) <= {0, 1}:
        raise InputError(f"{name}: the labels have several columns, but not only zeros and ones: give one column")
    return np.asarray(table, int)


def read_python(data: Any, hints: Hints) -> Listing:
    """(images, labels), those as `Labelled`, a torchvision `ImageFolder`, or a sequence of (image, label)."""
    read = partial(read_arrays, name="images", separator=hints.label_separator)
    if isinstance(data, tuple | list) and len(data) == 2:
        return read(*data)
    if isinstance(data, Labelled):
        return read(data.images, data.labels, groups=data.groups)
    if files := _files_of(data):
        files = [(path, label) for path, label in files if hints.admits(path)]
        listing = read([path for path, _ in files], [label for _, label in files])
        listing.notes.append("The data set's files are read as they are, without any transform.")
        return listing
    try:
        if isinstance(data, np.ndarray) and data.dtype != object:
            raise TypeError
        limits.check_count(len(data), "the sequence")
        pictures, labels = [], []
        for index in range(len(data)):
            picture, label = data[index]
            pictures.append(picture if isinstance(picture, str | Path) else Item(data, index))
            labels.append(label)
    except InputError:
        raise
    except (TypeError, ValueError, KeyError):
        kinds = "a path, a table, a pair (images, labels), or a sequence of (image, label)"
        raise InputError(f"the data must be {kinds}") from None
    return read(pictures, labels)


def _files_of(data: Any) -> list[tuple[str, str]]:
    """Of an `ImageFolder` or a `Subset` of one, each with its class. A model prepares pictures by itself."""
    if hasattr(data, "indices") and hasattr(data, "dataset") and (whole := _files_of(data.dataset)):
        return [whole[index] for index in data.indices]
    if hasattr(data, "imgs") and hasattr(data, "samples") and not getattr(data, "target_transform", None):
        return [(str(path), data.classes[target]) for path, target in data.samples]
    return []


def read_npz(path: Path, hints: Hints) -> Listing:
    arrays: dict[str, dict[str, Any]] = {}
    try:
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        limits.check_expansion(unpacked, path.stat().st_size, path)
        limits.check_memory(unpacked, path)
        with np.load(path, allow_pickle=False) as file:
            keys = file.files
            for key in keys:
                words = key.casefold().split("_")
                part = next((NPZ_PARTS[word] for word in words if word in NPZ_PARTS), None)
                if part and (split := split_within(key) if len(words) > 1 else "train") in SPLITS:
                    arrays.setdefault(split, {})[part] = file[key]
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, MemoryError) as error:
        raise InputError(
            f"cannot read {path} ({error}): save plain arrays of numbers or text with numpy.savez"
        ) from None
    if not arrays or not all({"images", "labels"} <= parts.keys() for parts in arrays.values()):
        raise InputError(
            f"{path} holds {', '.join(keys) or 'nothing'}: it needs x_train and y_train, "
            "and for a test split both x_test and y_test"
        )

    def splits(hints: Hints) -> list[Listing]:
        read = partial(read_arrays, separator=hints.label_separator)
        return [read(name=f"{path.name}:{split}", split=split, **parts) for split, parts in arrays.items()]

    return Listing.of(read_alike(splits, hints))


def read_digits() -> Listing:
    """scikit-learn's copy of the UCI optical digits (Alpaydin and Kaynak), whose values run from 0 to 16."""
    from sklearn.datasets import load_digits

    digits = load_digits()
    return read_arrays(np.rint(digits.images * (255 / 16)).astype(np.uint8), digits.target, "digits")
