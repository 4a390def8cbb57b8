"""The functions that only look: at a run, at data, at a network, at the presets."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from archfront.api.arguments import Place, Reading, Size, as_path, request_of, with_reading
from archfront.errors import InputError

if TYPE_CHECKING:
    from archfront.runs.audit import Audit
    from archfront.runs.run import Run


def show(run: Place) -> "Run":
    """The run in that folder, as `search` returned it."""
    from archfront.runs.run import Run

    return Run(as_path(run))


def audit(run: Place) -> "Audit":
    """Its `suspects` are the likely wrong labels, conflicting copies and pictures of no class."""
    return show(run).audit


@with_reading
def inspect(
    data: Any,
    *,
    test: Any = None,
    image_size: Size | None = None,
    seed: int = 0,
    progress: bool = True,
    **reading: Unpack[Reading],
) -> dict[str, Any]:
    """What a search would read, as in `inspect --json`. Its `images` are the rows of `inspect --csv`."""
    from archfront.data.dataset import read_dataset
    from archfront.data.scratch import scratch_folder
    from archfront.data.summary import image_rows, summarised
    from archfront.progress import displayed

    request = request_of(data, test, image_size, seed, reading)
    with scratch_folder() as scratch, displayed(progress) as observer:
        observer.phase("Reading the data")
        dataset = read_dataset(request, scratch, observer.read)
    rows = [dict(zip(("path", "label", "split", "group"), row, strict=True)) for row in image_rows(dataset)]
    return summarised(dataset) | {"images": rows}


def describe(network: Place, *, trial: int | None = None) -> dict[str, Any]:
    """The layers, shapes and costs of a run's model, a model folder, a network file, or a name from `presets`."""
    from archfront.networks.files import describe_graph, describe_network

    if Path(network).is_dir():
        from archfront.model.saved import SavedModel
        from archfront.runs.picking import picked
        from archfront.training.recipe import Recipe, recipe_settings

        saved = SavedModel.load(picked(Path(network), trial))
        batch_size = recipe_settings(saved.about.get("config", {})).get("batch_size", Recipe.batch_size)
        return describe_graph(saved.graph, batch_size)
    if os.fspath(network).casefold().endswith(".onnx"):
        raise InputError(f"{network} does not hold its design: give the folder of the run that it came from")
    if trial is not None:
        raise InputError(f"{network} is one network, not a run: leave out --trial")
    return describe_network(os.fspath(network))


def presets() -> dict[str, dict[str, Path]]:
    """The files of the `spaces` and the `networks` that come with archfront, by name."""
    from archfront.networks.files import PUBLISHED, shipped
    from archfront.searching.presets import SPACES

    return {"spaces": shipped(SPACES), "networks": shipped(PUBLISHED)}
