"""The commands that use a model. They run it in onnxruntime, so that they start without torch."""

import json
import sys
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from archfront.api import predicting as api
from archfront.cli import options as o
from archfront.cli import text
from archfront.cli.spreadsheets import print_row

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
    from archfront.model.model import NO_NOVELTY, picture_paths

    picture_paths(paths)  # a missing one is refused before the model is loaded
    loaded, skipped = api.opened(model, trial), list[dict[str, str]]()
    if not loaded.has_novelty:
        print(f"Note: {NO_NOVELTY}.", file=sys.stderr)
    for count, (path, prediction) in enumerate(api.classified(loaded, paths, sort_into, partial(_skip, skipped))):
        shares = prediction.probabilities
        likeliest = [(loaded.classes[at], float(shares[at])) for at in (-shares).argsort(kind="stable")[: top or 1]]
        if as_json:  # written as it comes, like the CSV
            entry: dict[str, object] = {"path": str(path), "label": prediction.label}
            entry |= {"labels": prediction.labels} if loaded.task.several else {}
            entry |= {"unknown": prediction.unknown, "novelty": prediction.novelty}
            entry["probabilities"] = dict(zip(loaded.classes, shares.tolist(), strict=True))
            entry |= {"top": [{"label": label, "confidence": share} for label, share in likeliest]} if top else {}
            print("," if count else '{"predictions": [', json.dumps(entry), sep="\n", end="")
        else:
            if loaded.task.several:  # the decision is none of the single labels, which follow it
                likeliest = [(prediction.label, prediction.confidence), *(likeliest if top else ())]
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
    for count, (path, prediction, drawing) in enumerate(
        api.explained(model, trial, paths, out.expanduser(), partial(_skip, []))
    ):
        if not count:
            print_row(["path", "label", "confidence", "unknown", "heat_map"])
        print_row([path, prediction.label, f"{prediction.confidence:.4f}", TRUTHS[prediction.unknown], drawing])


@o.with_hints
def evaluate(
    model: o.ModelPath,
    data: o.Data,
    trial: o.Member = None,
    as_json: o.Json = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Score a model on labelled images that it has not seen."""
    score = api.evaluate(model, data, trial=trial, **reading)
    print(json.dumps(score) if as_json else text.evaluation(score))


def _skip(skipped: list[dict[str, str]], path: Path, reason: str) -> None:
    print(f"Skipped {path}: {reason}", file=sys.stderr)
    skipped.append({"path": str(path), "reason": reason})
