"""What every command that trains needs: the data, the workers, their pace and the clock."""

import math
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import psutil

from archfront.data.dataset import DEFAULT_ROOM, Dataset, Request, read_dataset
from archfront.data.splits import Rows
from archfront.errors import InputError, SearchError
from archfront.model.saved import SavedModel
from archfront.networks.graph import Graph
from archfront.networks.layers import Shape
from archfront.runs.measures import Limit
from archfront.searching.costs import Gate, Pace, work
from archfront.searching.designs import Design, Task
from archfront.searching.durations import DEFAULT_BUDGET, too_small
from archfront.searching.jobs import Hardware, Probe, Staged, Time
from archfront.searching.observer import Observer
from archfront.searching.workers import JobFailed, Worker, paused
from archfront.training.outcome import Weights

MOST_CPU_WORKERS = 8
WORKER_BYTES = 2**30
MOST_READING_SHARE = 0.7  # of the budget
THREAD_SCALING = 0.8  # speed grows with this power of the threads
COPIED_BYTES = 2**25
WRITING_SECONDS = 1.5  # for the model, its ONNX file and the way out


@dataclass(frozen=True)
class Resources:
    budget: float = math.inf  # seconds
    device: str = "auto"
    workers: int | None = None
    started: float | None = None  # on `time.monotonic`, if the clock ran before this call


@dataclass
class Workshop:
    dataset: Dataset
    staged: Staged
    scored: Rows  # the validation images that trials are scored on
    workers: list[Worker]
    hardware: Hardware
    pace: Pace  # seconds a step, on one of several workers
    lone_speedup: float  # of a worker that has the machine to itself
    budget: float
    started: float
    scratch: Path
    observer: Observer

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self.started

    @property
    def left(self) -> float:
        return self.budget - self.elapsed

    def task(self, family: str, fixed: dict[str, Any]) -> Task:
        return Task(family, fixed, self.dataset.format.shape, len(self.dataset.classes), self.staged.training)

    def gate(self, limits: Sequence[Limit]) -> Gate:
        sharing = math.ceil(len(self.workers) / len(self.hardware.devices))
        memory = 0.8 * self.hardware.memory if self.hardware.memory else 0.5 * psutil.virtual_memory().available
        return Gate(limits, memory / sharing, self.latency)

    def latency(self, graph: Graph, weights: Weights | None = None) -> float:
        from archfront.model.export import latency_timer  # onnxruntime takes a while to import

        measure = latency_timer(graph, weights)
        with paused(self.workers):
            return measure()

    def image_seconds(self, design: Design) -> float:
        """For training on one image."""
        return self.pace(design.graph, design.recipe.batch_size) / design.recipe.batch_size

    def scoring_seconds(self, design: Design) -> float:
        """For one pass over the validation images. A forward pass is about a third of a step."""
        return 0.4 * self.staged.scored * self.image_seconds(design)

    def closing_seconds(self, design: Design) -> float:
        """For the test and the files, at the end. The test is in fp32, whatever training used."""
        share = 0.8 if self.hardware.bfloat16 else 0.4
        testing = share * len(self.dataset.splits["test"]) * self.image_seconds(design) / self.lone_speedup
        return testing + WRITING_SECONDS + 1e-7 * design.graph.parameters

    def lone_worker(self) -> Worker:
        """End all workers but one, and give that one every core."""
        _keep_only(self.workers, 1)
        self.workers[0].threads = _cores()
        return self.workers[0]

    def model(self, graph: Graph, weights: Weights, **about: Any) -> SavedModel:
        return SavedModel(graph, weights, self.dataset.classes, self.dataset.format, self._seen, about)

    def stage_test(self) -> Path:
        return _stage(self.dataset, self.dataset.splits["test"], self.scratch / "test.npy")

    @cached_property
    def _seen(self) -> Any:
        splits = self.dataset.splits
        return np.unique(self.dataset.digests[np.concatenate([splits["train"], splits["validation"]])])


def room_for(budget: float) -> int:
    """Bytes for the decoded images: more time can make use of more pixels."""
    scale = 1 if budget == math.inf else min(max(budget / DEFAULT_BUDGET, 0.25), 16)
    return int(min(DEFAULT_ROOM * scale, psutil.virtual_memory().total / 8))


@contextmanager
def opened(request: Request, resources: Resources, observer: Observer, fingerprint: str | None) -> Iterator[Workshop]:
    """With a `fingerprint`, the data must be what it was when that was taken."""
    started = time.monotonic() if resources.started is None else resources.started
    if resources.workers is not None and not 1 <= resources.workers <= 8 * _cores():
        raise InputError(f"--workers must be from 1 to {8 * _cores()} on this machine, not {resources.workers}")
    observer.began(started + resources.budget)
    workers: list[Worker] = []
    with ExitStack() as stack:
        scratch = Path(
            stack.enter_context(tempfile.TemporaryDirectory(prefix="archfront-", ignore_cleanup_errors=True))
        )
        stack.callback(_keep_only, workers, 0)
        affordable = max(1, psutil.virtual_memory().available // (2 * WORKER_BYTES))
        for _ in range(resources.workers or min(_cores(), MOST_CPU_WORKERS, affordable)):
            workers.append(Worker())
        probes = [worker.submit(Probe(resources.device)) for worker in workers]  # torch loads while the data is read

        observer.phase("Reading the data")
        dataset = read_dataset(request, scratch, _ReadingWatch(resources.budget, started, observer))
        if fingerprint and dataset.fingerprint != fingerprint:
            raise InputError(
                f"{request.source} has changed since the search: to use it as it is now, name it with --data"
            )
        validation = np.random.default_rng(request.seed).permutation(dataset.splits["validation"])
        scored = validation[: max(2 * request.validation_images, 20 * len(dataset.classes))]
        rows = np.concatenate([dataset.splits["train"], validation])
        np.save(scratch / "targets.npy", dataset.targets[rows])
        images = _stage(dataset, rows, scratch / "images.npy")
        staged = Staged(images, scratch / "targets.npy", len(dataset.splits["train"]), len(scored))

        observer.phase("Timing the machine")
        try:
            hardware, *_ = [probe.result() for probe in probes]
            _assign(workers, hardware, resources)
            pace = _calibrated(workers[0])
        except JobFailed as failure:
            raise SearchError(f"a worker could not start ({failure}): check that `import torch` works") from None
        speedup = (_cores() / workers[0].threads) ** THREAD_SCALING if hardware.devices == ["cpu"] else 1
        yield Workshop(
            dataset, staged, scored, workers, hardware, pace, speedup, resources.budget, started, scratch, observer
        )


class _ReadingWatch:
    """Refuses early when reading alone would take the budget."""

    def __init__(self, budget: float, started: float, observer: Observer) -> None:
        self._budget, self._started, self._observer = budget, started, observer
        self._stage = 0.0, 0, 0  # when it was first heard of, how far it was then, and its whole

    def __call__(self, done: int, total: int) -> None:
        self._observer.read(done, total)
        now = time.monotonic()
        if total != self._stage[2] or done < self._stage[1]:
            self._stage = now, done, total
        first_time, first_done, _ = self._stage
        # The first seconds are slow, while the workers start.
        if now - first_time > min(max(3, 0.1 * self._budget), 20) and first_done < done < 0.8 * total:
            reading = now - self._started + (total - done) * (now - first_time) / (done - first_done)
            if reading > MOST_READING_SHARE * self._budget:
                raise too_small(self._budget, 3 * reading + 20, f"reading it takes at least {reading:.0f}s")


def _cores() -> int:
    return joblib.cpu_count(only_physical_cores=True)


def _stage(dataset: Dataset, rows: Rows, path: Path) -> Path:
    with path.open("wb") as file:
        header = {"descr": "|u1", "fortran_order": False, "shape": (len(rows), *dataset.format.shape)}
        np.lib.format.write_array_header_1_0(file, header)
        step = max(1, COPIED_BYTES // dataset.images[0].size)
        for at in range(0, len(rows), step):
            file.write(dataset.images[rows[at : at + step]].data)
    return path


def _keep_only(workers: list[Worker], count: int) -> None:
    while len(workers) > count:
        workers.pop().close()


def _assign(workers: list[Worker], hardware: Hardware, resources: Resources) -> None:
    if hardware.devices != ["cpu"] and not resources.workers:
        _keep_only(workers, len(hardware.devices))
        while len(workers) < len(hardware.devices):
            workers.append(Worker())
            workers[-1].submit(Probe(resources.device))
    for number, worker in enumerate(workers):
        worker.device = hardware.devices[number % len(hardware.devices)]
        worker.threads = max(1, _cores() // len(workers))


def _calibrated(worker: Worker) -> Pace:
    """Time one network that is all calls, and one that is all arithmetic."""

    def timed(width: int, batch_size: int) -> tuple[list[float], float]:
        config = {"repeats": 1, "width": width, "batch_size": batch_size, "optimizer": "muon"}
        design = Task("resnet", {}, Shape(16, 16, 3), 10, batch_size).design(config)
        return work(design.graph, batch_size), worker.submit(Time(design)).result()

    (calls, *_), idle = timed(2, 2)
    (_, *arithmetic), busy = timed(32, 32) if worker.device == "cpu" else timed(128, 512)
    return Pace(idle / calls, max(busy - idle, 0.2 * busy) / sum(arithmetic))
