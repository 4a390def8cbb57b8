"""From a trial to its job, and from the job's outcome to the trial's row and weights."""

import io
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from archfront.files import write_whole
from archfront.model.saved import SavedModel
from archfront.runs.measures import quality_measure
from archfront.runs.run import VALIDATION_FILE, Run
from archfront.runs.trial import Trial
from archfront.searching.candidates.candidate import Assembly
from archfront.searching.candidates.mirrors import verdicts
from archfront.searching.schedulers import Scheduler
from archfront.searching.staging import Workspace
from archfront.training.outcome import Outcome, Trained
from archfront.workers.jobs import FitProbe, Train
from archfront.workers.machine import Worker


class Results:
    def __init__(self, run: Run, scheduler: Scheduler, workspace: Workspace) -> None:
        self.run, self.workspace, self.context, self._scheduler = run, workspace, scheduler.context, scheduler
        self.trials = [replace(trial, curve=[]) for trial in run.trials]  # the curves would only add up here

    def job(self, trial: Trial, within: float, speed: float) -> Train | FitProbe | Assembly:
        job = self._scheduler.kinds[trial.kind].job(trial, within)
        if isinstance(job, Train) and (seconds := job.design.recipe.seconds):  # it takes a slower worker longer
            return replace(job, design=job.design._replace(recipe=replace(job.design.recipe, seconds=seconds / speed)))
        return job

    def started(self, trial: Trial, worker: Worker) -> Trial:
        self.trials[trial.number] = trial = replace(trial, device=worker.label, started=self.workspace.clock.elapsed)
        self.run.database.set_trial(trial)
        return trial

    def failed(self, trial: Trial, reason: str) -> Trial:
        return self._record(replace(trial, state="failed", reason=reason))

    def completed(self, trial: Trial, outcome: Outcome, speed: float) -> Trial:
        assert outcome.validation is not None
        context, validation, graph = self.context, self.workspace.validation, self._scheduler.design(trial).graph
        quality, scale = quality_measure(context.setup.objectives), speed * self.workspace.pool.scale
        probabilities: NDArray[np.float32] | None = outcome.validation
        scores = validation.scores(outcome.validation, quality == "balanced_error")
        if trial.sees_validation:
            parent, probabilities = self.trials[trial.parents[0]], None
            if trial.role == "refit" and scores["values"][quality] > parent.values[quality]:
                return self.failed(trial, f"it does worse than trial {parent.number} even on images that it has seen")
            scores = {name: getattr(parent, name) for name in scores}
        values = scores["values"] | {
            "time": outcome.seconds * scale,
            "parameters": graph.parameters,
            "macs": graph.macs,
        }
        values |= outcome.values
        if context.needs_latency and "latency" not in outcome.values:
            values["latency"] = context.constraints.latency(graph, outcome.exported)
        trial = replace(
            trial,
            **scores | {"values": values},
            state="complete",
            reason=outcome.note,
            epochs=outcome.epochs,
            curve=[list(point) for point in outcome.curve],
            mirrors=verdicts(np.array(validation.targets), outcome.validation.argmax(1), outcome.flipped),
            step_seconds=outcome.step_seconds * scale,
        )
        context.observe(trial)
        if trial.role in ("screening", "pass"):
            alone = trial.stage != "explore"
            context.costs.observe_pass(trial.number, graph, outcome.step_seconds * (1 if alone else speed), alone)
        self.trials[trial.number] = trial
        if trial.number in context.ranking(self.trials).worth_keeping:  # first, so that no row lacks its weights
            keep(self.run.trial_folder(trial.number), self.model(trial, outcome), probabilities)
        return self._record(trial)

    def model(self, trial: Trial, state: Trained, **about: Any) -> SavedModel:
        task, graph = self.context.task, self._scheduler.design(trial).graph
        about |= {"trial": trial.number, "family": task.family, "config": task.whole(trial.config)}
        model = self.workspace.model(graph, state.weights, **about, epochs=state.epochs, seconds=state.seconds)
        return replace(model, frozen_in=self.run.backbone_folder)

    def _record(self, trial: Trial) -> Trial:
        self.run.database.set_trial(trial)
        self.trials[trial.number] = replace(trial, curve=[])
        ranking = self.context.ranking(self.trials)
        self.run.keep_weights_of(ranking.worth_keeping)
        self.workspace.observer.tried(trial, sum(t.ended for t in self.trials), ranking.front, ranking.objectives)
        return trial


def keep(folder: Path, model: SavedModel, probabilities: NDArray[np.float32] | None) -> None:
    """A model that has seen the validation images has no `probabilities` on them that count."""
    model.save(folder)
    if probabilities is not None:
        np.save(content := io.BytesIO(), probabilities)
        write_whole(folder / VALIDATION_FILE, content.getvalue())
