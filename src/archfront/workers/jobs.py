"""What the coordinator asks of a worker. Plain data, since the coordinator never imports torch.

Files are named relative to the worker's folder, so that one job runs on any machine.
"""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from archfront.data.pictures import Pixels
from archfront.model.design import Design
from archfront.model.saved import SavedModel
from archfront.networks.graph import Graph
from archfront.networks.pretrained import Pretrained
from archfront.training.outcome import Checkpoint, Teacher
from archfront.workers.features import FeatureStore, all_stores_of, stores_of

IMAGES_FILE, TARGETS_FILE, TEST_FILE = "images.npy", "targets.npy", "test.npy"
GROUPS_FILE, DIGESTS_FILE, TEST_DIGESTS_FILE = "groups.npy", "digests.npy", "test-digests.npy"
TIMED_STEPS = 4


class JobFailed(Exception):
    """The job raised, or took its process down. The worker is ready for the next."""

    @property
    def diverged(self) -> bool:
        return str(self).startswith("Diverged")


class Died(JobFailed):
    """The process ended or hung. That need not be the job's fault."""


class Lost(Died):
    """The worker left the cluster, or was not free in time."""


class Watch(NamedTuple):
    """When a job counts as hung."""

    seconds: float = math.inf
    silence: float = math.inf  # a training gives a sign of life after a step, once a second


TIMING = Watch(120)  # for a job that only probes or times a worker


class Hardware(NamedTuple):
    name: str
    memory: int | None  # what is free, if the device has its own
    bfloat16: bool


class Staged(NamedTuple):
    """The images file holds the training split, then the validation split. The test split is not there."""

    training: int
    scored: int  # the validation images that trials are scored on


@dataclass(frozen=True)
class FindDevices:
    """Gives their names."""

    wanted: str


@dataclass(frozen=True)
class Probe:
    """Gives the `Hardware` of the worker's own device. Fails on an accelerator whose gradients are wrong."""


@dataclass(frozen=True)
class Time:
    """Gives the seconds of one training step, on noise."""

    design: Design


@dataclass(frozen=True)
class TimePrediction:
    """Gives the seconds for one image among many, on noise."""

    graph: Graph


@dataclass(frozen=True)
class Train:
    """Gives an `Outcome`, and sends each point of the curve on the way."""

    design: Design
    data: Staged
    seed: int
    within: float  # seconds from now, preparing the data included
    sees_validation: bool = False  # the validation images are trained on as well
    give_up: bool = False
    validate_curve: bool = False
    flips: Sequence[tuple[int, ...]] = ()  # axes, for `Outcome.flipped`
    checkpoint_seconds: float = math.inf  # how often it sends a `Checkpoint`
    start: Checkpoint | None = None
    teacher: Teacher | None = None
    export: bool = False  # fill `Outcome.exported`


@dataclass(frozen=True)
class Describe:
    """Gives the backbone with its stages, and the seconds that one of its multiply-accumulates takes."""

    backbone: Pretrained
    file: str


@dataclass(frozen=True)
class FitProbe:
    """Gives an `Outcome`, whose validation is cross-validated by group."""

    design: Design
    data: Staged
    images: int  # of the training and validation images together, the scored ones first
    ridge: float
    within: float
    may_pass: bool = True  # otherwise it fails if the features are not at hand
    export: bool = False  # fill `Outcome.exported`


@dataclass(frozen=True)
class Export:
    """Gives the `Outputs` for `checked` as a processor computes them in fp32, and the backbones as `Exported`."""

    model: SavedModel
    checked: Pixels


@dataclass(frozen=True)
class Score:
    """Gives each model's `Outputs` on the test split."""

    models: Sequence[SavedModel]
    rows: Sequence[int] | None = None  # if only on those


@dataclass(frozen=True)
class Collect:
    """Gives the worker's files of features by name, but for the `known` ones."""

    known: Collection[str]


@dataclass(frozen=True)
class Embed:
    """Gives the model's `Embedded` images: so many of each sort, or more if a probe's pass has left their features."""

    model: SavedModel
    data: Staged
    scored: int
    training: int


@dataclass(frozen=True)
class Explain:
    """Gives a heat map for each image, of its target."""

    model: SavedModel
    images: Pixels
    targets: Sequence[int]


Job = (
    FindDevices
    | Probe
    | Describe
    | Time
    | TimePrediction
    | Train
    | FitProbe
    | Export
    | Score
    | Collect
    | Embed
    | Explain
)


class TrialJob(NamedTuple):
    """For whichever worker is free."""

    job: Train | FitProbe
    watch: Watch
    speeds: Mapping[str, float]  # of each kind of worker


def paced(job: Train | FitProbe, speed: float) -> Train | FitProbe:
    """It takes a slower worker longer."""
    if isinstance(job, Train) and (seconds := job.design.recipe.seconds):
        return replace(job, design=job.design._replace(recipe=replace(job.design.recipe, seconds=seconds / speed)))
    return job


def files_of(job: Job, folder: Path) -> list[str]:
    """Those of the coordinator's folder that the worker needs."""

    def kept(stores: Iterable[FeatureStore]) -> set[str]:
        return {path.name for store in stores for path in folder.glob(store.pattern)}

    staged = [IMAGES_FILE, TARGETS_FILE, GROUPS_FILE, DIGESTS_FILE]
    match job:
        case Describe(file=file):
            return [file]
        case Export(model=model) | Explain(model=model):
            return [*model.frozen_files]
        case Embed(model=model):
            return [*model.frozen_files, *kept(stores_of(model.graph).values()), *staged]
        case Score(models=models):
            return [
                *{name for each in models for name in (*each.frozen_files, *kept(all_stores_of(each)))},
                TEST_FILE,
                TEST_DIGESTS_FILE,
            ]
        case Time() | Train() | FitProbe():
            backbones = [layer.file for layer in job.design.graph.backbones.values()]
            return (
                backbones
                if isinstance(job, Time)
                else [*backbones, *kept(stores_of(job.design.graph).values()), *staged]
            )
    return []
