"""A trained model that predicts."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from math import prod
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from archfront.data.pictures import PictureFormat, Pixels, Unreadable, decode, is_picture
from archfront.data.pictures.batches import prepared
from archfront.data.trees import walked
from archfront.errors import InputError
from archfront.model.heat import heat_of
from archfront.model.novelty import UNKNOWN
from archfront.model.saved import SavedModel
from archfront.networks.layers import Shape
from archfront.task import Task
from archfront.training.outcome import Outputs

BATCH_IMAGES = 64
MIN_SHARED_FILES = 2  # from which they are read on all cores
READ_AHEAD_BYTES, MIN_COUNTED_BYTES = 2**27, 4096  # of pixels: for all files at a time, and for each
NO_NOVELTY = "this model has no novelty, and cannot call a picture unknown: `archfront search` makes one that can"

T = TypeVar("T")


class Prediction(NamedTuple):
    label: str  # several are joined by `|`
    labels: list[str]
    confidence: float
    probabilities: NDArray[np.float32]
    novelty: float | None

    @property
    def unknown(self) -> bool | None:
        return None if self.novelty is None else self.novelty > UNKNOWN


def picture_paths(paths: Sequence[Path]) -> Iterator[Path]:
    """The files, and the pictures in the folders. A missing path is refused before any is given."""
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist: give pictures, or folders of them")
    found = ((file for _, file in walked(path) if is_picture(file.name)) if path.is_dir() else [path] for path in paths)
    return chain.from_iterable(found)


class Model(ABC):
    """`classes` names the columns of `predict_proba`. A lone ONNX file has no `saved`."""

    def __init__(
        self,
        classes: Sequence[str],
        format: PictureFormat,
        image: Shape,
        task: Task,
        thresholds: Sequence[float],
        saved: SavedModel | None,
    ) -> None:
        self.classes, self.format, self.image, self.saved = list(classes), format, image, saved
        self.task, self.thresholds = task, list(thresholds)

    def predict(self, images: Any) -> NDArray[np.str_]:
        """Each image's class, as text. Several are joined by `|`."""
        return np.array([prediction.label for prediction in self.predictions(images)], str)

    def predict_proba(self, images: Any) -> NDArray[np.float32]:
        """A row for each of `images`: an array or a tensor, or paths, open files, Pillow images or arrays."""
        rows = [prediction.probabilities for prediction in self.predictions(images)]
        return np.array(rows, np.float32).reshape(-1, len(self.classes))

    def novelty(self, images: Any) -> NDArray[np.float32]:
        """How strange each image is. Past 1 it is unknown: 95% of held-out images stay under that."""
        if not self.has_novelty:
            raise InputError(NO_NOVELTY)
        return np.array([prediction.novelty for prediction in self.predictions(images)], np.float32)

    def predictions(self, images: Any) -> list[Prediction]:
        """All that the model says of each image, from one pass."""
        return [*_readable(self.stream(prepared(images, self.format)))]

    def explain(self, images: Any) -> NDArray[np.float32]:
        """For each image a heat map from 0 to 1, at the network's size, of where it found the likeliest class."""
        read = _readable(self._read(prepared(images, self.format)))
        maps = [self.heat(pixels, int(self.outputs(pixels[None]).probabilities.argmax())) for pixels in read]
        return np.array(maps, np.float32).reshape(-1, *self.image[:2])

    def heat(self, pixels: Pixels, target: int) -> NDArray[np.float32]:
        return heat_of(self.evidence(pixels, target))

    def stream(self, pictures: Iterable[Any]) -> Iterator[tuple[Any, Prediction | Unreadable]]:
        """Each picture with its prediction, or with what is wrong with it. Memory stays flat."""
        results = self._read(iter(pictures))
        while batch := list(islice(results, BATCH_IMAGES)):
            predictions = self._predictions([pixels for _, pixels in batch if not isinstance(pixels, Unreadable)])
            for picture, pixels in batch:
                yield picture, pixels if isinstance(pixels, Unreadable) else next(predictions)

    def pixels(self, picture: Any) -> Pixels:
        """A picture as the network takes it, by the same two steps as a training image."""
        return _pixels(self.format, self.image, picture)

    @property
    @abstractmethod
    def has_novelty(self) -> bool: ...

    @abstractmethod
    def outputs(self, pixels: Pixels) -> Outputs:
        """For uint8 images that have the network's own shape."""

    @abstractmethod
    def evidence(self, pixels: Pixels, target: int) -> NDArray[np.float32]:
        """For one such image: how much each pixel's place speaks for that class."""

    def _predictions(self, images: list[Pixels]) -> Iterator[Prediction]:
        probabilities, novelty = self.outputs(np.stack(images))
        labels = self.task.labels(self.task.decided(probabilities, self.thresholds), self.classes)
        confidences = self.task.confidences(probabilities, self.thresholds).tolist()
        for row, label in enumerate(labels):
            strangeness = None if novelty is None else float(novelty[row])
            yield Prediction(label, self.task.names(label), confidences[row], probabilities[row], strangeness)

    def _read(self, pictures: Iterator[Any]) -> Iterator[tuple[Any, Pixels | Unreadable]]:
        read = partial(_pixels_or_faults, self.format, self.image)
        while block := list(islice(pictures, BATCH_IMAGES)):
            if len(block) < MIN_SHARED_FILES or not isinstance(block[0], str | Path):
                yield from zip(block, read(block), strict=True)
                continue
            from archfront.data.decoding import in_chunks  # slow to import

            block += islice(pictures, READ_AHEAD_BYTES // max(prod(self.image), MIN_COUNTED_BYTES))
            yield from zip(block, chain.from_iterable(in_chunks(read, block, self.image)), strict=True)


def _pixels(format: PictureFormat, image: Shape, picture: Any) -> Pixels:
    if isinstance(picture, np.ndarray) and picture.shape == image and picture.dtype == np.uint8:
        return picture
    return decode(format.read(picture), image)


def _pixels_or_faults(format: PictureFormat, image: Shape, pictures: list[Any]) -> list[Pixels | Unreadable]:
    results: list[Pixels | Unreadable] = []
    for picture in pictures:
        try:
            results.append(_pixels(format, image, picture))
        except Unreadable as fault:
            results.append(fault)
    return results


def _readable(results: Iterable[tuple[Any, T | Unreadable]]) -> Iterator[T]:
    for number, (picture, result) in enumerate(results):
        if isinstance(result, Unreadable):
            raise InputError(
                f"cannot read {picture if isinstance(picture, str | Path) else f'image {number}'}: {result}"
            )
        yield result
