"""The commands that use a model. They run it in onnxruntime, so that they start without torch."""

import json
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from archfront.cli import options as o
from archfront.cli import text
from archfront.cli.spreadsheets import print_row
from archfront.data.listing import Hints
from archfront.errors import InputError

if TYPE_CHECKING:
    from archfront.model.model import Model, Prediction

Pictures = Annotated[list[Path], Argument(metavar="PATH...", help="Pictures, or folders of them.")]
TRUTHS = {True: "true", False: "false", None: ""}


def predict(
    model: o.ModelPath,
    paths: Pictures,
    trial: o.Member = None,
    top: Annotated[int | None, Option(metavar="K", min=1, help="The K likeliest labels of each picture.")] = None,
    sort_into: Annotated[
        Path | None, Option(metavar="DIR", help="Copy each picture into a folder per class. Nothing is overwritten.")
    ] = None,
    as_json: o.Json = False,
) -> None:
    """Classify pictures, as CSV: path,label,confidence,unknown."""
    from archfront.cli.sorting import Sorter
    from archfront.model.model import NO_NOVELTY, picture_paths

    pictures, loaded = picture_paths(paths), _opened(model, trial)
    if sorter := sort_into and Sorter(sort_into, loaded.classes):
        pictures = sorter.unsorted(pictures, paths)
    if not loaded.has_novelty:
        print(f"Note: {NO_NOVELTY}.", file=sys.stderr)
    skipped: list[dict[str, str]] = []
    for count, (path, prediction) in enumerate(_predictions(loaded, pictures, skipped)):
        shares = prediction.probabilities
        likeliest = [(loaded.classes[at], float(shares[at])) for at in (-shares).argsort(kind="stable")[: top or 1]]
        if sorter:
            sorter.copy(path, prediction.label)
        if as_json:  # written as it comes, like the CSV
            entry: dict[str, object] = {"path": str(path), "label": prediction.label}
            entry |= {"unknown": prediction.unknown, "novelty": prediction.novelty}
            entry["probabilities"] = dict(zip(loaded.classes, shares.tolist(), strict=True))
            entry |= {"top": [{"label": label, "confidence": share} for label, share in likeliest]} if top else {}
            print("," if count else '{"predictions": [', json.dumps(entry), sep="\n", end="")
        else:
            if not count:
                ranks = ["", *(f"_{rank}" for rank in range(2, len(likeliest) + 1))]
                print_row(["path", *(name + rank for rank in ranks for name in ("label", "confidence")), "unknown"])
            cells = (cell for label, share in likeliest for cell in (label, f"{share:.4f}"))
            print_row([path, *cells, TRUTHS[prediction.unknown]])
    if as_json:
        print(f'\n], "skipped": {json.dumps(skipped)}}}')


def explain(
    model: o.ModelPath,
    paths: Pictures,
    out: Annotated[Path, Option(metavar="DIR", help="For the heat maps. Nothing in it is overwritten.")],
    trial: o.Member = None,
) -> None:
    """Draw where the model looked in each picture, and list the drawings as CSV."""
    from archfront.cli.drawing import save_heat_map
    from archfront.model.model import picture_paths
    from archfront.model.opening import in_torch
    from archfront.runs.picking import picked

    if (out := out.expanduser()).exists() and not out.is_dir():
        raise InputError(f"{out} is a file: give --out a folder")
    found, named = picture_paths(paths), set(paths)
    if any(path.resolve() == out.resolve() for path in paths):
        raise InputError(f"{out} would mix the heat maps with the pictures: choose another --out")
    pictures = (path for path in found if path in named or path.parent.resolve() != out.resolve())
    loaded = in_torch(picked(model, trial), "cpu")
    for count, (path, prediction) in enumerate(_predictions(loaded, pictures, [])):
        if not count:
            print_row(["path", "label", "confidence", "unknown", "heat_map"])
        drawing = save_heat_map(loaded, path, loaded.classes.index(prediction.label), out)
        print_row([path, prediction.label, f"{prediction.confidence:.4f}", TRUTHS[prediction.unknown], drawing])


@o.with_hints
def evaluate(
    model: o.ModelPath,
    data: o.Data,
    trial: o.Member = None,
    as_json: o.Json = False,
    *,
    hints: Hints,
) -> None:
    """Score a model on labelled images that it has not seen."""
    from archfront.model import evaluation
    from archfront.progress import displayed

    loaded = _opened(model, trial)
    with displayed() as observer:
        observer.phase("Reading and scoring the data")
        score = evaluation.evaluate(loaded, data, hints, observer.read)
    print(json.dumps(score) if as_json else text.evaluation(score))


def _predictions(
    model: "Model", pictures: Iterable[Path], skipped: list[dict[str, str]]
) -> Iterator[tuple[Path, "Prediction"]]:
    """An unreadable picture is named, and added to `skipped`."""
    from archfront.data.pictures import KINDS, Unreadable

    found = False
    for path, result in model.stream(pictures):
        if isinstance(result, Unreadable):
            print(f"Skipped {path}: {result}", file=sys.stderr)
            skipped.append({"path": str(path), "reason": str(result)})
        else:
            found = True
            yield path, result
    if not found:
        raise InputError(f"found no readable picture: give {KINDS} files, or their folder")


def _opened(path: Path, trial: int | None) -> "Model":
    from archfront.model.opening import in_onnxruntime
    from archfront.runs.picking import picked

    return in_onnxruntime(picked(path, trial))
