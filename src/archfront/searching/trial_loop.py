"""Ask the scheduler, keep every worker busy, and record each result as it arrives."""

import math
from collections import Counter, deque
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from archfront.errors import SearchError
from archfront.runs.run import Run
from archfront.runs.trial import Trial
from archfront.searching import lone
from archfront.searching.failures import Failures
from archfront.searching.journal import Journal
from archfront.searching.results import Results
from archfront.searching.schedulers import Scheduler
from archfront.searching.staging import Workspace
from archfront.training.outcome import Outcome
from archfront.workers.jobs import JobFailed, Lost, Train
from archfront.workers.machine import Worker

LOOK_SECONDS = 0.5  # how often it looks for workers that have joined
WORKERS_PER_SPARE = 4  # a spare proposal is made while they train, so that the next to finish need not wait for one
MAX_LOSSES = 3  # of one trial's worker, where Dask had no other to retry it on


@dataclass
class Running:
    """Its start and end are noted as they happen, since the loop may be busy just then."""

    trial: Trial
    worker: Worker | None = None
    starts: deque[tuple[Worker, float]] = field(default_factory=deque)  # that the run does not know of yet
    ended: list[float] = field(default_factory=list)


class TrialLoop:
    def __init__(self, run: Run, scheduler: Scheduler, workspace: Workspace, journal: Journal) -> None:
        self._run, self._scheduler, self._workspace, self._journal = run, scheduler, workspace, journal
        self._results = Results(run, scheduler, workspace)
        self._trials, self._pool, self._clock = self._results.trials, workspace.pool, workspace.clock
        self._waiting: deque[Trial] = deque()
        is_exploring = scheduler.plan.is_exploring(self._trials)
        for trial in self._trials[scheduler.plan.first_trial :]:
            if not trial.ended and (is_exploring or trial is self._trials[-1]):
                self._queue(trial)
        self._running: dict[Future[Outcome], Running] = {}
        self._losses: Counter[int] = Counter()
        self._failures = Failures(workspace.pool, workspace.observer)
        self._stalled = False  # the scheduler has nothing until the next result
        self._longest = 0.0  # of the trials so far, and so of a wait for a worker

    def go(self) -> None:
        self._journal.enter("searching")
        if self._scheduler.context.spec.command != "train":
            self._workspace.observer.phase("Searching")
        try:
            while self._step():
                pass
        finally:
            with suppress(SearchError):  # on a full disk, `resume` does it
                self._run.database.interrupt_running()

    def _step(self) -> bool:
        workers = len(self._pool.workers)
        wanted = workers + _spares(workers) - len(self._running)
        proposed = len(self._waiting) < wanted and self._propose()
        if self._waiting and self._waiting[0].stage != "explore":
            self._train_alone(self._waiting.popleft())
            return True
        self._start_waiting()
        if not self._running and not proposed:
            if self._waiting:
                self._pool.wait()
            return bool(self._waiting) or not self._stalled
        done = wait(self._running, 0 if proposed else LOOK_SECONDS, FIRST_COMPLETED).done
        for running in self._running.values():
            self._note_starts(running)
        ended = [(future, self._running.pop(future)) for future in done]
        try:
            self._start_waiting()  # before the bookkeeping, which no worker should wait for
        finally:
            for future, running in ended:
                self._finish(future, running)
        return True

    def _propose(self) -> bool:
        if not self._stalled:
            ask = self._scheduler.concluding if self._failures.are_hopeless else self._scheduler.next
            if trial := ask(self._trials, self._clock.left):
                self._trials.append(trial)
                self._queue(trial)
            self._stalled = trial is None
        return not self._stalled

    def _queue(self, trial: Trial) -> None:
        self._trials[trial.number] = replace(trial, state="running")
        self._waiting.append(self._trials[trial.number])

    def _withdraw(self, trial: Trial) -> None:
        """One that has never started leaves no trace, and nor do those that were proposed after it."""
        if trial.started is None:
            del self._trials[trial.number :]
            self._waiting = deque(each for each in self._waiting if each.number < trial.number)
        else:
            self._trials[trial.number] = replace(trial, state="interrupted")
        self._stalled = False

    def _allowance(self, trial: Trial, after: float = 0) -> float:
        return self._scheduler.allowance(trial, self._trials, self._clock.left - after)

    def _start_waiting(self) -> None:
        workers = self._pool.admitted() if self._waiting else []
        room = len(workers) + self._pool.queues * _spares(len(workers))
        while workers and self._waiting and len(self._running) < room:
            is_queued = len(self._running) >= len(workers)
            within = self._allowance(self._waiting[0], after=is_queued * self._longest)
            if is_queued and not within:
                break  # it might start too late there, so it waits for a free worker
            trial = self._waiting.popleft()
            if within and not self._failures.are_hopeless:
                self._start(trial, within, workers)
            else:
                self._withdraw(trial)

    def _start(self, trial: Trial, within: float, workers: list[Worker]) -> None:
        job, running = self._results.job(trial, within), Running(trial)
        assert not callable(job)
        watch = partial(self._workspace.costs.watch, job.design, within)
        future = self._pool.submit(job, workers, watch, lambda on: running.starts.append((on, self._clock.elapsed)))
        self._running[future] = running
        future.add_done_callback(lambda _: running.ended.append(self._clock.elapsed))
        if not running.starts:
            running.trial = self._results.started(trial, None, self._clock.elapsed)
        self._note_starts(running)

    def _note_starts(self, running: Running) -> None:
        while running.starts:
            if running.worker:
                self._workspace.observer.remark(f"Trial {running.trial.number} runs again: its worker left.")
            running.worker, when = running.starts.popleft()
            running.trial = self._results.started(running.trial, running.worker, when)

    def _finish(self, future: Future[Outcome], running: Running) -> None:
        trial, worker = replace(running.trial, finished=min([*running.ended, self._clock.elapsed])), running.worker
        self._stalled = False
        try:
            trial = self._results.completed(trial, future.result(), (worker and self._pool.speed(worker.seat)) or 1)
            self._longest = max(self._longest, (trial.finished or 0) - (trial.started or 0))
        except JobFailed as failure:
            self._losses[trial.number] += bool(worker)
            if isinstance(failure, Lost) and self._losses[trial.number] < MAX_LOSSES:
                self._run.database.set_trial(replace(trial, state="interrupted", reason=str(failure), finished=None))
                self._waiting.appendleft(running.trial)
                if worker:
                    self._workspace.observer.remark(f"Trial {trial.number} waits to run again: {failure}.")
                return
            trial = self._results.failed(trial, str(failure))
        self._failures.note(trial, worker)

    def _train_alone(self, trial: Trial) -> None:
        self._journal.enter("training")
        self._stalled, design = False, self._scheduler.design(trial)
        seconds = min(self._allowance(trial), design.recipe.seconds or math.inf)
        timed = isinstance(self._results.job(trial, seconds), Train) and self._workspace.costs.calibrate(
            design, seconds
        )
        is_new, within = trial.started is None, self._allowance(trial)
        if (is_new and timed) or not (within or (not is_new and lone.has_checkpoint(self._run))):
            self._withdraw(trial)  # after a timing, the scheduler sizes it anew
        else:
            lone.train(trial, within, self._results)


def _spares(workers: int) -> int:
    return math.ceil(max(workers, 1) / WORKERS_PER_SPARE)
