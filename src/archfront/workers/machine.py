"""The workers of one machine, and how its devices, cores and memory are divided among them."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import joblib
import psutil

from archfront.errors import InputError, SearchError
from archfront.workers.jobs import (
    TIMING,
    Died,
    FindDevices,
    Hardware,
    Job,
    JobFailed,
    Probe,
    TrialJob,
    Watch,
    paced,
)
from archfront.workers.load import LoadMeter
from archfront.workers.memory import available_memory
from archfront.workers.pauses import PausingClock
from archfront.workers.process import OnNote, WorkerProcess

MAX_CPU_WORKERS = 8
WORKER_BYTES = 2**30
CEILING_SHARE = 0.85  # of the machine's memory, for all workers together
PLANNED_SHARE = 0.5  # of it, for the trainings themselves, whose need is only estimated
PLANNED_DEVICE_SHARE = 0.8
THREAD_SCALING = 0.8  # speed grows with this power of the threads
LOAD_SECONDS = 2  # a shorter burst of other work says little of what is to come
ATTEMPTS = 5  # at a job whose process dies, where the job is not to blame

Remark = Callable[[str], None]


def insisting(attempt: Callable[[], Any], attempts: int = ATTEMPTS) -> Any:
    for _ in range(attempts - 1):
        with suppress(Died):
            return attempt()
    return attempt()


class Seat(NamedTuple):
    """One worker's share of a machine."""

    device: str
    kind: str  # workers of one kind are equally fast
    threads: int
    memory: float  # bytes that a training may be planned to need
    bfloat16: bool
    lone_speedup: float  # when it gets the machine to itself
    lone_memory: float


class Host(Protocol):
    """A machine: this one, or one of a cluster."""

    name: str | None
    seats: dict[int, Seat]

    def submit(self, number: int, job: Job, watch: Watch, on_note: OnNote) -> Future[Any]: ...

    def give_all_to(self, number: int) -> None: ...


class Worker(NamedTuple):
    host: Host
    number: int

    @property
    def seat(self) -> Seat:
        return self.host.seats[self.number]

    @property
    def label(self) -> str:
        return ":".join(filter(None, [self.host.name, self.seat.device]))

    def submit(self, job: Job, watch: Watch | None = None, on_note: OnNote = None) -> Future[Any]:
        return self.host.submit(self.number, job, watch or Watch(), on_note)


def usable_cores() -> int:
    """joblib minds the affinity mask and a container's quota."""
    return joblib.cpu_count(only_physical_cores=True)


class Machine:
    """Its processes start loading torch at once, and `settle` waits for them."""

    name: str | None = None

    def __init__(self, folder: Path, device: str, count: int | None, cores: int, memory: int | None = None) -> None:
        if count is not None and not 1 <= count <= 8 * cores:
            raise InputError(f"--workers must be from 1 to {8 * cores} on this machine, not {count}")
        self._folder, self._device, self._count, self._cores = folder, device, count, cores
        self._memory = min(available_memory(), memory or 2**63)
        affordable = max(1, self._memory // (2 * WORKER_BYTES))
        self._processes: dict[int, WorkerProcess] = {}
        self.seats: dict[int, Seat] = {}
        self._latest: dict[int, Future[Any]] = {}  # each seat's trial
        self._placing, self._cpu_workers = threading.Lock(), min(cores, MAX_CPU_WORKERS, affordable)
        self._meter = LoadMeter(LOAD_SECONDS)
        self._resize(count or self._cpu_workers)

    def settle(self, remark: Remark) -> None:
        try:
            places, hardware = self._proven(self._asked(0, FindDevices(self._device), "cpu"), remark)
        except JobFailed as failure:
            way_out = "try fewer --workers" if "memory" in str(failure) else "check that `import torch` works"
            raise SearchError(f"a worker could not start ({failure}): {way_out}") from None
        threads = max(1, self._cores // len(places))
        for number, device in enumerate(places):
            name, own_memory, bfloat16 = hardware[number]
            sharing = places.count(device)
            memory = PLANNED_DEVICE_SHARE * own_memory if own_memory else PLANNED_SHARE * self._memory
            if device == "cpu":
                crowding = max(1, sharing / self._cores)
                kind, speedup = (
                    f"{name}, {threads / crowding:g} cores",
                    crowding * (self._cores / threads) ** THREAD_SCALING,
                )
            else:
                kind, speedup = f"{name}, {sharing} workers", 1
            self.seats[number] = Seat(device, kind, threads, memory / sharing, bfloat16, speedup, memory)
        self._meter.restart(self._pids)

    def free_cores(self) -> float:
        """Of its own, of late."""
        return min(self._cores, self._meter.free_cores(self._pids))

    def hosts(self) -> list["Machine"]:
        return [self]

    def place(self, trial: TrialJob, workers: Sequence[Worker], on_start: Callable[[Worker], None]) -> Future[Any]:
        """On the first of the workers that is free."""
        with self._placing:
            latest = {worker: self._latest.get(worker.number) for worker in workers}
            if all(latest.values()):  # only a cluster's trial ever waits here, once a worker is left out
                wait([*filter(None, latest.values())], return_when=FIRST_COMPLETED)
            on_start(worker := next(worker for worker, last in latest.items() if not last or last.done()))
            job = paced(trial.job, trial.speeds[worker.seat.kind])
            self._latest[worker.number] = future = worker.submit(job, trial.watch)
        return future

    def submit(self, number: int, job: Job, watch: Watch, on_note: OnNote) -> Future[Any]:
        seat = self.seats[number]
        return self._processes[number].submit(job, seat.device, seat.threads, self._ceiling, watch, on_note)

    def give_all_to(self, number: int) -> None:
        """End all workers but one, and give that one every core."""
        for other in self._processes.keys() - {number}:
            self._processes.pop(other).close()
        self.seats = {number: self.seats[number]._replace(threads=self._cores)}

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Hold the workers still, for a timing that they must not disturb."""
        held = []
        try:
            for process in self._processes.values():
                with suppress(psutil.NoSuchProcess):
                    held.append(psutil.Process(process.pid))
                    held[-1].suspend()
            with PausingClock(self._folder).stopped():
                yield
        finally:
            for each in held:
                with suppress(psutil.NoSuchProcess):
                    each.resume()

    def close(self) -> None:
        self._resize(0)

    @property
    def _pids(self) -> list[int]:
        return [os.getpid(), *(process.pid for process in self._processes.values())]

    @property
    def _ceiling(self) -> float:
        return CEILING_SHARE * self._memory / len(self._processes)

    def _resize(self, count: int) -> None:
        while len(self._processes) > count:
            self._processes.popitem()[1].close()
        for number in range(len(self._processes), count):
            self._processes[number] = WorkerProcess(self._folder)

    def _proven(self, devices: list[str], remark: Remark) -> tuple[list[str], list[Hardware]]:
        """Each worker's device. An accelerator that fails its first steps is left out."""
        self._resize(self._count or (self._cpu_workers if devices == ["cpu"] else len(devices)))
        places = [devices[number % len(devices)] for number in self._processes]
        with ThreadPoolExecutor(len(places)) as threads:
            answers = [threads.submit(self._asked, number, Probe(), place) for number, place in enumerate(places)]
        errors = [(place, answer.exception()) for place, answer in zip(places, answers, strict=True)]
        fit = {"cpu", *(place for place, error in errors if not isinstance(error, JobFailed))}  # for any one worker
        unfit = {place: error for place, error in errors if place not in fit}
        if not unfit:
            return places, [answer.result() for answer in answers]
        others = [device for device in devices if device not in unfit] or ["cpu"]
        for device, error in unfit.items():
            remark(f"Note: {device} failed its check ({error}), so training uses {', '.join(others)}.")
        self._resize(0)  # they hold on to their devices
        return self._proven(others, remark)

    def _asked(self, number: int, job: Job, device: str) -> Any:
        process, attempts = self._processes[number], ATTEMPTS if device == "cpu" else 2  # a crash may be the device's
        return insisting(lambda: process.submit(job, device, 1, self._ceiling, TIMING, None).result(), attempts)
