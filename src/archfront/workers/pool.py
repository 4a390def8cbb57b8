"""The workers that a command has, wherever they are, and how fast each kind is."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from archfront.errors import InputError, SearchError
from archfront.workers.jobs import TIMING, Died, FitProbe, Job, JobFailed, Probe, Train, TrialJob, Watch
from archfront.workers.machine import Machine, Remark, Seat, Worker, insisting, usable_cores

if TYPE_CHECKING:
    from archfront.workers.cluster import Cluster

Idling = Callable[[], AbstractContextManager[None]]  # entered while a cluster has no worker


@dataclass(frozen=True)
class Resources:
    device: str = "auto"  # for `resume`, "" stands for the run's own
    workers: int | None = None
    cluster: Any = None  # a Dask client, or a scheduler's address
    started: float | None = None  # on `time.monotonic`, if the clock ran before this call
    allow_unencrypted: bool = False


class WorkerPool:
    """All times are planned for the first worker that is ready, the home worker."""

    seat: Seat  # the home worker's
    steps: dict[str, float]  # a typical training step's seconds on each kind of worker; the first sets the scale

    def __init__(self, place: "Machine | Cluster", remark: Remark, idling: Idling) -> None:
        self._place, self._remark, self._idling = place, remark, idling
        self._benched: set[Worker] = set()

    @property
    def workers(self) -> list[Worker]:
        everyone = (Worker(host, number) for host in self._place.hosts() for number in host.seats)
        return [worker for worker in everyone if worker not in self._benched]

    def settle(self, time_step: Callable[[Worker], float], known: dict[str, float]) -> None:
        """Wait for the home worker, and time it. `known` has the `steps` of the kinds that were met before."""
        if isinstance(self._place, Machine):
            self._place.settle(self._remark)
        self.steps, self._time_step = dict(known), time_step

        def time_home() -> None:
            home = self.wait()[0]
            self.seat = home.seat
            self.steps.setdefault(self.seat.kind, time_step(home))

        try:
            insisting(time_home)
        except JobFailed as failure:
            raise SearchError(f"a worker could not train ({failure}): check the installation of torch") from None

    def wait(self) -> list[Worker]:
        """Until there is a worker."""
        while not (workers := self.workers):
            self.wait_for_cluster()
            if self._benched and (isinstance(self._place, Machine) or self._place.settled) and not self.workers:
                raise SearchError("no worker is able to train")
            time.sleep(0.05)
        return workers

    def wait_for_cluster(self) -> None:
        if not isinstance(self._place, Machine) and not self._place.attended:
            with self._idling():
                self._remark("Waiting for a Dask worker. The budget does not run meanwhile.")
                while not self._place.attended:
                    time.sleep(0.1)

    @property
    def queues(self) -> bool:
        """Whether it takes trials for which no worker is free yet. They tell an adaptive cluster to grow."""
        return not isinstance(self._place, Machine)

    def admitted(self) -> list[Worker]:
        """Those that take trials. A new kind is timed first."""
        return [*filter(self.is_timed, self.workers)]

    def submit(
        self,
        job: Train | FitProbe,
        workers: Sequence[Worker],
        watch: Callable[[float], Watch],
        on_start: Callable[[Worker], None],
    ) -> Future[Any]:
        """To whichever of the admitted `workers` is free. `watch` takes a speed."""
        speeds = {worker.seat.kind: self.speed(worker.seat) for worker in workers}
        return self._place.place(TrialJob(job, watch(min(speeds.values())), speeds), workers, on_start)

    def bench(self, worker: Worker, reason: str) -> None:
        self._remark(f"A worker on {worker.label} is left out from here on: {reason}")
        self._benched.add(worker)

    def is_timed(self, worker: Worker) -> bool:
        """Times an idle worker of a new kind. False if that fails."""
        if worker.seat.kind not in self.steps:
            try:
                self.steps[worker.seat.kind] = self._time_step(worker)
            except Died:
                pass
            except JobFailed as failure:
                self.bench(worker, str(failure))
        return worker.seat.kind in self.steps

    def speed(self, seat: Seat) -> float:
        """Relative to the home worker. Zero for a kind that has not been timed."""
        return self.steps[self.seat.kind] / self.steps.get(seat.kind, float("inf"))

    @property
    def scale(self) -> float:
        """The seconds on the run's scale that one second of the home worker is worth."""
        return next(iter(self.steps.values())) / self.steps[self.seat.kind]

    def lone_speed(self, seat: Seat) -> float:
        """With its machine to itself, relative to the home worker."""
        return self.speed(seat) * seat.lone_speedup

    @property
    def strongest(self) -> Seat:
        return max((worker.seat for worker in self.workers), key=self.lone_speed, default=self.seat)

    def lone_worker(self) -> Worker:
        """The fastest one, ready and with its whole machine. The other workers there end."""
        workers = self.wait()
        worker = max([*filter(self.is_timed, workers)] or workers, key=lambda each: self.lone_speed(each.seat))
        worker.host.give_all_to(worker.number)
        worker.submit(Probe(), TIMING).result()  # a process that was replaced has to start first
        return worker

    def alone(self, job: Job, watch: Watch) -> Any:
        """Do a job on the lone worker, and again if that dies."""
        return insisting(lambda: self.lone_worker().submit(job, watch).result())

    def free_cores(self) -> float:
        """What other programs leave of this machine. A cluster's are taken to be the search's own."""
        return self._place.free_cores() if isinstance(self._place, Machine) else 1

    def paused(self) -> AbstractContextManager[None]:
        return self._place.paused() if isinstance(self._place, Machine) else nullcontext()


@contextmanager
def opened_pool(
    resources: Resources, folder: Path, remark: Remark, idling: Idling = nullcontext
) -> Iterator[WorkerPool]:
    """The workers start loading torch now. `WorkerPool.settle` waits for them."""
    with ExitStack() as stack:
        place: Machine | Cluster
        if resources.cluster is None:
            place = Machine(folder, resources.device, resources.workers, usable_cores())
        else:
            with idling():
                place = _cluster(resources, folder, remark, stack)
        pool = WorkerPool(stack.enter_context(closing(place)), remark, idling)
        pool.wait_for_cluster()
        yield pool


def _cluster(resources: Resources, folder: Path, remark: Remark, stack: ExitStack) -> "Cluster":
    if resources.cluster == "":  # Dask would start a cluster of its own
        raise InputError("--cluster is empty: give the address that `dask scheduler` prints")
    try:
        from archfront.workers.cluster import Cluster
        from archfront.workers.connection import connected
    except ModuleNotFoundError as error:
        raise InputError(f"--cluster needs Dask ({error}): install archfront with its extra `cluster`") from None
    client = stack.enter_context(connected(resources.cluster, resources.allow_unencrypted))
    return Cluster(client, folder, resources.device, resources.workers, remark)
