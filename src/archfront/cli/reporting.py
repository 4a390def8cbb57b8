"""The command that writes the report."""

import json
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from archfront.api import reporting as api
from archfront.cli import options as o
from archfront.errors import InputError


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
    next_space: Annotated[
        Path | None, Option(metavar="FILE.toml", help="A new file for the narrowed space, to search next.")
    ] = None,
    space: Annotated[
        str | None, Option(help="For --next-space: the preset or space file that a table's trials came from.")
    ] = None,
    no_pictures: o.NoPictures = False,
    as_json: o.Json = False,
) -> None:
    """Write one HTML page on a run, on a table of trials, or on several."""
    made = api.report(
        paths,
        out,
        objectives=() if objectives is None else objectives,
        good=None if good is None else _accuracy(good),
        reference=reference,
        pictures=not no_pictures,
        write=bool(out) or not as_json,
        next_space=next_space,
        space=space,
    )
    told = sys.stderr if as_json else sys.stdout
    if made.path:
        print(f"Wrote {made.path}", file=told)
    if made.next_space:
        changed = ", ".join(made.next_space.reasons)
        print(f"Wrote {next_space}" + (f", narrower in {changed}" if changed else ""), file=told)
        for remark in made.next_space.remarks:
            print(remark, file=told)
    if as_json:
        print(json.dumps(made.figures))


def _accuracy(text: str) -> float:
    from archfront.report.numbers import parsed

    if (accuracy := parsed(text.strip(), "," if "," in text else ".")) is None or not 0 <= accuracy <= 1:
        raise InputError(f"cannot read --good {text!r}: give an accuracy, as 0.7 or 70%")
    return accuracy
