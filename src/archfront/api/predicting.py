"""The functions that use a model. Given its path, they run it in onnxruntime, and start without torch."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

from archfront.api.arguments import Place, Reading, as_path, as_paths, hints_of, with_reading
from archfront.errors import InputError

if TYPE_CHECKING:
    from archfront.model.model import Model, Prediction

Skipping = Callable[[Path, str], None]  # is told of each unreadable picture, with the reason


class Explained(NamedTuple):
    path: Path
    prediction: "Prediction"
    heat_map: Path


def load(path: Place, device: str = "cpu", trial: int | None = None) -> "Model":
    """A run's model or that `trial` of its front, a model folder, or an ONNX file that archfront wrote."""
    from archfront.model.opening import in_torch
    from archfront.runs.picking import picked

    return in_torch(picked(as_path(path), trial), device)


def predict(
    model: "Place | Model", paths: Place | Sequence[Place], *, trial: int | None = None, sort_into: Place | None = None
) -> "dict[Path, Prediction]":
    """Classify picture files, or folders of them. `sort_into` gets copies of them, in a folder per class."""
    return dict(
        classified(opened(model, trial), as_paths(paths), None if sort_into is None else as_path(sort_into), _warn)
    )


def explain(
    model: "Place | Model", paths: Place | Sequence[Place], out: Place, *, trial: int | None = None
) -> list[Explained]:
    """Draw where the model looked in each picture, in the folder `out`."""
    return [*explained(model, trial, as_paths(paths), as_path(out), _warn)]


@with_reading
def evaluate(
    model: "Place | Model", data: Any, *, trial: int | None = None, progress: bool = True, **reading: Unpack[Reading]
) -> dict[str, Any]:
    """Score a model on labelled images that it has not seen. The result is that of `evaluate --json`."""
    from archfront.model import evaluation
    from archfront.progress import displayed

    loaded = opened(model, trial)
    with displayed(progress) as observer:
        observer.phase("Reading and scoring the data")
        return evaluation.evaluate(loaded, data, hints_of(reading), observer.read)


def opened(model: "Place | Model", trial: int | None, in_torch: bool = False) -> "Model":
    from archfront.model.opening import in_onnxruntime
    from archfront.runs.picking import picked

    if isinstance(model, str | os.PathLike):
        return load(model, trial=trial) if in_torch else in_onnxruntime(picked(as_path(model), trial))
    if trial is not None:
        raise InputError("a loaded model has no trials: give the run, or leave out `trial`")
    return model


def classified(
    model: "Model", paths: Sequence[Path], sort_into: Path | None, skip: Skipping
) -> Iterator[tuple[Path, "Prediction"]]:
    from archfront.model.model import picture_paths
    from archfront.model.sorting import Sorter
    from archfront.task import NO_LABEL

    pictures = picture_paths(paths)
    if sorter := sort_into and Sorter(sort_into, [*model.classes, *[NO_LABEL] * model.task.several]):
        pictures = sorter.unsorted(pictures, paths)
    for path, prediction in _predictions(model, pictures, skip):
        if sorter:
            for label in prediction.labels or [NO_LABEL]:
                sorter.copy(path, label)
        yield path, prediction


def explained(
    model: "Place | Model", trial: int | None, paths: Sequence[Path], out: Path, skip: Skipping
) -> Iterator[Explained]:
    from archfront.model.drawing import save_heat_map
    from archfront.model.model import picture_paths

    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file: give --out a folder")
    found, named = picture_paths(paths), set(paths)
    if any(path.resolve() == out.resolve() for path in paths):
        raise InputError(f"{out} would mix the heat maps with the pictures: choose another --out")
    pictures = (path for path in found if path in named or path.parent.resolve() != out.resolve())
    loaded = opened(model, trial, in_torch=True)
    for path, prediction in _predictions(loaded, pictures, skip):
        yield Explained(path, prediction, save_heat_map(loaded, path, int(prediction.probabilities.argmax()), out))


def _predictions(model: "Model", pictures: Iterable[Path], skip: Skipping) -> Iterator[tuple[Path, "Prediction"]]:
    from archfront.data.pictures import KINDS, Unreadable

    found = False
    for path, result in model.stream(pictures):
        if isinstance(result, Unreadable):
            skip(path, str(result))
        else:
            found = True
            yield path, result
    if not found:
        raise InputError(f"found no readable picture: give {KINDS} files, or their folder")


def _warn(path: Path, reason: str) -> None:
    warnings.warn(f"Skipped {path}: {reason}", stacklevel=5)
