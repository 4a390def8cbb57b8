"""A trial that has a machine to itself. It outlives its worker, and the command, by going on from a checkpoint."""

import csv
import io
import math
import shutil
from dataclasses import replace

import numpy as np

from archfront.errors import InputError, SearchError
from archfront.files import write_whole
from archfront.model.saved import DESCRIPTION, SavedModel, renumbered
from archfront.networks.graph import Graph
from archfront.runs.run import TRAINING_FILE, Run
from archfront.runs.trial import Trial
from archfront.searching.results import Results
from archfront.searching.updating.heritage import inherited_teacher
from archfront.training.outcome import Checkpoint, CurvePoint, Teacher
from archfront.training.recipe import rewound
from archfront.workers.jobs import Died, JobFailed, Train, paced
from archfront.workers.machine import ATTEMPTS

CURVE_FILE = "curve.csv"
CHECKPOINTS, CHECKPOINT_SECONDS = 30, (1, 60)
WEIGHT_SECONDS = 3e-6  # between checkpoints, for each weight: writing them then takes about 2% of the time
MIN_SECONDS = 1  # after an interruption, however late: the learning rate has yet to reach zero


def has_checkpoint(run: Run) -> bool:
    return (run.checkpoint_folder / DESCRIPTION).exists()


def train(trial: Trial, within: float, results: Results) -> None:
    """It ends `within` seconds from now on the budget's clock."""
    run, workspace, spec = results.run, results.workspace, results.context.spec
    pool, clock, end = workspace.pool, workspace.clock, workspace.clock.elapsed + within
    if trial.started is None:
        shutil.rmtree(run.checkpoint_folder, ignore_errors=True)
    if trial.goes_on and not (has_checkpoint(run) or run.has_weights(results.trials[trial.parents[0]])):
        results.failed(trial, f"the weights of trial {trial.parents[0]} are gone")
        return
    if callable(job := results.job(trial, within)):
        workspace.observer.phase(_title(trial, results.context.design(trial.config).graph))
        trial = replace(trial, started=clock.elapsed)
        try:
            outcome = job(run, workspace)
        except (InputError, SearchError) as error:  # its parents' files are gone, or it lost too much
            results.failed(replace(trial, finished=clock.elapsed), str(error))
        else:
            results.completed(replace(trial, finished=clock.elapsed), outcome, 1)
        return
    design = job.design
    workspace.observer.phase(_title(trial, design.graph))
    length = min(within, design.recipe.seconds or math.inf)
    wanted = max(length / CHECKPOINTS, WEIGHT_SECONDS * design.graph.parameters)
    period = spec.checkpoint_seconds or float(np.clip(wanted, *CHECKPOINT_SECONDS))
    last, curve = _start(trial, within, results), []
    teacher = _teacher(run, trial, design.graph, workspace.dataset.classes)

    def note(content: Checkpoint | CurvePoint) -> None:
        nonlocal last
        if isinstance(content, Checkpoint):
            last, model = content, results.model(trial, content)
            about = model.about | {"progress": content.progress, "curve": content.curve}
            replace(model, about=about, optimizer=content.optimizer).save(run.checkpoint_folder)
            if spec.model_on_top and not run.model:
                model.save(run.model_folder)
            return
        workspace.observer.learned(content)
        if spec.command == "train":
            curve.append(content)
            csv.writer(table := io.StringIO()).writerows([CurvePoint._fields, *curve])
            write_whole(run.path / CURVE_FILE, table.getvalue().encode())

    stuck = 0
    while True:
        before, curve[:] = last, last.curve[:-1] if last else []
        try:
            worker = pool.lone_worker()
            trial, speed = results.started(trial, worker, clock.elapsed), pool.speed(worker.seat) or 1
            job = results.job(trial, max(end - clock.elapsed, min(within, MIN_SECONDS) or MIN_SECONDS))
            assert not callable(job)
            job = paced(job, speed)
            if isinstance(job, Train):
                job = replace(job, start=last, checkpoint_seconds=period, validate_curve=spec.command == "train")
                job = replace(job, teacher=teacher)
            outcome = worker.submit(job, workspace.costs.watch(design, job.within), note).result()
            results.completed(replace(trial, finished=clock.elapsed), outcome, speed)
            break
        except JobFailed as failure:
            stuck = stuck + 1 if last is before else 0
            if isinstance(failure, Died) and stuck < ATTEMPTS:
                continue
            if has_checkpoint(run) and not failure.diverged:
                raise SearchError(f"trial {trial.number} failed ({failure}). Its checkpoint is kept") from None
            results.failed(replace(trial, finished=clock.elapsed), str(failure))
            break
    shutil.rmtree(run.checkpoint_folder, ignore_errors=True)


def _title(trial: Trial, graph: Graph) -> str:
    size = f"{graph.parameters:,} parameters"
    if trial.role == "refit":
        return f"Training on the validation images too ({size})"
    if title := {"head": "Searching heads", "combined": "Combining", "int8": "Quantising"}.get(trial.role):
        return title
    for number, layer in graph.backbones.items():
        height, width, _ = graph.shape(graph.nodes[number].inputs[0])
        return f"Training {'a head on ' * layer.frozen}{layer.name} at {height}x{width} ({size})"
    return f"Training {'from scratch' if trial.inherits is None else 'the earlier network on'} ({size})"


def _teacher(run: Run, trial: Trial, graph: Graph, classes: list[str]) -> Teacher | None:
    """A student starts from what its last such parent made of the same backbone, and learns what a probe predicts."""
    if trial.role not in ("student", "inherited"):
        return None
    teacher, trials = Teacher({}, None), run.trials
    if trial.inherits is not None:
        teacher = inherited_teacher(run, trial.inherits, graph, classes)
    for parent in (trials[number] for number in trial.parents):
        if (run.trial_folder(parent.number) / TRAINING_FILE).exists():
            teacher = teacher._replace(probabilities=run.outputs(parent.number, TRAINING_FILE))
        elif graph.backbones and parent.config.get("backbone") == trial.config["backbone"] and run.has_weights(parent):
            model = SavedModel.load(run.trial_folder(parent.number))
            moved = min(graph.backbones) - min(model.graph.backbones)
            weights = renumbered(model.weights, range(moved, moved + len(model.graph.nodes)))
            teacher = teacher._replace(weights=weights)
    return teacher


def _start(trial: Trial, within: float, results: Results) -> Checkpoint | None:
    run = results.run
    if has_checkpoint(run):
        try:
            model = SavedModel.load(run.checkpoint_folder)
        except InputError as error:
            raise InputError(f"{error}, or remove that folder to begin the trial again") from None
        curve = [CurvePoint(*point) for point in model.about["curve"]]
        return Checkpoint(model.weights, curve, model.about["progress"], model.optimizer)
    if not trial.goes_on:
        return None
    parent = run.trials[trial.parents[0]]
    curve = [CurvePoint(*point) for point in parent.curve]
    before = curve[-1].seconds
    added = min(within, max((trial.config.get("seconds") or math.inf) - before, 0.1))
    return Checkpoint(SavedModel.load(run.trial_folder(parent.number)).weights, curve, rewound(before, added))
