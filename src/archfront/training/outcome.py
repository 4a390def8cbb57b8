"""What a training gives back. Plain data, so that a process without torch can take it."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Weights = dict[str, NDArray[Any]]
Exported = dict[int, bytes]  # each backbone of a graph as an ONNX file, by its node


def weights_digest(weights: Weights) -> str:
    return hashlib.sha256(b"".join(weights[name].tobytes() for name in sorted(weights))).hexdigest()


class Diverged(Exception):
    pass


class Teacher(NamedTuple):
    """What a student has of its parents."""

    weights: Weights  # to start from, wherever they fit
    probabilities: NDArray[np.float16] | None  # on each training image, from a model that had not seen it
    new_classes: Sequence[int] = ()  # of which the weights know nothing


class Outputs(NamedTuple):
    """What a model says of some images. One that was saved before there was a novelty has none."""

    probabilities: NDArray[np.float32]
    novelty: NDArray[np.float32] | None = None

    @classmethod
    def joined(cls, parts: Sequence["Outputs"]) -> "Outputs":
        return cls(*(np.concatenate(own) for own in zip(*parts, strict=True) if own[0] is not None))


class CrossValidated(NamedTuple):
    """A probe's view of each training and validation image."""

    probabilities: NDArray[np.float16]
    leverage: NDArray[np.float32]  # NaN for an image that its pass did not reach


class CurvePoint(NamedTuple):
    seconds: float
    epochs: float
    loss: float  # the mean training loss since the point before
    validation_error: float | None


@dataclass(frozen=True)
class Trained:
    weights: Weights
    curve: list[CurvePoint]  # up to this moment

    @property
    def seconds(self) -> float:
        return self.curve[-1].seconds

    @property
    def epochs(self) -> float:
        return self.curve[-1].epochs


@dataclass(frozen=True)
class Checkpoint(Trained):
    """Enough to go on from."""

    progress: float  # of the schedule, from 0 to 1
    optimizer: Weights = field(default_factory=dict)  # its state


@dataclass(frozen=True)
class Outcome(Trained):
    steps: int
    step_seconds: float  # the mean, without set-up and validation
    validation: NDArray[np.float32] | None  # probabilities under `weights`
    note: str | None = None  # why it ended early
    # By the axes that were flipped, its decisions on the first validation images.
    flipped: dict[tuple[int, ...], NDArray[Any]] = field(default_factory=dict)
    values: dict[str, float] = field(default_factory=dict)  # further measures of its own
    exported: Exported = field(default_factory=dict)
    cross_validated: CrossValidated | None = None
    int8: bytes = b""  # as in a `SavedModel`
