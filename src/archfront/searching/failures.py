"""Trials that keep failing alike: on one worker it is left out, and on all of them exploring ends."""

from archfront.progress import Observer
from archfront.runs.trial import Trial
from archfront.workers.jobs import JobFailed
from archfront.workers.machine import Worker
from archfront.workers.pool import WorkerPool

MAX_ALIKE = 8  # failures in a row
MAX_DIVERGED = 25  # in the thesis's spaces a third of all trials may


class Failures:
    def __init__(self, pool: WorkerPool, observer: Observer) -> None:
        self._pool, self._observer, self.are_hopeless = pool, observer, False
        self._streaks: dict[Worker | None, tuple[str, int]] = {}  # under None, all workers' together

    def note(self, trial: Trial, worker: Worker | None) -> None:
        if trial.state != "failed":
            self._streaks.pop(worker, None)
            self._streaks.pop(None, None)
            return
        failure, workers = JobFailed(trial.reason), self._pool.workers
        for key in {worker, None}:
            earlier, count = self._streaks.get(key, (trial.cause, 0))
            self._streaks[key] = trial.cause, count + 1 if earlier == trial.cause else 1
        own, common = self._streaks[worker][1], self._streaks[None][1]
        if failure.diverged:
            hopeless = common >= MAX_DIVERGED
        else:
            hopeless = common >= MAX_ALIKE and all(each in self._streaks for each in workers)
            if own >= MAX_ALIKE and not hopeless and worker and worker in workers and len(workers) > 1:
                self._pool.bench(worker, str(failure))
        if hopeless and not self.are_hopeless:
            self._observer.remark(f"{common} trials in a row failed alike, so the search ends here.")
            self.are_hopeless = True
