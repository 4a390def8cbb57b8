"""The commands that use a model. They run it in onnxruntime, so that they start without torch."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from archfront.cli import options as o
from archfront.cli import text
from archfront.cli.spreadsheets import print_row
from archfront.data.listing import Hints
from archfront.errors import InputError

if TYPE_CHECKING:
    from archfront.model.model import Model


def predict(
    model: o.ModelPath,
    paths: Annotated[list[Path], Argument(metavar="PATH...", help="Pictures, or folders of them.")],
    trial: o.Member = None,
    top: Annotated[int | None, Option(metavar="K", min=1, help="The K likeliest labels of each picture.")] = None,
    sort_into: Annotated[
        Path | None, Option(metavar="DIR", help="Copy each picture into a folder per class. Nothing is overwritten.")
    ] = None,
    as_json: o.Json = False,
) -> None:
    """Classify pictures, as CSV: path,label,confidence."""
    from archfront.cli.sorting import Sorter
    from archfront.data.pictures import KINDS, Unreadable
    from archfront.model.model import picture_paths

    pictures, loaded = picture_paths(paths), _opened(model, trial)
    if sorter := sort_into and Sorter(sort_into, loaded.classes):
        pictures = sorter.unsorted(pictures, paths)
    count, skipped = 0, []
    for path, result in loaded.stream(pictures):
        if isinstance(result, Unreadable):
            print(f"Skipped {path}: {result}", file=sys.stderr)
            skipped.append({"path": str(path), "reason": str(result)})
            continue
        likeliest = [(loaded.classes[at], float(result[at])) for at in (-result).argsort(kind="stable")[: top or 1]]
        if sorter:
            sorter.copy(path, likeliest[0][0])
        if as_json:  # written as it comes, like the CSV
            entry: dict[str, object] = {"path": str(path), "label": likeliest[0][0]}
            entry["probabilities"] = dict(zip(loaded.classes, result.tolist(), strict=True))
            entry |= {"top": [{"label": label, "confidence": share} for label, share in likeliest]} if top else {}
            print("," if count else '{"predictions": [', json.dumps(entry), sep="\n", end="")
        else:
            if not count:
                ranks = ["", *(f"_{rank}" for rank in range(2, len(likeliest) + 1))]
                print_row(["path", *(name + rank for rank in ranks for name in ("label", "confidence"))])
            print_row([path, *(cell for label, share in likeliest for cell in (label, f"{share:.4f}"))])
        count += 1
    if not count:
        raise InputError(f"found no readable picture: give {KINDS} files, or their folder")
    if as_json:
        print(f'\n], "skipped": {json.dumps(skipped)}}}')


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


def _opened(path: Path, trial: int | None) -> "Model":
    from archfront.model.opening import in_onnxruntime
    from archfront.runs.picking import picked

    return in_onnxruntime(picked(path, trial))
