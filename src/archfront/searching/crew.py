"""The workers that a command has, wherever they are, and how fast each kind is."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from archfront.errors import InputError, SearchError
from archfront.networks.layers import Shape
from archfront.searching.clock import Clock
from archfront.searching.costs import Pace, work
from archfront.searching.designs import Design, Task
from archfront.searching.observer import Observer
from archfront.workers.jobs import TIMING, Died, Job, JobFailed, Probe, Time, Watch
from archfront.workers.machine import Host, Machine, Seat, Worker, insisting, usable_cores
from archfront.workers.process import OnNote

if TYPE_CHECKING:
    from archfront.workers.cluster import Cluster


@dataclass(frozen=True)
class Resources:
    device: str = "auto"  # for `resume`, "" stands for the run's own
    workers: int | None = None
    cluster: Any = None  # a Dask client, or a scheduler's address
    started: float | None = None  # on `time.monotonic`, if the clock ran before this call
    run: str | None = None  # the same in each sitting of a run


class Crew:
    """All times are planned for the first worker that is ready, the home worker."""

    pace: Pace
    seat: Seat  # the home worker's

    def __init__(self, place: "Machine | Cluster", clock: Clock, observer: Observer, steps: dict[str, float]) -> None:
        """`steps` has the seconds of a typical training step on each kind of worker that the run has met.

        The first kind there is the run's scale of time.
        """
        self._place, self._clock, self._observer, self.steps = place, clock, observer, steps
        self._benched: set[Worker] = set()

    @property
    def workers(self) -> list[Worker]:
        hosts: list[Host] = [self._place] if isinstance(self._place, Machine) else [*self._place.hosts()]
        everyone = (Worker(host, number) for host in hosts for number in host.seats)
        return [worker for worker in everyone if worker not in self._benched]

    def settle(self) -> None:
        if isinstance(self._place, Machine):
            self._place.settle()

        def timed() -> None:
            home = self.wait()[0]
            self.seat, self.pace = home.seat, _calibrated(home)

        try:
            insisting(timed)
        except JobFailed as failure:
            raise SearchError(f"a worker could not train ({failure}): check the installation of torch") from None
        self.steps.setdefault(self.seat.kind, _typical_step(self.pace))

    def wait(self) -> list[Worker]:
        """Until there is a worker. The clock stands still while a cluster has none."""
        while not (workers := self.workers):
            self.wait_for_cluster()
            if self._benched and (isinstance(self._place, Machine) or self._place.settled) and not self.workers:
                raise SearchError("no worker is able to train")
            time.sleep(0.05)
        return workers

    def wait_for_cluster(self) -> None:
        if not isinstance(self._place, Machine) and not self._place.attended:
            with self._clock.stopped():
                self._observer.remark("Waiting for a Dask worker. The budget does not run meanwhile.")
                while not self._place.attended:
                    time.sleep(0.1)

    def bench(self, worker: Worker, reason: str) -> None:
        self._observer.remark(f"A worker on {worker.label} is left out from here on: {reason}")
        self._benched.add(worker)

    def speed(self, worker: Worker) -> float | None:
        """Relative to the home worker. An idle worker of a new kind is timed first; None if that fails."""
        if worker.seat.kind not in self.steps:
            try:
                self.steps[worker.seat.kind] = _typical_step(_calibrated(worker))
            except Died:
                return None
            except JobFailed as failure:
                self.bench(worker, str(failure))
                return None
        return self.steps[self.seat.kind] / self.steps[worker.seat.kind]

    @property
    def scale(self) -> float:
        """The seconds on the run's scale that one second of the home worker is worth."""
        return next(iter(self.steps.values())) / self.steps[self.seat.kind]

    @property
    def lone_speedup(self) -> float:
        """Of the fastest worker with its machine to itself, over the home worker."""
        timed = (worker for worker in self.workers if worker.seat.kind in self.steps)
        return max(map(self._lone_speed, timed), default=self.seat.lone_speedup)

    def alone(self, job: Callable[[], Job], watch: Watch | None = None, on_note: OnNote = None) -> Any:
        """Do a job on the fastest worker with its whole machine, and again if that dies. `job` makes each attempt's."""

        def attempt() -> Any:
            worker = max(self.wait(), key=self._lone_speed)
            worker.host.give_all_to(worker.number)
            worker.submit(Probe(), TIMING).result()  # a process that was replaced has to start first
            return worker.submit(job(), watch, on_note).result()

        return insisting(attempt)

    def paused(self) -> AbstractContextManager[None]:
        return self._place.paused() if isinstance(self._place, Machine) else nullcontext()

    def _lone_speed(self, worker: Worker) -> float:
        return (self.speed(worker) or 0) * worker.seat.lone_speedup


@contextmanager
def hired(
    resources: Resources, folder: Path, clock: Clock, observer: Observer, steps: dict[str, float]
) -> Iterator[Crew]:
    """The workers start loading torch now. `Crew.settle` waits for them."""
    place: Machine | Cluster
    if resources.cluster is None:
        place = Machine(folder, resources.device, resources.workers, usable_cores())
    else:
        with clock.stopped():
            place = _cluster(resources, folder, observer)
    with closing(place):
        crew = Crew(place, clock, observer, steps)
        crew.wait_for_cluster()
        yield crew


def _cluster(resources: Resources, folder: Path, observer: Observer) -> "Cluster":
    if resources.cluster == "":  # Dask would start a cluster of its own
        raise InputError("--cluster is empty: give the address that `dask scheduler` prints")
    try:
        from archfront.workers.cluster import Cluster
    except ModuleNotFoundError as error:
        raise InputError(f"--cluster needs Dask ({error}): install archfront with its extra `cluster`") from None
    return Cluster(resources.cluster, folder, resources.device, resources.workers, resources.run, observer.remark)


def _resnet(width: int, batch_size: int, side: int = 16) -> Design:
    config = {"repeats": 1, "width": width, "batch_size": batch_size, "optimizer": "muon"}
    return Task("resnet", {}, Shape(side, side, 3), 10, batch_size).design(config)


def _calibrated(worker: Worker) -> Pace:
    """Time one network that is all calls, and one that is all arithmetic."""
    tiled = worker.seat.device == "cpu" and not worker.seat.bfloat16

    def timed(design: Design) -> tuple[list[float], float]:
        return work(design.graph, design.recipe.batch_size, tiled), worker.submit(Time(design), TIMING).result()

    (calls, *_), idle = timed(_resnet(2, 2))
    (_, *arithmetic), busy = timed(_resnet(32, 32) if worker.seat.device == "cpu" else _resnet(128, 512))
    return Pace(idle / calls, max(busy - idle, 0.2 * busy) / sum(arithmetic), tiled)


def _typical_step(pace: Pace) -> float:
    return pace(_resnet(16, 128, side=32).graph, 128)
