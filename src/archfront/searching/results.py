"""From a trial to its job, and from the job's outcome to the trial's row and weights."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from archfront.model.saved import SavedModel
from archfront.runs.measures import INT8_SIZE, quality_measure
from archfront.runs.run import LEVERAGE_FILE, TRAINING_FILE, VALIDATION_FILE, Run
from archfront.runs.trial import Trial
from archfront.searching import shipping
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

    def job(self, trial: Trial, within: float) -> Train | FitProbe | Assembly:
        return self._scheduler.kinds[trial.kind].job(trial, within)

    def started(self, trial: Trial, worker: Worker | None, when: float) -> Trial:
        """Without a worker, it waits in a cluster's queue."""
        self.trials[trial.number] = trial = replace(trial, device=worker and worker.label, started=when)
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
            "size": context.constraints.size(graph),
        }
        if context.constraints.may_quantise and not outcome.int8:
            values[INT8_SIZE] = context.constraints.size(graph, int8=True)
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
            mirrors=verdicts(validation.truth, graph.task.decided(outcome.validation), outcome.flipped),
            step_seconds=outcome.step_seconds * scale,
        )
        context.observe(trial)
        context.costs.observe_load(self.workspace.pool.free_cores(), alone := trial.stage != "explore")
        if trial.role in ("screening", "pass"):
            context.costs.observe_pass(graph, outcome.step_seconds * (1 if alone else speed), alone)
        if trial.role in ("screening", "pass") and alone:
            self.workspace.keep_features(self.run)
        thresholds = validation.thresholds(outcome.validation)  # calibrating gives a refit its parent's
        model = replace(self.model(trial, outcome), int8=outcome.int8, thresholds=thresholds)
        model = shipping.described(model, trial)
        if model.int8:
            trial = replace(trial, values=values | {"size": shipping.file_size(model, model.int8)})
        self.trials[trial.number] = trial
        if trial.number in self._worth_keeping():  # first, so that no row lacks its weights
            model.save(self.run.trial_folder(trial.number))
            if probabilities is not None:  # those of a model that has seen the images do not count
                self.run.keep_outputs(trial.number, VALIDATION_FILE, probabilities)
            if outcome.cross_validated and trial in context.ranking(self.trials).leaders:
                self.run.keep_outputs(trial.number, TRAINING_FILE, outcome.cross_validated.probabilities)
                self.run.keep_outputs(trial.number, LEVERAGE_FILE, outcome.cross_validated.leverage)
        return self._record(trial)

    def model(self, trial: Trial, state: Trained, **about: Any) -> SavedModel:
        designer, graph = self.context.designer, self._scheduler.design(trial).graph
        about |= {"trial": trial.number, "family": designer.family, "config": designer.whole(trial.config)}
        model = self.workspace.model(graph, state.weights, **about, epochs=state.epochs, seconds=state.seconds)
        return replace(model, frozen_in=self.run.backbone_folder)

    def _record(self, trial: Trial) -> Trial:
        self.run.database.set_trial(trial)
        self.trials[trial.number] = replace(trial, curve=[])
        self.run.keep_weights_of(self._worth_keeping())
        self.workspace.observer.tried(trial, self.context.ranking(self.trials))
        return trial

    def _worth_keeping(self) -> set[int]:
        """Also what meets a limit on size as it is, since quantising may fail."""
        ranking = self.context.ranking(self.trials)
        as_they_are = replace(ranking, may_quantise=False).worth_keeping if ranking.may_quantise else set()
        return ranking.worth_keeping | as_they_are
