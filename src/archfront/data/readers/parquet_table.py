"""The columns beside the images in Parquet files as one label table, so that the rules for text tables apply."""

import json
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from archfront.data import limits
from archfront.data.listing import Hints
from archfront.data.readers.card import ClassNames
from archfront.data.readers.tables.cells import check_cells
from archfront.data.readers.tables.table import Table
from archfront.data.readers.typed_columns import cells_of, may_list_labels
from archfront.data.trees import File, Tree, readable
from archfront.errors import InputError

BATCH_ROWS = 1024
MAX_CELL_LENGTH = 256  # a column with longer texts holds captions, not classes or ids


@dataclass(frozen=True, eq=False)
class ParquetTable(Table):
    files: list[str]
    starts: list[int]  # each file's first row

    def where(self, row: int) -> str:
        file = bisect_right(self.starts, row) - 1
        return f"{self.files[file]}, row {row - self.starts[file]}"


@contextmanager
def opened(file: File, path: str) -> Iterator[pq.ParquetFile]:
    try:
        with pq.ParquetFile(readable(file), pre_buffer=False) as parquet:
            yield parquet
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise InputError(
            f"{path} is not a whole Parquet file ({error}): get a new copy or, in a clone, run `git lfs pull`"
        ) from None


def read_table(files: Tree, place: str, by_card: ClassNames, hints: Hints) -> ParquetTable:
    """A column that a file lacks, or that holds neither single short values nor labels, has empty cells."""
    schemas, counts = {}, []
    for path, file in files.items():
        with opened(file, path) as parquet:
            schemas[path] = parquet.schema_arrow
            counts.append(parquet.metadata.num_rows)
    *starts, total = accumulate(counts, initial=0)
    names = list(dict.fromkeys(name for schema in schemas.values() for name in schema.names))
    limits.check_count(total, place)
    check_cells(total, len(names), place)
    declared = by_card | {name: own for schema in schemas.values() for name, own in _class_names(schema).items()}
    labels = may_list_labels(names, hints, place) | declared.keys()
    cells = {name: [""] * total for name in names}
    for (path, file), start in zip(files.items(), starts, strict=True):
        class_names = declared | _class_names(schemas[path])
        with opened(file, path) as parquet:
            for name, kind in zip(schemas[path].names, schemas[path].types, strict=True):
                if _is_scalar(kind) or (name in labels and _is_list(kind) and _is_scalar(kind.value_type)):
                    own = cells_of(_values(parquet, name), class_names.get(name))
                    cells[name][start : start + len(own)] = own
    return ParquetTable(
        place=place,
        path="",
        title="",
        names=names,
        columns=list(cells.values()),
        lines=list(range(total)),
        holds_picture=lambda cell: False,
        matches=lambda cell: [],
        notes=[],
        files=list(files),
        starts=starts,
        declared=declared.keys(),
    )


def holds_images(kind: pa.DataType) -> bool:
    if pa.types.is_struct(kind):
        return kind.get_field_index("bytes") >= 0
    return pa.types.is_binary(kind) or pa.types.is_large_binary(kind)


def _is_scalar(kind: pa.DataType) -> bool:
    return not (pa.types.is_nested(kind) or holds_images(kind) or isinstance(kind, pa.BaseExtensionType))


def _is_list(kind: pa.DataType) -> bool:
    return pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)


def _values(parquet: pq.ParquetFile, name: str) -> list[Any]:
    values = []
    for batch in parquet.iter_batches(BATCH_ROWS, columns=[name]):
        column = batch.column(batch.schema.names.index(name))  # `a.b` also selects the field b of a column a
        # Python's dates cannot hold nanoseconds.
        some = (column.cast(pa.string()) if pa.types.is_temporal(column.type) else column).to_pylist()
        if any(isinstance(value, str) and len(value) > MAX_CELL_LENGTH for value in some):
            return []
        values += some
    return values


def _class_names(schema: pa.Schema) -> ClassNames:
    try:
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        found = {}
        for column, feature in features.items():
            match feature:
                case {"names": list(names)} | {"feature": {"names": list(names)}} | [{"names": list(names)}]:
                    found[column] = dict(enumerate(map(str, names)))
        return found
    except (TypeError, KeyError, ValueError, AttributeError, RecursionError):
        return {}
