"""The commands that only look: at a run, at data, at a network, at the presets."""

import json
import sys
import tomllib
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from archfront.cli import options as o
from archfront.cli import text
from archfront.cli.spreadsheets import print_row
from archfront.errors import InputError
from archfront.runs.tables import table

if TYPE_CHECKING:
    from archfront.data.request import Request


def show(
    path: o.RunPath,
    as_json: o.Json = False,
    as_csv: Annotated[bool, Option("--csv", help="Print the trials as a table, which `report` reads.")] = False,
) -> None:
    """A run's trials, front and model."""
    from archfront.report.export import trial_rows
    from archfront.runs.run import Run

    _check_one_form(as_json, as_csv)
    run = Run(path)
    trials = run.trials
    if as_json:
        front = [trial.number for trial in run.ranking(trials).front]
        shown = {"trials": list(map(vars, trials)), "front": front, "model": run.model, "settings": run.settings}
        print(json.dumps(shown | {"members": run.members}))
    elif as_csv:
        for row in trial_rows(trials):
            print_row(row)
    else:
        print(text.run_listing(run, trials))


def audit(path: o.RunPath, as_json: o.Json = False) -> None:
    """Likely wrong labels, conflicting copies and pictures of no class, as CSV. No file is changed."""
    from archfront.runs.audit import Suspect
    from archfront.runs.run import Run

    found = Run(path).audit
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
    request: "Request",
) -> None:
    """What a search would read: splits, classes, groups, sizes and skipped files."""
    from archfront.data.dataset import read_dataset
    from archfront.data.scratch import scratch_folder
    from archfront.data.summary import image_rows, summarised
    from archfront.progress import displayed

    _check_one_form(as_json, as_csv)
    with (
        scratch_folder() as scratch,
        displayed() as observer,
    ):
        observer.phase("Reading the data")
        dataset = read_dataset(request, scratch, observer.read)
    if as_csv:
        for row in [("path", "label", "split", "group"), *image_rows(dataset)]:
            print_row(row)
    else:
        summary = summarised(dataset)
        print(json.dumps(summary) if as_json else text.inspection(summary))


def describe(
    network: Annotated[
        str, Argument(metavar="RUN|NETWORK", help="A run, a model folder, a network file, or a name from `presets`.")
    ],
    trial: o.Member = None,
    as_json: o.Json = False,
) -> None:
    """A network's layers, shapes and costs, without training it."""
    from archfront.networks.files import describe_graph, describe_network

    if Path(network).is_dir():
        from archfront.model.saved import SavedModel
        from archfront.runs.picking import picked
        from archfront.training.recipe import Recipe, recipe_settings

        saved = SavedModel.load(picked(Path(network), trial))
        batch_size = recipe_settings(saved.about.get("config", {})).get("batch_size", Recipe.batch_size)
        description = describe_graph(saved.graph, batch_size)
    elif network.casefold().endswith(".onnx"):
        raise InputError(f"{network} does not hold its design: give the folder of the run that it came from")
    elif trial is None:
        description = describe_network(network)
    else:
        raise InputError(f"{network} is one network, not a run: leave out --trial")
    print(json.dumps(description) if as_json else text.description(description))


def presets(name: Annotated[str | None, Argument(help="Print this one, to copy and edit.")] = None) -> None:
    """List the spaces and the networks that come with archfront."""
    from archfront.networks.files import PUBLISHED, shipped
    from archfront.searching.presets import SPACES

    spaces, networks = shipped(SPACES), shipped(PUBLISHED)
    if name is None:
        print("Spaces, for --space:")
        print(table([[key, tomllib.loads(path.read_text())["about"]] for key, path in spaces.items()], left=2))
        print("\nNetworks, for train, tune and describe:")
        print(table([[key, json.loads(path.read_text())["about"]] for key, path in networks.items()], left=2))
    elif path := (spaces | networks).get(name.casefold()):
        print(path.read_text(), end="")
    else:
        raise InputError(f"there is no preset {name!r}: `archfront presets` lists them")


def _check_one_form(as_json: bool, as_csv: bool) -> None:
    if as_json and as_csv:
        raise InputError("--json and --csv exclude each other: choose one")
