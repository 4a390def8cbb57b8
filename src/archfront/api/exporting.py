"""The function that writes an ONNX file."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from archfront.api.arguments import Place, as_path
from archfront.errors import InputError

if TYPE_CHECKING:
    from archfront.model.saved import SavedModel
    from archfront.runs.measures import Limit
    from archfront.runs.run import Run
    from archfront.runs.trial import Trial


def export(
    model: Place,
    out: Place,
    *,
    trial: int | None = None,
    limits: Sequence[str] = (),
    int8: bool = False,
    data: Any = None,
    test: Any = None,
    progress: bool = True,
) -> dict[str, Any]:
    """Write a model, or a member of a run's front, as a new ONNX file. Gives the facts about it, as `run.model` does.

    `int8` reads the run's data again. `data` and `test` are needed if that has moved, or came from memory.
    """
    from archfront.files import write_whole
    from archfront.model.saved import SavedModel
    from archfront.runs import members
    from archfront.runs.measures import parse_limit
    from archfront.runs.picking import picked
    from archfront.runs.run import Run

    model, out, limits = as_path(model), as_path(out), [limits] if isinstance(limits, str) else limits
    if out.exists():
        raise InputError(f"{out} already exists: choose another --out, or move that away")
    if model.is_file():
        raise InputError(f"{model} is a file: give the run's folder, or a model folder")
    if limits and (trial is not None or int8):
        raise InputError("--limit picks a member as it is, 8-bit ones included: leave out --trial and --int8")
    if limits:
        run, bounds = Run(model), [*map(parse_limit, limits)]
        if not _is_old_and_within(run, bounds):
            trial = members.best_within(run, _measured_front(run), bounds).number
    saved = SavedModel.load(picked(model, trial))
    content = _file(saved)
    if int8 and not saved.int8:
        from archfront.progress import displayed
        from archfront.searching.exporting import in_int8

        moved = {name: place for name, place in {"source": data, "test": test}.items() if place is not None}
        with displayed(progress) as observer:
            saved, content = in_int8(saved, content, _run_around(model), moved, observer)
    out.parent.mkdir(parents=True, exist_ok=True)
    write_whole(out, content)
    return saved.about | {"size": len(content), "input": list(saved.graph.image)}


def _file(saved: "SavedModel") -> bytes:
    if stored := saved.stored_onnx():
        return stored
    from archfront.model.export import trailer
    from archfront.model.opening import float_onnx

    return (saved.int8 or float_onnx(saved, checked=True)) + trailer(saved)


def _measured_front(run: "Run") -> list["Trial"]:
    """The members of an unfinished run, or of one of format 1, have no file yet and are measured here."""
    from archfront.model.saved import SavedModel

    if not (front := [*filter(run.has_weights, run.front)]):
        raise InputError(f"{run.path} has no front: `archfront show {run.path}` lists its trials")
    shipped, measured = run.members, []
    for trial in front:
        if trial.number not in shipped:
            from archfront.model.export import checked_images
            from archfront.model.in_onnxruntime import Session

            content = _file(saved := SavedModel.load(run.trial_folder(trial.number)))
            costs = {"size": len(content), "latency": Session(content).latency(checked_images(saved.graph))}
            trial = replace(trial, values=trial.values | costs)
        measured.append(trial)
    return measured


def _is_old_and_within(run: "Run", limits: Sequence["Limit"]) -> bool:
    """The final model of a run of format 1 is on no front, and better than all that are."""
    from archfront.model.saved import SavedModel

    if not (model := run.model) or model.get("role", "unvalidated") != "unvalidated" or not model["retrained"]:
        return False
    costs = model | {"size": len(_file(SavedModel.load(run))), "time": model["seconds"]}
    return all(costs.get(name, 0) <= most for name, most in limits)


def _run_around(path: Path) -> "Run":
    from archfront.runs.run import Run

    for folder in (path, *path.resolve().parents[:2]):
        if (folder / "run.db").is_file():
            return Run(folder)
    raise InputError(f"--int8 needs the images that {path} was trained on: give the folder of its run")
