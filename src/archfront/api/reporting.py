"""The function that writes the report."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from archfront.api.arguments import Place, as_path, as_paths
from archfront.errors import InputError

if TYPE_CHECKING:
    from archfront.report.findings import Findings
    from archfront.report.records import Record


@dataclass(frozen=True)
class Report:
    path: Path | None
    findings: Sequence["Findings"] = field(repr=False)

    @property
    def figures(self) -> dict[str, Any]:
        """As in `report --json`."""
        figures = [each.figures() for each in self.findings]
        return figures[0] if len(figures) == 1 else {"runs": figures}


def report(
    runs: Place | Sequence[Place],
    out: Place | None = None,
    *,
    objectives: str | Sequence[str] = (),
    good: float | None = None,
    reference: str | Sequence[float] | None = None,
    pictures: bool = True,
    write: bool = True,
) -> Report:
    """One HTML page on a run, on a table of trials, or on several. By default it replaces a run's own report.html."""
    from archfront.files import write_whole
    from archfront.report.findings import analysed
    from archfront.report.page import page
    from archfront.report.sources import read_records

    if good is not None and not 0 <= good <= 1:
        raise InputError(f"`good` is an accuracy from 0 to 1, not {good}")
    records = read_records(as_paths(runs), objectives.split(",") if isinstance(objectives, str) else objectives)
    findings = analysed(records, None if reference is None else _point(reference, records[0].objectives), good)
    if not write:
        return Report(None, findings)
    with _destination(None if out is None else as_path(out), records) as path:
        write_whole(path, page(findings, pictures and all(each.run.spec.pictures for each in records if each.run)))
    return Report(path, findings)


def _point(given: str | Sequence[float], objectives: Sequence[str]) -> list[float]:
    from archfront.report.numbers import parsed
    from archfront.report.tables import LARGEST

    text = given if isinstance(given, str) else ",".join(map(str, given))
    point = [math.inf if (value := parsed(part.strip(), ".")) is None else value for part in text.split(",")]
    if len(point) != len(objectives) or max(map(abs, point)) > LARGEST:
        wanted = ",".join(name.upper() for name in objectives)
        raise InputError(f"cannot read --reference {text!r}: give a number for each objective, as {wanted}")
    return point


@contextmanager
def _destination(out: Path | None, records: Sequence["Record"]) -> Iterator[Path]:
    """A run's own report is the only file that may be replaced."""
    from archfront.report.page import REPORT_FILE
    from archfront.runs.folders import claimed

    own = run.path / REPORT_FILE if len(records) == 1 and (run := records[0].run) else None
    if (path := out or own) is None:
        with claimed(None, records[0].name if len(records) == 1 else "comparison") as folder:
            yield folder / REPORT_FILE
        return
    try:
        if path.is_dir():
            raise InputError(f"{path} is a folder: give --out the name of a new file, as {path / REPORT_FILE}")
        if path.exists() and not (own and path.resolve() == own.resolve()):
            raise InputError(f"{path} already exists: choose another --out, or move that away")
        path.parent.mkdir(parents=True, exist_ok=True)
        yield path
    except OSError as error:
        raise InputError(f"cannot write {path} ({error.strerror}): choose another --out") from None
