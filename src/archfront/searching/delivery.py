"""The end of a run: test its best trial once, and write that as the run's model, with its ONNX file and the report."""

import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from archfront.data.pictures import Pixels
from archfront.data.scratch import scratch_folder
from archfront.errors import InputError, SearchError
from archfront.model.saved import DESCRIPTION, SavedModel
from archfront.progress import Observer
from archfront.runs.run import ONNX_FILE, Run
from archfront.runs.trial import Trial
from archfront.searching.staging import Workspace
from archfront.searching.testing import tested
from archfront.workers.jobs import Deliver, Delivered, JobFailed, Watch
from archfront.workers.pool import Resources, WorkerPool, opened_pool

DELIVERING = Watch(silence=1800)  # a large backbone takes minutes for a few hundred images


def best_trial(run: Run, observer: Observer) -> Trial:
    ranking = run.ranking()
    if best := next(filter(run.has_weights, ranking.ranked), None):
        if not ranking.allows(best):
            observer.remark("No trial met the limits, so the model is the one with the lowest error.")
        return best
    if ranking.ranked:
        raise SearchError(f"{run.path / 'trials'} has no weights any more: restore it from a copy, or add --budget")
    if not (reasons := Counter(trial.reason for trial in ranking.trials if trial.state == "failed")):
        raise SearchError("no network could finish in the time left: give a larger --budget")
    reason, count = reasons.most_common(1)[0]
    failed = f"all {reasons.total()} trials failed, {count} with" if reasons.total() > 1 else "the training failed"
    raise SearchError(f"{failed}: {reason}. `archfront show {run.path}` lists the trials")


def deliver(run: Run, trial: Trial, workspace: Workspace) -> None:
    """An earlier model stays until the very end."""
    if (earlier := run.model) and earlier["trial"] == trial.number and _has_files(run):
        workspace.observer.remark(f"The model stays trial {trial.number}, which is still the best.")
        return
    workspace.observer.phase("Testing and exporting the model")
    model, pool = SavedModel.load(run.trial_folder(trial.number)), workspace.pool
    if not (run.model_folder / DESCRIPTION).exists():  # usable even if the test or the export should fail
        model.save(run.model_folder)
    workspace.stage_test()
    model, test = _exported(run, model, pool, workspace.scratch, workspace.dataset.images[workspace.scored[:16]])
    assert test is not None
    scores, facts = tested(workspace.dataset, test)
    model = described(model, trial, scores)
    model.save(run.model_folder)
    run.facts.update(model=model.about, **facts)


def described(model: SavedModel, trial: Trial, scores: dict[str, Any]) -> SavedModel:
    graph = model.graph
    origin = {"trial": trial.number, "kind": trial.kind, "role": trial.role, "parents": trial.parents}
    origin |= {"retrained": trial.stage != "explore", "backbones": graph.licences}
    costs = {"parameters": graph.parameters, "macs": graph.macs, "mirrored": graph.mirrored}
    length = {"epochs": trial.epochs, "seconds": trial.values["time"], "input": list(graph.image)}
    return replace(model, about=model.about | origin | costs | length | scores)


def finish(run: Run) -> None:
    from archfront.report.page import REPORT_FILE, write_report  # slow to import, so not before the run exists

    write_report(run, run.path / REPORT_FILE)
    run.facts.update(finished=True)
    for folder in (run.checkpoint_folder, run.backbone_folder):
        shutil.rmtree(folder, ignore_errors=True)


def is_whole(run: Run) -> bool:
    """Whether all that a finished run delivers is there. A damaged model is refused: it may be all that is left."""
    from archfront.report.page import REPORT_FILE

    return _has_files(run) and (run.path / REPORT_FILE).exists()


def keep_delivered(run: Run) -> None:
    """Should its trial's folder have been removed, so that new trials have to beat it all the same."""
    number = (run.model or {}).get("trial")
    if number is not None and not run.has_weights(run.trials[number]) and (run.model_folder / DESCRIPTION).exists():
        SavedModel.load(run.model_folder).save(run.trial_folder(number))


def restore(run: Run, observer: Observer) -> bool:
    """Write a finished run's files again, without its data. False if the model's weights are gone."""
    facts = run.model or {}
    # In run format 1, a retrained model is no trial.
    own = [run.trial_folder(facts["trial"])] if "role" in facts or facts.get("retrained") is False else []
    if not (folder := next((each for each in [run.model_folder, *own] if (each / DESCRIPTION).exists()), None)):
        return False
    observer.phase("Writing the model's files")
    with scratch_folder() as scratch, opened_pool(Resources("cpu", workers=1), scratch, observer.remark) as pool:
        pool.settle(lambda worker: 1, {})
        model = _exported(run, SavedModel.load(folder), pool, scratch)[0]
    facts = {name: model.about[name] for name in ("latency", "size")} | facts
    replace(model, about=facts).save(run.model_folder)
    run.facts.update(model=facts)
    finish(run)
    return True


def _has_files(run: Run) -> bool:
    import onnx

    if not (run.model_folder / DESCRIPTION).exists():
        return False
    try:
        SavedModel.load(run.model_folder)
    except InputError as error:
        raise InputError(f"{error}, or remove its {DESCRIPTION} and `resume` writes it again") from None
    try:
        onnx.checker.check_model(run.path / ONNX_FILE)
    except onnx.checker.ValidationError:
        return False
    return True


def _exported(
    run: Run, model: SavedModel, pool: WorkerPool, scratch: Path, images: Pixels | None = None
) -> tuple[SavedModel, NDArray[np.float32] | None]:
    """Writes the ONNX file, and gives the model with its size and latency. With `images` to check on, it also tests."""
    from archfront.model import export  # onnxruntime takes a while to import

    model.link_backbones(scratch)
    checked, path = export.checked_images(model.graph, images), run.path / ONNX_FILE
    try:
        done: Delivered = pool.alone(Deliver(model, checked, test=images is not None), DELIVERING)
    except JobFailed as failure:
        raise SearchError(f"testing and exporting the model failed: {failure}") from None
    export.export_onnx(model, path, lambda _: done.checked, checked, done.exported)
    timer = export.onnx_timer(path.read_bytes(), checked[:1])
    with pool.paused():
        return replace(model, about=model.about | {"latency": timer(), "size": path.stat().st_size}), done.test
