"""What backbones made of images, known by their digests, so that none passes twice: in a run or its updates.

Each pass adds a file, and no file ever changes. So folders can share them, and a worker can be sent those it lacks.
"""

import uuid
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from archfront.model.saved import SavedModel
from archfront.networks.graph import Graph
from archfront.networks.layers import Backbone, Shape
from archfront.training.outcome import weights_digest

FEATURES = "features-*.npz"
DAMAGE = OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile  # the images of such a file just pass again

Digests = NDArray[np.int64]


class Kept(NamedTuple):
    found: NDArray[np.bool_]
    features: NDArray[np.float32]  # of all taps side by side, and zero where nothing was found
    image_seconds: float  # what a pass took


@dataclass(frozen=True)
class FeatureStore:
    layer: Backbone
    shape: Shape
    folder: Path = Path()
    digest: str = ""  # of its weights, if it is not frozen
    mirrored: bool = False  # the images are

    @property
    def pattern(self) -> str:
        return f"features-{self.digest or self.layer.digest:.16}-{self.shape}{'-mirrored' * self.mirrored}.*.npz"

    def has(self, digests: Digests) -> NDArray[np.bool_]:
        return np.isin(digests, np.concatenate([np.empty(0, np.int64), *(own for _, own in self._files())]))

    def kept(self, digests: Digests) -> Kept:
        found, seconds = np.zeros(len(digests), bool), [0.0]
        features = np.zeros((len(digests), sum(self.layer.widths)), np.float32)
        for file, own in self._files():
            if (rows := np.isin(digests, own) & ~found).any():
                with suppress(*DAMAGE):
                    places = (order := own.argsort())[own.searchsorted(digests[rows], sorter=order)]
                    for tap, part in self._taps(features):
                        part[rows] = file[tap][places]
                    seconds.append(float(file["seconds"]))
                    found |= rows
        return Kept(found, features, max(seconds))

    def keep(self, digests: Digests, features: NDArray[np.float32], image_seconds: float = 0) -> None:
        if len(digests):
            name, arrays = uuid.uuid4().hex, dict[str, Any](self._taps(features))
            np.savez(partial := self.folder / f"{name}.npz", **arrays, digests=digests, seconds=image_seconds)
            partial.replace(self.folder / self.pattern.replace("*", name))

    def _taps(self, features: NDArray[np.float32]) -> Iterator[tuple[str, NDArray[np.float32]]]:
        parts = np.split(features, np.cumsum(self.layer.widths)[:-1], 1)
        return zip(map(str, self.layer.taps), parts, strict=True)

    def _files(self) -> Iterator[tuple[Any, Digests]]:
        """Those that have every tap."""
        for path in sorted(self.folder.glob(self.pattern)):
            with suppress(*DAMAGE), np.load(path, allow_pickle=False) as file:
                if {*map(str, self.layer.taps)} <= {*file}:
                    yield file, file["digests"]


def stores_of(graph: Graph, folder: Path = Path()) -> dict[int, FeatureStore]:
    """By the node of each frozen backbone."""
    return {
        number: FeatureStore(layer, graph.shape(graph.nodes[number].inputs[0]), folder)
        for number, layer in graph.backbones.items()
        if layer.frozen
    }


def all_stores_of(model: SavedModel, folder: Path = Path()) -> Iterator[FeatureStore]:
    """Those of its trained backbones and of mirror images too, which only a test fills."""
    for number, layer in () if model.int8 else model.graph.backbones.items():
        node, prefix = model.graph.nodes[number], f"{number}."
        own = {name.removeprefix(prefix): array for name, array in model.weights.items() if name.startswith(prefix)}
        digest = "" if layer.frozen else weights_digest(own)
        for view in range(node.views):
            yield FeatureStore(layer, model.graph.shape(node.inputs[0]), folder, digest, bool(view))
