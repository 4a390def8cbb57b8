"""The search's loop: keep every worker busy, and write each result as it arrives."""

import io
import math
import re
from collections import Counter, deque
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from archfront.errors import SearchError
from archfront.files import write_whole
from archfront.optimize import Config
from archfront.runs.database import Trial
from archfront.runs.measures import validation_measures
from archfront.runs.run import VALIDATION_FILE, Run
from archfront.searching.designs import Design
from archfront.searching.proposers import Proposer
from archfront.training.outcome import Outcome
from archfront.workers.jobs import JobFailed, Lost, Train
from archfront.workers.machine import Worker

LOOK_SECONDS = 0.5  # how often it looks for workers that have joined
WORKERS_PER_SPARE = 4  # a spare proposal is made while they train, so that the next to finish need not wait for one
MAX_LOSSES = 3  # of one trial's worker: by then the trial may be the cause
MAX_ALIKE = 8  # failures in a row
MAX_DIVERGED = 25  # in the thesis's spaces a third of all trials may


class Waiting(NamedTuple):
    config: Config
    number: int | None = None  # if it was started before


class Running(NamedTuple):
    trial: Trial
    design: Design
    worker: Worker
    speed: float
    ended: list[float]  # when, from the moment that it has: the loop may be busy just then


class TrialLoop:
    def __init__(self, run: Run, proposer: Proposer) -> None:
        self.run, self.proposer, self.shop = run, proposer, proposer.workshop
        earlier = run.trials
        self.finished = [trial for trial in earlier if trial.state in ("complete", "failed")]
        self._waiting = deque(Waiting(t.config, t.number) for t in earlier if t.state not in ("complete", "failed"))
        self._running: dict[Future[Outcome], Running] = {}
        self._losses: Counter[int] = Counter()
        self._streaks: dict[Worker | None, tuple[str, int]] = {}  # of failures; under None, all workers' together
        self._stalled = self._given_up = False
        self._tidy()

    def go(self) -> None:
        try:
            while self._step():
                pass
        finally:
            with suppress(SearchError):  # on a full disk, the next sitting does it
                self.run.database.interrupt_running()

    def _step(self) -> bool:
        workers = self.shop.crew.workers
        idle = max(0, len(workers) - len(self._running))
        proposed = len(self._waiting) < idle + math.ceil(max(len(workers), 1) / WORKERS_PER_SPARE) and self._propose()
        self._start_waiting()
        if not self._running and not proposed:
            if self._waiting:
                self.shop.crew.wait()
            return bool(self._waiting) or not (self._stalled or self._given_up)
        done = wait(self._running, 0 if proposed else LOOK_SECONDS, FIRST_COMPLETED).done
        ended = [(future, self._running.pop(future)) for future in done]
        try:
            self._start_waiting()  # before the bookkeeping, which no worker should wait for
        finally:
            for future, running in ended:
                self._finish(future, running)
        return True

    def _propose(self) -> bool:
        if self._stalled or self._given_up:
            return False
        if config := self.proposer.next(self.run.ranked(self.finished)):
            self._waiting.append(Waiting(config))
        self._stalled = config is None  # until the next result
        return not self._stalled

    def _start_waiting(self) -> None:
        busy = {running.worker for running in self._running.values()}
        for worker in self.shop.crew.workers:
            while self._waiting and (self._given_up or not self.proposer.still_fits(self._waiting[0].config)):
                if self._waiting.popleft().number is None:
                    self.proposer.withdraw()
                    self._stalled = False
            if self._waiting and worker not in busy and (speed := self.shop.crew.speed(worker)):
                self._start(*self._waiting.popleft(), worker, speed)

    def _start(self, config: Config, number: int | None, worker: Worker, speed: float) -> None:
        shop, design = self.shop, self.proposer.task.design(config)
        if number is None:
            number, shop.trials = shop.trials, shop.trials + 1
        within = self.proposer.within(design)
        if seconds := design.recipe.seconds:  # the same work takes a slower worker longer
            design = design._replace(recipe=replace(design.recipe, seconds=seconds / speed))
        job = Train(design, shop.staged, self.proposer.goal.seed + number, within, give_up=True)
        trial = Trial(number, "running", config, device=worker.label, started=shop.clock.elapsed)
        future = worker.submit(job, shop.watch(design, within, speed))
        self._running[future] = running = Running(trial, design, worker, speed, [])
        future.add_done_callback(lambda _: running.ended.append(shop.clock.elapsed))
        self.run.database.set_trial(trial)

    def _finish(self, future: Future[Outcome], running: Running) -> None:
        trial = replace(running.trial, finished=min([*running.ended, self.shop.clock.elapsed]))
        self._stalled = False
        try:
            outcome = future.result()
        except JobFailed as failure:
            self._losses[trial.number] += isinstance(failure, Lost)
            if isinstance(failure, Lost) and self._losses[trial.number] < MAX_LOSSES:
                self.run.database.set_trial(replace(trial, state="interrupted", reason=str(failure), finished=None))
                self._waiting.appendleft(Waiting(trial.config, trial.number))
                self.shop.observer.remark(f"Trial {trial.number} waits to run again: {failure}.")
                return
            trial = replace(trial, state="failed", reason=str(failure))
        else:
            trial = self._measured(trial, running.design, running.speed, outcome)
            self._keep(trial, running.design, outcome)
        self.run.database.set_trial(trial)
        # The curves are in the database, and would only add up here.
        self.finished.append(replace(trial, curve=[]))
        self.proposer.record(trial)
        self._tidy()
        self.shop.observer.tried(trial, len(self.finished), self.run.front_of(self.finished), self.run.objectives)
        self._judge(trial, running.worker)

    def _measured(self, trial: Trial, design: Design, speed: float, outcome: Outcome) -> Trial:
        (graph, recipe), goal, crew = design, self.proposer.goal, self.shop.crew
        crew.pace.observe(graph, recipe.batch_size, outcome.step_seconds * speed)
        assert outcome.validation is not None
        values = validation_measures(outcome.validation, self.shop.dataset.targets[self.shop.scored])
        values |= {"time": outcome.seconds * speed * crew.scale, "parameters": graph.parameters, "macs": graph.macs}
        if "latency" in (*goal.objectives, *(limit.measure for limit in goal.limits)):
            values["latency"] = self.proposer.gate.latency(graph)
        curve = [list(point) for point in outcome.curve]
        return replace(trial, state="complete", values=values, reason=outcome.note, epochs=outcome.epochs, curve=curve)

    def _keep(self, trial: Trial, design: Design, outcome: Outcome) -> None:
        """Before the trial's row is written, so that no row lacks its weights."""
        if trial.number in self.run.worth_keeping([*self.finished, trial]) and outcome.validation is not None:
            task, folder = self.proposer.task, self.run.trial_folder(trial.number)
            about = {"trial": trial.number, "family": task.family, "config": {**task.fixed, **trial.config}}
            self.shop.model(design.graph, outcome.weights, **about).save(folder)
            np.save(content := io.BytesIO(), outcome.validation)
            write_whole(folder / VALIDATION_FILE, content.getvalue())

    def _tidy(self) -> None:
        self.finished.sort(key=lambda trial: trial.number)  # ties must fall as they do for a reader of the run
        self.run.keep_weights_of(self.run.worth_keeping(self.finished))

    def _judge(self, trial: Trial, worker: Worker) -> None:
        """Bench a worker whose trials keep failing alike, and give up if everyone's do."""
        crew, failure = self.shop.crew, JobFailed(trial.reason)
        if trial.state != "failed":
            self._streaks.pop(worker, None)
            self._streaks.pop(None, None)
            return
        cause = re.sub(r"[-\d.]+|nan|inf", "", str(failure))
        for key in (worker, None):
            earlier, count = self._streaks.get(key, (cause, 0))
            self._streaks[key] = cause, count + 1 if earlier == cause else 1
        own, common = self._streaks[worker][1], self._streaks[None][1]
        if failure.diverged:
            hopeless = common >= MAX_DIVERGED
        else:
            hopeless = common >= MAX_ALIKE and all(each in self._streaks for each in crew.workers)
            if own >= MAX_ALIKE and not hopeless and worker in crew.workers and len(crew.workers) > 1:
                crew.bench(worker, str(failure))
        if hopeless and not self._given_up:
            self.shop.observer.remark(f"{common} trials in a row failed alike, so the search ends here.")
            self._given_up = True
