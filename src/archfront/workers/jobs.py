"""What the coordinator asks of a worker. Plain data, since the coordinator never imports torch.

Files are named relative to the worker's folder, so that one job runs on any machine.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from archfront.data.pictures import Pixels
from archfront.model.design import Design
from archfront.model.saved import SavedModel
from archfront.networks.graph import Graph
from archfront.training.outcome import Checkpoint

IMAGES_FILE, TARGETS_FILE, TEST_FILE = "images.npy", "targets.npy", "test.npy"
PREDICTED_AT_ONCE = 1024  # images, between two signs of life
TIMED_STEPS = 4


class JobFailed(Exception):
    """The job raised, or took its process down. The worker is ready for the next."""

    @property
    def diverged(self) -> bool:
        return str(self).startswith("Diverged")


class Died(JobFailed):
    """The process ended or hung. That need not be the job's fault."""


class Lost(Died):
    """The worker left the cluster."""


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
    """Gives the `Hardware` of the worker's own device."""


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


@dataclass(frozen=True)
class Predict:
    """Gives probabilities, for images in memory or in a file."""

    model: SavedModel
    images: Pixels | str
    device: str | None = None  # in place of the worker's own


Job = FindDevices | Probe | Time | TimePrediction | Train | Predict


def files_of(job: Job) -> list[str]:
    if isinstance(job, Train):
        return [IMAGES_FILE, TARGETS_FILE]
    return [job.images] if isinstance(job, Predict) and isinstance(job.images, str) else []
