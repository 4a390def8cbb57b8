"""The command that writes an ONNX file."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from archfront.api import exporting as api
from archfront.cli import options as o
from archfront.cli import text


def export(
    model: Annotated[Path, Argument(metavar="MODEL", help="A run, or a model folder.")],
    out: Annotated[Path, Option(help="The new .onnx file.")],
    trial: o.Member = None,
    limits: Annotated[
        list[str] | None, Option("--limit", help="The best member within it, such as 'size<=300kB'. Repeatable.")
    ] = None,
    int8: Annotated[bool, Option("--int8", help="In 8 bits, checked on the run's validation images.")] = False,
    data: Annotated[str | None, Option(help="For --int8: where the run's data is now, if it has moved.")] = None,
    test: Annotated[str | None, Option(help="For --int8: where the search's --test is now.")] = None,
) -> None:
    """Write a model, or a member of a run's front, as one ONNX file."""
    about = api.export(model, out, trial=trial, limits=limits or (), int8=int8, data=data, test=test)
    print(text.exported(out.expanduser(), about))
