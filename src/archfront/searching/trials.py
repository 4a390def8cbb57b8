"""The search's loop: keep every worker busy, and write each result as it arrives."""

import math
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from archfront.runs.database import Trial
from archfront.runs.measures import validation_measures
from archfront.runs.run import VALIDATION_FILE, Run
from archfront.searching.designs import Design
from archfront.searching.jobs import Train
from archfront.searching.proposers import Proposer
from archfront.searching.workers import JobFailed, Worker
from archfront.training.outcome import Outcome

GRACE_SECONDS = 10  # beyond a job's time, before it counts as hung


class Pending(NamedTuple):
    trial: Trial
    design: Design
    worker: Worker


class TrialLoop:
    def __init__(self, run: Run, proposer: Proposer) -> None:
        self.run, self.proposer, self.shop = run, proposer, proposer.workshop
        self.finished: list[Trial] = []
        self._pending: dict[Future[Outcome], Pending] = {}
        self._kept: set[int] = set()

    def go(self) -> None:
        try:
            self._fill()
            while self._pending:
                for future in wait(self._pending, return_when=FIRST_COMPLETED).done:
                    self._finish(future)
                self._fill()
        finally:
            for pending in self._pending.values():
                self.run.database.set_trial(replace(pending.trial, state="interrupted"))

    def _fill(self) -> None:
        shop, busy = self.shop, [pending.worker for pending in self._pending.values()]
        for worker in shop.workers:
            if worker in busy:
                continue
            if (asked := self.proposer.next(self.run.ranked(self.finished))) is None:
                return
            design = self.proposer.task.design(asked.config)
            within = self.proposer.within(design)
            job = Train(design, shop.staged, self.proposer.goal.seed + asked.number, within, give_up=True)
            trial = Trial(asked.number, "running", asked.config, device=worker.device, started=shop.elapsed)
            timeout = within + 3 * shop.scoring_seconds(design) + GRACE_SECONDS
            self._pending[worker.submit(job, timeout if timeout < math.inf else None)] = Pending(trial, design, worker)
            self.run.database.set_trial(trial)

    def _finish(self, future: Future[Outcome]) -> None:
        trial, design, _ = self._pending[future]
        trial = replace(trial, finished=self.shop.elapsed)
        try:
            outcome = future.result()
        except JobFailed as failure:
            trial = replace(trial, state="failed", reason=str(failure))
        else:
            trial = self._measured(trial, design, outcome)
            self._keep(trial, design, outcome)
        self.run.database.set_trial(trial)
        del self._pending[future]
        self.finished.append(trial)
        self.proposer.record(trial)
        kept = self._kept & self.run.worth_keeping(self.finished)
        self.run.drop_weights(self._kept - kept)
        self._kept = kept
        self.shop.observer.tried(trial, len(self.finished), self.run.front_of(self.finished), self.run.objectives)

    def _measured(self, trial: Trial, design: Design, outcome: Outcome) -> Trial:
        graph, goal = design.graph, self.proposer.goal
        self.shop.pace.observe(graph, design.recipe.batch_size, outcome.step_seconds)
        assert outcome.validation is not None
        values = validation_measures(outcome.validation, self.shop.dataset.targets[self.shop.scored])
        values |= {"time": outcome.seconds, "parameters": graph.parameters, "macs": graph.macs}
        if "latency" in (*goal.objectives, *(limit.measure for limit in goal.limits)):
            values["latency"] = self.proposer.gate.latency(graph)
        curve = [list(point) for point in outcome.curve]
        return replace(trial, state="complete", values=values, reason=outcome.note, epochs=outcome.epochs, curve=curve)

    def _keep(self, trial: Trial, design: Design, outcome: Outcome) -> None:
        if trial.number in self.run.worth_keeping([*self.finished, trial]) and outcome.validation is not None:
            task, folder = self.proposer.task, self.run.trial_folder(trial.number)
            about = {"trial": trial.number, "family": task.family, "config": {**task.fixed, **trial.config}}
            self.shop.model(design.graph, outcome.weights, **about).save(folder)
            np.save(folder / VALIDATION_FILE, outcome.validation)
            self._kept.add(trial.number)
