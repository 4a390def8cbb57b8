"""What the coordinator asks of a worker. Plain data, since the coordinator never imports torch."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from archfront.data.pictures import Pixels
from archfront.model.saved import SavedModel
from archfront.searching.designs import Design
from archfront.training.outcome import Weights


class Hardware(NamedTuple):
    devices: list[str]
    memory: int | None  # free on the fullest device, if the devices have their own
    bfloat16: bool


class Staged(NamedTuple):
    """Files that workers memory-map: the training split, then the validation split. The test split is not here."""

    images: Path
    targets: Path
    training: int
    scored: int  # the validation images that trials are scored on


class Checkpoint(NamedTuple):
    weights: Weights
    epochs: float
    seconds: float


@dataclass(frozen=True)
class Probe:
    """Find the devices and warm up. Gives `Hardware`."""

    wanted: str


@dataclass(frozen=True)
class Time:
    """Gives the seconds of one training step, on noise."""

    design: Design


@dataclass(frozen=True)
class Train:
    """Gives an `Outcome`. With `watched`, it sends each point of the curve on the way."""

    design: Design
    data: Staged
    seed: int
    within: float  # seconds from now, preparing the data included
    validate: bool = True  # otherwise the validation images are trained on
    give_up: bool = False
    watched: bool = False
    checkpoint_seconds: float = math.inf  # how often it sends a `Checkpoint`


@dataclass(frozen=True)
class Predict:
    """Gives probabilities, for images in memory or in an .npy file."""

    model: SavedModel
    images: Pixels | Path


Job = Probe | Time | Train | Predict
