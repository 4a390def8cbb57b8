"""How strange a picture is to a model, from statistics of its training images. No image is kept.

Three things make its features strange: the Mahalanobis distance to the nearest class along their principal axes, the
distance from those axes, and the model's doubt. The first two find pictures of other things, and the third helps with
a new class among the known ones. The novelty is a product of their powers, or more where the contrasts are at fault.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from archfront.data.pictures import Pixels
from archfront.errors import SearchError
from archfront.model import contrast
from archfront.networks.graph import Graph
from archfront.task import Floats

UNKNOWN = 1  # the novelty past which a picture is unknown
KNOWN_SHARE, KNOWN_DEVIATIONS = 0.95, 1.645  # of held-out images stay under it
MIN_DEVIATION = 0.05  # of their novelty's logarithm
AXES, AXES_SHARE = (2, 64), 0.04  # at least and at most; and their bytes, for each of the model's parameters
STEPS = 127  # axes are kept in 8 bits
DEVIATION_FLOOR = 0.1  # of the features' mean deviation
ROUNDING = 1e-3  # a spread that is less than this part of its values is not magnified
# What turns each of the three terms, and of the two contrasts, into a positive number.
SIGNS, FLOORS = np.array([[1, 1, -1, 1, 1], [1, 1e-2, 1.001, contrast.FLOOR, contrast.FLOOR]], np.float32)
WEIGHTS, MIN_SPREADS = np.array([1, 0.5, 0.8]), np.array([0.1, 0.1, 1])  # of the terms' logarithms
OPERATOR_BYTES = 1900


class NoveltyDiffers(SearchError):
    """The ONNX file's, from the model's. The model can still be shipped without one."""


class Embedded(NamedTuple):
    """The features of some training images, with their classes, and those of the first validation images."""

    training: Floats
    targets: NDArray[np.intp]
    held_out: Floats


class Novelty(NamedTuple):
    """Each array has the type that it has in the ONNX file."""

    mean: Floats
    scale: Floats
    axes: NDArray[np.int8]  # features x axes
    step: Floats  # of each axis's whole numbers
    whitening: Floats  # along each axis, within a class
    centres: NDArray[np.float16]  # classes x axes, whitened
    powers: Floats  # of the terms and the contrasts: a column for the features, and one for each fault
    offsets: Floats  # of each column, so that its limit is at zero

    def __call__(self, pixels: Pixels, features: Floats, confidences: Floats) -> Floats:
        terms = np.hstack([self._terms(features, confidences), contrast.contrasts(pixels)])
        return np.exp((np.log(terms * SIGNS + FLOORS) @ self.powers + self.offsets).max(1))

    def _terms(self, features: Floats, confidences: Floats) -> Floats:
        standard, axes, centres = (
            (features - self.mean) * self.scale,
            self.axes * self.step,
            self.centres.astype(np.float32),
        )
        along = standard @ axes
        whitened = along * self.whitening
        nearest = np.square(whitened).sum(1) + (np.square(centres).sum(1) - 2 * whitened @ centres.T).min(1)
        aside = np.square(standard - along @ axes.T).sum(1)
        return np.stack([nearest, aside, confidences], 1)


def fitted_novelty(
    axes: int, embedded: Embedded, confidences: Floats, fault_limits: Sequence[float], share: float = KNOWN_SHARE
) -> Novelty:
    """`confidences` are those of the held-out images, of which that `share` will be known."""
    novelty = _fitted_distances(axes, embedded.training, embedded.targets)
    logarithms = np.log(novelty._terms(embedded.held_out, confidences) * SIGNS[:3] + FLOORS[:3])
    own = WEIGHTS / logarithms.std(0).clip(MIN_SPREADS)
    own /= 2 * own[:2].sum()  # so that the novelty grows like a distance
    powers = np.zeros((5, 4), np.float32)
    powers[:3, 0], powers[3:, 1:] = own, contrast.FAULTS / 2
    limits = _limit(logarithms @ own, share), *np.divide(fault_limits, 2)
    return novelty._replace(powers=powers, offsets=-np.array(limits, np.float32))


def _fitted_distances(axes: int, features: Floats, targets: NDArray[Any]) -> Novelty:
    from sklearn.utils.extmath import randomized_svd  # slow to import

    mean, deviation = features.mean(0), features.std(0)
    scale = 1 / deviation.clip(DEVIATION_FLOOR * deviation.mean() + ROUNDING * (np.abs(mean).mean() + 0.1))
    standard = (features - mean) * scale
    # With about as many axes as images, they would describe single images.
    basis = randomized_svd(standard, max(1, min(axes, len(features) // 4)), n_iter=2, random_state=0)[2].T
    along, members = standard @ basis, np.unique(targets, return_inverse=True)[1]
    centres = np.array([along[members == number].mean(0) for number in range(members.max() + 1)])
    within = along - centres[members]
    variances, rotation = np.linalg.eigh(within.T @ within / len(within))
    floor = np.square(standard - along @ basis.T).mean() + ROUNDING * (np.square(along).mean() + 1)
    whitening = (variances.clip(0) + floor) ** -0.5
    basis, centres = basis @ rotation, centres @ rotation * whitening
    step, unset = np.abs(basis).max(0) / STEPS, np.empty(0, np.float32)
    rounded = (basis / step).round().astype(np.int8)
    return Novelty(mean, scale, rounded, step, whitening, centres.astype(np.float16), unset, unset)


def _limit(scores: NDArray[Any], share: float) -> float:
    """A new image stays under the conformal quantile with that chance. The second bound is for a handful of images."""
    conformal = np.quantile(scores, min(1, share * (1 + 1 / len(scores))), method="inverted_cdf")
    return float(max(conformal, scores.mean() + KNOWN_DEVIATIONS * max(scores.std(), MIN_DEVIATION)))


def unknown_share(novelty: Floats) -> float:
    return float(np.mean(novelty > UNKNOWN))


def axes_for(graph: Graph) -> int:
    features, classes = graph.shape(graph.embedding).channels, graph.shape(-1).channels
    return max(1, min(int(np.clip(AXES_SHARE * graph.parameters / (features + 2 * classes), *AXES)), features // 2))


def placeholder(graph: Graph) -> Novelty:
    """As large and as slow as the graph's own will be."""
    features, classes, axes = graph.shape(graph.embedding).channels, graph.shape(-1).channels, axes_for(graph)
    shapes = features, features, (features, axes), axes, axes, (classes, axes), (5, 4), 4
    types = "float32", "float32", "int8", "float32", "float32", "float16", "float32", "float32"
    return Novelty._make(np.zeros(shape, kind) for shape, kind in zip(shapes, types, strict=True))


def novelty_bytes(graph: Graph) -> int:
    """In an ONNX file, at most."""
    return sum(array.nbytes for array in placeholder(graph)) + OPERATOR_BYTES
