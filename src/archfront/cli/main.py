"""The `archfront` command. Each subcommand imports what it needs when it runs, so that all of them start fast."""

import io
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from glob import glob
from itertools import pairwise
from typing import Annotated

import typer

from archfront.cli import exporting, inspection, predicting, reporting, training
from archfront.cli.options import READING_OPTIONS
from archfront.errors import InputError, SearchError

app = typer.Typer(
    help="Labelled images and a time budget in; a front of trained classifiers out, each ready to ship.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    training.search,
    training.resume,
    inspection.show,
    reporting.report,
    predicting.predict,
    predicting.evaluate,
    predicting.explain,
    inspection.audit,
    exporting.export,
    training.train,
    training.tune,
    training.ensemble,
    inspection.inspect,
    inspection.describe,
    inspection.presets,
):
    app.command()(command)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"archfront {version('archfront')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    pass


def _expanded(words: Sequence[str]) -> Iterator[str]:
    """Windows' shells leave `~`, `*` and `?` to the program. Typer would also expand the value of `--include`."""
    literal = {f"--{name.replace('_', '-')}" for name, (kind, *_) in READING_OPTIONS.items() if kind is not bool}
    for before, word in pairwise(["", *words]):
        if before in literal:
            yield word
        else:
            word = os.path.expanduser(word)  # noqa: PTH111 (a Path would change the slashes of hf://)
            pattern = word.replace("[", "[[]")  # no wildcard there, and common in names
            yield from sorted(glob(pattern, recursive=True)) or [word]  # noqa: PTH207 (it may be absolute)


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # clean up as after Ctrl-C
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            if not stream.isatty():  # a file gets the same bytes on every system
                stream.reconfigure(encoding="utf-8", newline="\n")
            stream.reconfigure(errors="backslashreplace")  # a file's name need not be valid text
    try:
        app([*_expanded(sys.argv[1:])] if os.name == "nt" else None, prog_name="archfront")
    except (InputError, SearchError, OSError) as error:
        print(f"Error: {error}", *getattr(error, "__notes__", ()), sep="\n", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
