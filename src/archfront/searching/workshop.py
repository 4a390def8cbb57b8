"""What every command that trains needs: the data, the workers and the clock."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from numpy.typing import NDArray

from archfront.data.dataset import Dataset, read_dataset
from archfront.data.grouping.sketches import Sketches
from archfront.data.manifest import Manifest
from archfront.data.request import DEFAULT_ROOM, Request
from archfront.data.scratch import scratch_folder
from archfront.data.splits import Rows
from archfront.model.saved import SavedModel
from archfront.networks.graph import Graph
from archfront.runs.measures import Limit
from archfront.searching.clock import Clock
from archfront.searching.costs import Gate
from archfront.searching.crew import Crew, Resources, hired
from archfront.searching.designs import Design, Task
from archfront.searching.durations import DEFAULT_BUDGET, too_small
from archfront.searching.observer import Observer
from archfront.training.outcome import Weights
from archfront.workers.jobs import (
    IMAGES_FILE,
    PREDICTED_AT_ONCE,
    TARGETS_FILE,
    TEST_FILE,
    TIMING,
    Predict,
    Staged,
    TimePrediction,
    Watch,
)

MAX_READING_SHARE = 0.7  # of the budget
COPIED_BYTES = 2**25
WRITING_SECONDS = 2.5  # for the model, its ONNX file, the report and the way out
REPORT_SECONDS, MAX_REPORT_SECONDS = 0.005, 8  # for each trial, and for all
TIMING_MARGIN = 1.15  # a long run of predictions is slower than the best of two short ones
GRACE_SECONDS = 10  # beyond a job's time, before it counts as hung
SLOWEST = 10  # how many times longer than predicted a piece of work may take


@dataclass
class Workshop:
    dataset: Dataset
    staged: Staged
    scored: Rows  # the validation images that trials are scored on
    crew: Crew
    clock: Clock
    scratch: Path
    observer: Observer
    trials: int = 0  # started so far

    def task(self, family: str, fixed: dict[str, Any]) -> Task:
        return Task(family, fixed, self.dataset.format.shape, len(self.dataset.classes), self.staged.training)

    def gate(self, limits: Sequence[Limit]) -> Gate:
        at_home = [Limit(name, most / self.crew.scale if name == "time" else most) for name, most in limits]
        memory = min((worker.seat.memory for worker in self.crew.workers), default=self.crew.seat.memory)
        return Gate(at_home, memory, self.latency)

    def latency(self, graph: Graph, weights: Weights | None = None) -> float:
        from archfront.model.export import latency_timer  # onnxruntime takes a while to import

        measure = latency_timer(graph, weights)
        with self.crew.paused():
            return measure()

    def step_seconds(self, design: Design) -> float:
        return self.crew.pace(design.graph, design.recipe.batch_size)

    def image_seconds(self, design: Design) -> float:
        """For training on one image."""
        return self.step_seconds(design) / design.recipe.batch_size

    def scoring_seconds(self, design: Design) -> float:
        """For one pass over the validation images."""
        return self.staged.scored * self.crew.pace.predicting(design.graph)

    def closing_seconds(self, design: Design, timed: bool = False) -> float:
        """For the test and the files, at the end.

        The pace misjudges a network far from those it has met, so one that is to use up the budget is `timed`.
        """
        if timed:
            image = TIMING_MARGIN * self.crew.alone(lambda: TimePrediction(design.graph), TIMING)
        else:  # the test is in fp32, whatever training used
            image = (1 + self.crew.seat.bfloat16) * self.crew.pace.predicting(design.graph) / self.crew.lone_speedup
        testing = len(self.dataset.splits["test"]) * image
        reporting = min(REPORT_SECONDS * self.trials, MAX_REPORT_SECONDS)
        return testing + reporting + WRITING_SECONDS + 1e-7 * design.graph.parameters

    def watch(self, design: Design, within: float, speed: float = 1) -> Watch:
        """For a training of `within` seconds. It is silent while it resizes the images, starts up or is scored."""
        resizing = 2e-8 * len(self.dataset.images) * self.dataset.images[0].size
        preparing = resizing + self.crew.pace.preparing(design.graph, self.staged.training)
        scoring = self.scoring_seconds(design) / speed
        silence = 3 * GRACE_SECONDS + SLOWEST * (preparing + scoring + self.step_seconds(design) / speed)
        return Watch(max(within, 0) + resizing + 3 * scoring + GRACE_SECONDS, silence)

    def predicted(self, job: Predict) -> NDArray[np.float32]:
        chunk = PREDICTED_AT_ONCE * self.crew.pace(job.model.graph, 1)
        return self.crew.alone(lambda: job, Watch(silence=6 * GRACE_SECONDS + SLOWEST * chunk))

    def model(self, graph: Graph, weights: Weights, **about: Any) -> SavedModel:
        return SavedModel(graph, weights, self.dataset.classes, self.dataset.format, self._seen, about, self._sketches)

    def stage_test(self) -> str:
        _stage(self.dataset, self.dataset.splits["test"], self.scratch / TEST_FILE)
        return TEST_FILE

    @cached_property
    def _seen(self) -> NDArray[np.int64]:
        return np.unique(self.dataset.looks.digests[np.concatenate([self.dataset.known, self.dataset.familiar])])

    @cached_property
    def _sketches(self) -> dict[str, NDArray[Any]]:
        data = self.dataset
        return Sketches.of(data.looks, data.known, data.targets)._asdict() if data.looks.is_telling else {}


def room_for(budget: float) -> int:
    """Bytes for the decoded images: more time can make use of more pixels."""
    scale = 1 if budget == math.inf else min(max(budget / DEFAULT_BUDGET, 0.25), 16)
    return int(min(DEFAULT_ROOM * scale, psutil.virtual_memory().total / 8))


@contextmanager
def opened(
    request: Request,
    resources: Resources,
    clock: Clock,
    observer: Observer,
    manifest: Manifest | None = None,
    steps: dict[str, float] | None = None,
    strict: bool = True,
) -> Iterator[Workshop]:
    """With a `manifest`, the data must still be the same. With `strict`, it must be read in time."""
    observer.began(clock)
    with scratch_folder() as scratch, hired(resources, scratch, clock, observer, steps or {}) as crew:
        observer.phase("Reading the data")
        dataset = read_dataset(request, scratch, _ReadingWatch(clock, observer) if strict else observer.read, manifest)
        validation = np.random.default_rng(request.seed).permutation(dataset.splits["validation"])
        scored = validation[: max(2 * request.validation_images, 20 * len(dataset.classes))]
        rows = np.concatenate([dataset.splits["train"], validation])
        np.save(scratch / TARGETS_FILE, dataset.targets[rows])
        _stage(dataset, rows, scratch / IMAGES_FILE)

        observer.phase("Timing the machine")
        crew.settle()
        yield Workshop(
            dataset, Staged(len(dataset.splits["train"]), len(scored)), scored, crew, clock, scratch, observer
        )


class _ReadingWatch:
    """Refuses early when reading alone would take the budget."""

    def __init__(self, clock: Clock, observer: Observer) -> None:
        self._clock, self._observer = clock, observer
        self._stage = 0.0, 0, 0  # when it was first heard of, how far it was then, and its whole

    def __call__(self, done: int, total: int) -> None:
        self._observer.read(done, total)
        now, budget = self._clock.elapsed, self._clock.budget
        if total != self._stage[2] or done < self._stage[1]:
            self._stage = now, done, total
        first_time, first_done, _ = self._stage
        # The first seconds are slow, while the workers start.
        if now - first_time > min(max(3, 0.1 * budget), 20) and first_done < done < 0.8 * total:
            reading = now + (total - done) * (now - first_time) / (done - first_done)
            if reading > MAX_READING_SHARE * budget:
                raise too_small(budget, 3 * reading + 20, f"reading it takes at least {reading:.0f}s")


def _stage(dataset: Dataset, rows: Rows, path: Path) -> None:
    try:
        with path.open("wb") as file:
            header = {"descr": "|u1", "fortran_order": False, "shape": (len(rows), *dataset.format.shape)}
            np.lib.format.write_array_header_1_0(file, header)
            step = max(1, COPIED_BYTES // dataset.images[0].size)
            for at in range(0, len(rows), step):
                file.write(dataset.images[rows[at : at + step]].data)
    except OSError as error:
        raise OSError(f"cannot write to {path.parent} ({error.strerror}): make room, or set TMPDIR") from None
