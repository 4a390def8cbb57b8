"""The commands that use a model."""

import json
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import archfront
from archfront.cli import options as o
from archfront.cli import text
from archfront.cli.spreadsheets import print_row
from archfront.data.listing import Hints
from archfront.errors import InputError


def predict(
    model: o.ModelPath,
    paths: Annotated[list[Path], Argument(metavar="PATH...", help="Pictures, or folders of them.")],
    as_json: o.Json = False,
) -> None:
    """Classify pictures, as CSV: path,label,confidence."""
    from archfront.data.pictures import KINDS, Unreadable
    from archfront.model.model import picture_paths

    pictures, loaded = picture_paths(paths), archfront.load(model)
    count, skipped = 0, []
    for path, result in loaded.stream(pictures):
        if isinstance(result, Unreadable):
            print(f"Skipped {path}: {result}", file=sys.stderr)
            skipped.append({"path": str(path), "reason": str(result)})
            continue
        label = loaded.classes[result.argmax()]
        if as_json:  # written as it comes, like the CSV
            probabilities = dict(zip(loaded.classes, result.tolist(), strict=True))
            entry = json.dumps({"path": str(path), "label": label, "probabilities": probabilities})
            print("," if count else '{"predictions": [', entry, sep="\n", end="")
        else:
            if not count:
                print_row(["path", "label", "confidence"])
            print_row([path, label, f"{result.max():.4f}"])
        count += 1
    if not count:
        raise InputError(f"found no readable picture: give {KINDS} files, or their folder")
    if as_json:
        print(f'\n], "skipped": {json.dumps(skipped)}}}')


@o.with_hints
def evaluate(
    model: o.ModelPath,
    data: o.Data,
    as_json: o.Json = False,
    *,
    hints: Hints,
) -> None:
    """Score a model on labelled images that it has not seen."""
    from archfront.model import evaluation
    from archfront.progress import displayed

    loaded = archfront.load(model)
    with displayed() as observer:
        observer.phase("Reading and scoring the data")
        score = evaluation.evaluate(loaded, data, hints, observer.read)
    print(json.dumps(score) if as_json else text.evaluation(score))


def export(model: o.ModelPath, out: Annotated[Path, Option(help="The new .onnx file.")]) -> None:
    """Write a model as one ONNX file, checked against `predict`."""
    from archfront.model.export import export_onnx

    if out.exists():
        raise InputError(f"{out} already exists: choose another --out, or move that away")
    loaded = archfront.load(model)
    out.parent.mkdir(parents=True, exist_ok=True)
    difference = export_onnx(loaded.saved, out, loaded.probabilities, backbones=loaded.module.exported_backbones())
    print(f"Wrote {out}. It takes N x {loaded.saved.graph.image} bytes, and agrees with predict to {difference:.0e}.")
