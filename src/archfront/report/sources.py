"""From the paths that `report` is given to records that can be compared."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from archfront.errors import InputError
from archfront.report.records import Record, of_run
from archfront.report.tables import read_trials
from archfront.runs.run import Run

MAX_COMPARED = 50


def read_records(paths: Sequence[Path], objectives: Sequence[str] = ()) -> list[Record]:
    """Without `objectives`, all are judged by those of the first."""
    if len(paths) > MAX_COMPARED:
        raise InputError(f"{len(paths)} searches are over the limit of {MAX_COMPARED} for one page: compare fewer")
    first = _record(paths[0], objectives)
    records = [first, *(_record(path, objectives or first.objectives) for path in paths[1:])]
    if len({record.name for record in records}) < len(records):
        return [replace(record, name=str(path)) for record, path in zip(records, paths, strict=True)]
    return records


def _record(path: Path, objectives: Sequence[str]) -> Record:
    if path.is_dir():
        return of_run(Run(path), objectives)
    if path.name == "run.db":
        return of_run(Run(path.parent), objectives)
    if path.suffix.casefold() in (".xlsx", ".xls", ".ods"):
        raise InputError(f"{path} is a workbook: save its sheet of trials as CSV")
    try:
        return read_trials(path, objectives)
    except OSError as error:
        raise InputError(f"cannot read {path} ({error.strerror}): give a run's folder, or a table of trials") from None
