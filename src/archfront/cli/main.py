"""The `archfront` command. Each subcommand imports what it needs when it runs, so that all of them start fast."""

import io
import signal
import sys
from typing import Annotated

import typer

from archfront.cli import exporting, inspection, predicting, reporting, training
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


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # clean up as after Ctrl-C
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a file's name need not be valid text
    try:
        app(prog_name="archfront")
    except (InputError, SearchError, OSError) as error:
        print(f"Error: {error}", *getattr(error, "__notes__", ()), sep="\n", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
