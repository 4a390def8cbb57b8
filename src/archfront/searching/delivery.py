"""The end of a run: export and test each member of the front, and write the best as the run's model."""

import shutil
from collections import Counter
from dataclasses import replace

from archfront.data.scratch import scratch_folder
from archfront.errors import InputError, SearchError
from archfront.files import write_whole
from archfront.model.novelty import NoveltyDiffers
from archfront.model.saved import DESCRIPTION, ONNX_FILE, SavedModel, file_digest
from archfront.progress import Observer
from archfront.runs.run import TEST_FILE, TEST_NOVELTY_FILE, Run
from archfront.runs.trial import Trial
from archfront.searching import shipping
from archfront.searching.auditing import audited
from archfront.searching.safeguards import safeguarded
from archfront.searching.staging import Workspace
from archfront.searching.testing import predictions_and_mistakes, scores
from archfront.searching.updating.comparing import compared
from archfront.workers.features import FEATURES, all_stores_of
from archfront.workers.jobs import JobFailed, Score
from archfront.workers.pool import Resources, opened_pool


def best_trial(run: Run) -> Trial:
    ranking = run.ranking()
    if best := next(filter(run.has_weights, ranking.ranked), None):
        return best
    if ranking.ranked:
        raise SearchError(f"{run.path / 'trials'} has no weights any more: restore it from a copy, or add --budget")
    if not (reasons := Counter(trial.reason for trial in ranking.trials if trial.state == "failed")):
        raise SearchError("no network could finish in the time left: give a larger --budget")
    reason, count = reasons.most_common(1)[0]
    failed = f"all {reasons.total()} trials failed, {count} with" if reasons.total() > 1 else "the training failed"
    raise SearchError(f"{failed}: {reason}. `archfront show {run.path}` lists the trials")


def deliver(run: Run, workspace: Workspace) -> None:
    """An earlier model stays until the very end."""
    best = best_trial(run)
    if not (run.model_folder / DESCRIPTION).exists():  # usable even if the test or the export should fail
        SavedModel.load(run.trial_folder(best.number)).save(run.model_folder)
    files: dict[int, tuple[SavedModel, bytes]] = {}
    # Measured costs may change the front. It is settled before any test image is looked at.
    while pending := [trial for trial in _unshipped(run) if trial.number not in files]:
        workspace.observer.phase("Testing and exporting the front")
        for trial in pending:
            try:
                files[trial.number] = _exported(run, trial, workspace)
            except (InputError, SearchError) as error:
                if trial.number == best_trial(run).number:
                    raise
                run.database.set_trial(replace(trial, state="failed", reason=str(error)))
                workspace.observer.remark(f"Trial {trial.number} leaves the front: {error}")
    if files := {trial.number: files[trial.number] for trial in _unshipped(run)}:
        _test(run, {number: model for number, (model, _) in files.items()}, workspace)
    for number, (model, content) in files.items():
        model = replace(model, about=model.about | scores(run, number, model, workspace.dataset))
        (model := shipping.written(model, content, run.trial_folder(number))).save(run.trial_folder(number))
        run.facts.update(members=(run.facts.members or {}) | {str(number): model.about})

    if not run.ranking().allows(best := best_trial(run)):
        workspace.observer.remark("No trial met the limits, so the model is the one with the lowest error.")
    if _is_delivered(run, best):
        workspace.observer.remark(f"The model stays trial {best.number}, which is still the best.")
        return
    model = SavedModel.load(folder := run.trial_folder(best.number))
    write_whole(run.path / ONNX_FILE, (folder / ONNX_FILE).read_bytes())  # no link: this one is the user's to change
    model.save(run.model_folder)
    audit = audited(run, best, model, workspace)
    tested = predictions_and_mistakes(run, best, model, workspace)
    comparison = compared(run, tested["test_predictions"], workspace)
    run.facts.update(model=model.about, audit=audit, comparison=comparison, **tested)


def _unshipped(run: Run) -> list[Trial]:
    best, known = best_trial(run), run.facts.members or {}
    members = {trial.number: trial for trial in (best, *run.front) if run.has_weights(trial)}
    if _is_delivered(run, best) and str(best.number) not in known:  # it is of run format 1, and was tested then
        del members[best.number]

    def is_shipped(number: int) -> bool:
        if str(number) not in known or not (run.trial_folder(number) / TEST_FILE).exists():
            return False
        path = run.trial_folder(number) / ONNX_FILE
        return path.exists() and file_digest(path) == known[str(number)]["onnx_sha256"]

    return [trial for number, trial in members.items() if not is_shipped(number)]


def _is_delivered(run: Run, trial: Trial) -> bool:
    return (run.model or {}).get("trial") == trial.number and _has_files(run)


def _exported(run: Run, trial: Trial, workspace: Workspace) -> tuple[SavedModel, bytes]:
    """The trial's size becomes that of its file, and so does its latency unless that was measured already."""
    model = shipping.described(safeguarded(run, trial, workspace), trial)
    try:
        content, latency = shipping.exported(model, workspace.pool, workspace.checked_images)
    except NoveltyDiffers as error:
        workspace.observer.remark(f"Trial {trial.number} gets no novelty: {error}")
        model = replace(model, novelty={})
        content, latency = shipping.exported(model, workspace.pool, workspace.checked_images)
    is_limited = any(limit.measure == "latency" for limit in run.spec.limits)
    if trial.kind != "combine" and (is_limited or model.int8 or not model.graph.backbones):
        latency = trial.values.get("latency", latency)
    costs = {"latency": latency, "size": shipping.file_size(model, content)}
    run.database.set_trial(replace(trial, values=trial.values | costs))
    return replace(model, about=model.about | costs), content


def _test(run: Run, models: dict[int, SavedModel], workspace: Workspace) -> None:
    """Each trial is tested once, and its folder keeps the probabilities."""
    if not (untested := [number for number in models if not (run.trial_folder(number) / TEST_FILE).exists()]):
        return
    workspace.stage_test()
    try:
        results = workspace.pool.alone(Score([models[number] for number in untested]), shipping.DELIVERING)
    except JobFailed as failure:
        raise SearchError(f"testing the models failed: {failure}") from None
    for number, (probabilities, novelty) in zip(untested, results, strict=True):
        if novelty is not None:
            run.keep_outputs(number, TEST_NOVELTY_FILE, novelty)
        run.keep_outputs(number, TEST_FILE, probabilities)
    if any(model.graph.backbones for model in models.values()):
        workspace.keep_features(run)


def finish(run: Run) -> None:
    from archfront.report.page import REPORT_FILE, write_report  # slow to import, so not before the run exists

    write_report(run, run.path / REPORT_FILE, run.spec.pictures)
    run.facts.update(finished=True)
    for folder in (run.checkpoint_folder, run.backbone_folder, run.inherited_folder):
        shutil.rmtree(folder, ignore_errors=True)
    _drop_unused_features(run)


def _drop_unused_features(run: Run) -> None:
    """All but those that an update of the front would look for."""
    if kept := set(run.feature_folder.glob(FEATURES)):
        models = (
            SavedModel.load(run.trial_folder(each.number), checked=False)
            for each in (*run.front, *run.ranking().leaders)
            if run.has_weights(each)
        )
        patterns = {store.pattern for model in models for store in all_stores_of(model)}
        for path in kept.difference(*map(run.feature_folder.glob, patterns)):
            path.unlink()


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
        (model := SavedModel.load(folder)).link_backbones(scratch)
        content, latency = shipping.exported(model, pool)
    model = shipping.written(replace(model, about={"latency": latency} | facts), content, run.path)
    model.save(run.model_folder)
    run.facts.update(model=model.about)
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
