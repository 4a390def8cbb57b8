"""The commands that only look: at a run, at data, at a network, at the presets."""

import json
import sys
import tomllib
from typing import Annotated, Any

from typer import Argument, Option

from archfront.api import inspection as api
from archfront.cli import options as o
from archfront.cli import text
from archfront.cli.spreadsheets import print_row
from archfront.errors import InputError
from archfront.runs.tables import table


def show(
    path: o.RunPath,
    as_json: o.Json = False,
    as_csv: Annotated[bool, Option("--csv", help="Print the trials as a table, which `report` reads.")] = False,
) -> None:
    """A run's trials, front and model."""
    from archfront.report.export import trial_rows

    _check_one_form(as_json, as_csv)
    run = api.show(path)
    trials = run.trials
    if as_json:
        front = [trial.number for trial in run.ranking(trials).front]
        shown = {"trials": list(map(vars, trials)), "front": front, "model": run.model, "settings": run.settings}
        print(json.dumps(shown | {"members": run.members, "comparison": run.comparison and run.comparison.to_json()}))
    elif as_csv:
        for row in trial_rows(trials):
            print_row(row)
    else:
        print(text.run_listing(run, trials))


def audit(path: o.RunPath, as_json: o.Json = False) -> None:
    """Likely wrong labels, conflicting copies and pictures of no class, as CSV. No file is changed."""
    from archfront.runs.audit import Suspect

    found = api.audit(path)
    if as_json:
        suspects = [suspect._asdict() for suspect in found.suspects]
        print(json.dumps({"images": found.images, "covered": found.covered, "suspects": suspects}))
        return
    print_row(Suspect._fields)
    for suspect in found.suspects:
        print_row((suspect._asdict() | {"score": f"{suspect.score:.4f}"}).values())
    print(found.in_words, file=sys.stderr)


@o.with_request
def inspect(
    data: o.Data,
    as_json: o.Json = False,
    as_csv: Annotated[bool, Option("--csv", help="List every image: path,label,split,group.")] = False,
    *,
    reading: dict[str, Any],
) -> None:
    """What a search would read: splits, classes, groups, sizes and skipped files."""
    _check_one_form(as_json, as_csv)
    images = (summary := api.inspect(data, **reading)).pop("images")
    if as_csv:
        for row in [images[0], *(image.values() for image in images)]:
            print_row(row)
    else:
        print(json.dumps(summary) if as_json else text.inspection(summary))


def describe(
    network: Annotated[
        str, Argument(metavar="RUN|NETWORK", help="A run, a model folder, a network file, or a name from `presets`.")
    ],
    trial: o.Member = None,
    as_json: o.Json = False,
) -> None:
    """A network's layers, shapes and costs, without training it."""
    description = api.describe(network, trial=trial)
    print(json.dumps(description) if as_json else text.description(description))


def presets(name: Annotated[str | None, Argument(help="Print this one, to copy and edit.")] = None) -> None:
    """List the spaces and the networks that come with archfront."""
    spaces, networks = api.presets().values()
    if name is None:
        print("Spaces, for --space:")
        print(table([[key, tomllib.loads(path.read_text("utf-8"))["about"]] for key, path in spaces.items()], left=2))
        print("\nNetworks, for train, tune and describe:")
        print(table([[key, json.loads(path.read_text("utf-8"))["about"]] for key, path in networks.items()], left=2))
    elif path := (spaces | networks).get(name.casefold()):
        print(path.read_text("utf-8"), end="")
    else:
        raise InputError(f"there is no preset {name!r}: `archfront presets` lists them")


def _check_one_form(as_json: bool, as_csv: bool) -> None:
    if as_json and as_csv:
        raise InputError("--json and --csv exclude each other: choose one")
