"""What every command that trains needs at hand: the data in the workers' folder, the workers and the clock."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from archfront.data.dataset import Dataset, read_dataset
from archfront.data.grouping.sketches import Sketches
from archfront.data.pictures import Pixels
from archfront.data.request import Request
from archfront.data.scratch import scratch_folder
from archfront.data.splits import Rows
from archfront.files import link_all, write_whole
from archfront.model.novelty import placeholder
from archfront.model.saved import SavedModel
from archfront.networks.graph import Graph
from archfront.progress import Observer
from archfront.runs.past import past_of
from archfront.runs.run import SKETCHES_FILE, Run
from archfront.runs.validation import Validation
from archfront.searching.budget import DEFAULT_BUDGET, Clock, too_small
from archfront.searching.costs.model import CostModel
from archfront.searching.costs.step_time import StepTimeModel, calibrated
from archfront.training.outcome import Exported, Weights
from archfront.workers.features import FEATURES, FeatureStore
from archfront.workers.jobs import (
    DIGESTS_FILE,
    GROUPS_FILE,
    IMAGES_FILE,
    TARGETS_FILE,
    TEST_DIGESTS_FILE,
    TEST_FILE,
    TIMING,
    Collect,
    JobFailed,
    Staged,
)
from archfront.workers.machine import Worker
from archfront.workers.pool import Resources, WorkerPool, opened_pool

READING_SPEEDUP = 2  # it may gain that much once the workers have started, or another program ends
EMBEDDING_SHARE = 0.003  # of the budget, for each member's novelty
COPIED_BYTES = 2**25


@dataclass
class Workspace:
    dataset: Dataset
    staged_rows: Rows  # in the order of the workers' images file
    scored: Rows  # the validation images that trials are scored on
    pool: WorkerPool
    costs: CostModel
    clock: Clock
    scratch: Path
    observer: Observer
    earlier_sketches: Path  # as `SKETCHES_FILE`, if there is one

    @cached_property
    def validation(self) -> Validation:
        return validation_of(self.dataset, self.scored)

    @property
    def checked_images(self) -> Pixels:
        """To try an export on."""
        from archfront.model.export import CHECKED_IMAGES  # slow to import

        return self.dataset.images[self.scored[:CHECKED_IMAGES]]

    def latency(self, graph: Graph, backbones: Exported | None = None) -> float:
        from archfront.model import export, in_onnxruntime, onnx_graph  # slow to import

        model = onnx_graph.onnx_model(graph, None, backbones, novelty=placeholder(graph))
        session = in_onnxruntime.Session(model.SerializeToString())
        images = export.checked_images(graph)
        with self.pool.paused():
            return session.latency(images)

    def model(self, graph: Graph, weights: Weights, **about: Any) -> SavedModel:
        return SavedModel(graph, weights, self.dataset.classes, self.dataset.format, self._seen, about, self._sketches)

    def stage_test(self) -> None:
        if not (self.scratch / TEST_DIGESTS_FILE).exists():
            _stage(self.dataset, self.dataset.splits["test"], self.scratch / TEST_FILE)
            np.save(self.scratch / TEST_DIGESTS_FILE, self.dataset.looks.digests[self.dataset.splits["test"]])

    def keep_features(self, run: Run) -> None:
        """Only a worker on another machine has any to send."""
        with suppress(JobFailed):
            known = {path.name for path in self.scratch.glob(FEATURES)}
            for name, content in self.pool.alone(Collect(known), TIMING).items():
                write_whole(self.scratch / Path(name).name, content)
        link_all(self.scratch.glob(FEATURES), run.feature_folder)

    @cached_property
    def _seen(self) -> NDArray[np.int64]:
        data = self.dataset
        return np.union1d(data.looks.digests[np.concatenate([data.known, data.familiar])], data.formerly_seen)

    @cached_property
    def _sketches(self) -> dict[str, NDArray[Any]]:
        if not (data := self.dataset).looks.is_telling:
            return {}
        own = Sketches.of(data.looks, data.known, data.task.kinds(data.targets))
        if self.earlier_sketches.exists():
            with np.load(self.earlier_sketches, allow_pickle=False) as stored:
                own = own.joined(Sketches(**stored))
        return own._asdict()


@contextmanager
def opened(
    run: Run, request: Request, resources: Resources, clock: Clock, observer: Observer, strict: bool
) -> Iterator[Workspace]:
    """The data must be the same as the run has read before. With `strict`, it must be read in time."""
    observer.began(lambda: clock.left)
    with scratch_folder() as scratch, opened_pool(resources, scratch, observer.remark, clock.stopped) as pool:
        observer.phase("Reading the data")
        progress = ReadingWatch(clock, observer) if strict else observer.read
        past = past_of(Run(run.spec.from_run), request, scratch) if run.spec.from_run and not run.manifest else None
        dataset = read_dataset(request, scratch, progress, run.manifest, past)
        link_all(run.feature_folder.glob(FEATURES), scratch)
        validation, scored = validation_rows(dataset, request)
        rows = np.concatenate([dataset.splits["train"], validation])
        np.save(scratch / TARGETS_FILE, dataset.targets[rows])
        np.save(scratch / DIGESTS_FILE, dataset.looks.digests[rows])
        # Where a class could not spare a whole group, its part in the validation split is left out by itself.
        np.save(scratch / GROUPS_FILE, 2 * dataset.relatives.groups[rows] + np.isin(rows, validation))
        _stage(dataset, rows, scratch / IMAGES_FILE)

        observer.phase("Timing the machine")
        models: dict[str, StepTimeModel] = {}

        def time_step(worker: Worker) -> float:
            models[worker.seat.kind] = calibrated(worker)
            return models[worker.seat.kind].typical_step

        pool.settle(time_step, run.facts.steps or {})
        staged = Staged(len(dataset.splits["train"]), len(scored))
        sizes = len(dataset.splits["test"]), dataset.images.size
        tested = dataset.looks.digests[dataset.splits["test"]]
        costs = CostModel(
            models[pool.seat.kind],
            pool,
            staged,
            *sizes,
            EMBEDDING_SHARE * (clock.budget if clock.budget < math.inf else DEFAULT_BUDGET),
            kept_share=cache(lambda layer, given: float(FeatureStore(layer, given, scratch).has(tested).mean())),
        )
        costs.observe_load(pool.free_cores(), alone=False)
        yield Workspace(dataset, rows, scored, pool, costs, clock, scratch, observer, run.path / SKETCHES_FILE)


def validation_of(dataset: Dataset, scored: Rows) -> Validation:
    return Validation(dataset.targets[scored].astype(int).tolist(), dataset.relatives.groups[scored].tolist())


def validation_rows(dataset: Dataset, request: Request) -> tuple[Rows, Rows]:
    """Shuffled, and the first of them, on which trials are scored."""
    rows = np.random.default_rng(request.seed).permutation(dataset.splits["validation"])
    return rows, rows[: max(2 * request.validation_images, 20 * len(dataset.classes))]


class ReadingWatch:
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
        if now - first_time > min(max(3, 0.1 * budget), 20) and first_done < done < 0.8 * total:
            rest = (total - done) * (now - first_time) / (done - first_done)
            if now + rest / READING_SPEEDUP > budget:
                raise too_small(budget, 2 * (now + rest) + 20, f"reading it takes about {now + rest:.0f}s")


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
