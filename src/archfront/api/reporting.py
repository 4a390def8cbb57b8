"""The function that writes the report."""

import math
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from archfront.api.arguments import Place, as_path, as_paths
from archfront.errors import InputError

if TYPE_CHECKING:
    from archfront.report.findings import Findings
    from archfront.report.records import Record
    from archfront.searching.next_space import NextSpace


@dataclass(frozen=True)
class Report:
    path: Path | None
    findings: Sequence["Findings"] = field(repr=False)
    next_space: "NextSpace | None" = field(default=None, repr=False)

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
    next_space: Place | None = None,
    space: Place | None = None,
) -> Report:
    """One HTML page on a run, on a table of trials, or on several. By default it replaces a run's own report.html.

    `next_space` is a new file for the narrowed space. For a table, `space` names the one that was searched.
    """
    from archfront.files import write_whole
    from archfront.report.findings import analysed
    from archfront.report.page import page
    from archfront.report.sources import read_records

    if good is not None and not 0 <= good <= 1:
        raise InputError(f"`good` is an accuracy from 0 to 1, not {good}")
    records = read_records(as_paths(runs), objectives.split(",") if isinstance(objectives, str) else objectives)
    findings = analysed(records, None if reference is None else _point(reference, records[0].objectives), good)
    if next_space is None and space is not None:
        raise InputError("--space says which space --next-space narrows: add --next-space FILE.toml, or leave it out")
    narrowed = None if next_space is None else _narrowed(findings, space)
    pictures = pictures and all(each.run.spec.pictures for each in records if each.run)
    # Both files are checked before either is written.
    with nullcontext() if next_space is None else _new_file(as_path(next_space), "--next-space") as toml:
        with _destination(None if out is None else as_path(out), records) if write else nullcontext() as path:
            if path and toml and path.resolve() == toml.resolve():
                raise InputError(f"{toml} is where the page goes: choose another --next-space")
            if path:
                write_whole(path, page(findings, pictures))
        if toml and narrowed:
            write_whole(toml, narrowed.text.encode())
    return Report(path, findings, narrowed)


def _narrowed(findings: Sequence["Findings"], space: Place | None) -> "NextSpace":
    from archfront.searching.next_space import next_space

    if len(findings) > 1:
        raise InputError("--next-space narrows the space of one search: give one run, or one table")
    return next_space(findings[0], None if space is None else os.fspath(space))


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
    with _new_file(path, "--out", replaceable=own):
        yield path


@contextmanager
def _new_file(path: Path, option: str, replaceable: Path | None = None) -> Iterator[Path]:
    try:
        if path.is_dir():
            raise InputError(f"{path} is a folder: give {option} the name of a new file")
        if os.path.lexists(path) and not (replaceable and path.resolve() == replaceable.resolve()):
            raise InputError(f"{path} already exists: choose another {option}, or move that away")
        path.parent.mkdir(parents=True, exist_ok=True)
        yield path
    except OSError as error:
        own_words = f"cannot write {path} ({error.strerror}): choose another {option}"
        raise InputError(own_words if error.strerror else str(error)) from None  # `write_whole` has worded its own
