"""The command that writes the report."""

import json
import math
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from archfront.cli import options as o
from archfront.errors import InputError

if TYPE_CHECKING:
    from archfront.report.records import Record


def report(
    paths: Annotated[list[Path], Argument(metavar="RUN|TRIALS.csv", help="Several are compared.")],
    out: Annotated[Path | None, Option(help="A new .html file. By default a run's own report.html.")] = None,
    objectives: Annotated[
        str | None, Option(help="With commas: a table's columns, or a run's measures. max:NAME maximises a column.")
    ] = None,
    good: Annotated[
        str | None, Option(metavar="ACCURACY", help="From which a trial is good. By default the best quarter are.")
    ] = None,
    reference: Annotated[
        str | None, Option(help="The hypervolume's reference point: a number for each objective, with commas.")
    ] = None,
    no_pictures: o.NoPictures = False,
    as_json: o.Json = False,
) -> None:
    """Write one HTML page on a run, on a table of trials, or on several."""
    from archfront.files import write_whole
    from archfront.report.findings import analysed
    from archfront.report.page import page
    from archfront.report.sources import read_records

    accuracy = None if good is None else _accuracy(good)
    records = read_records(paths, [] if objectives is None else objectives.split(","))
    findings = analysed(records, None if reference is None else _point(reference, records[0].objectives), accuracy)
    if out or not as_json:
        with _destination(out, records) as path:
            write_whole(
                path, page(findings, pictures=not no_pictures and all(r.run.spec.pictures for r in records if r.run))
            )
        print(f"Wrote {path}", file=sys.stderr if as_json else sys.stdout)
    if as_json:
        figures = [each.figures() for each in findings]
        print(json.dumps(figures[0] if len(figures) == 1 else {"runs": figures}))


def _accuracy(text: str) -> float:
    from archfront.report.numbers import parsed

    if (accuracy := parsed(text.strip(), "," if "," in text else ".")) is None or not 0 <= accuracy <= 1:
        raise InputError(f"cannot read --good {text!r}: give an accuracy, as 0.7 or 70%")
    return accuracy


def _point(text: str, objectives: Sequence[str]) -> list[float]:
    from archfront.report.numbers import parsed
    from archfront.report.tables import LARGEST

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
    if (path := out.expanduser() if out else own) is None:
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
