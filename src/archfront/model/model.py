"""A trained model that predicts."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from archfront.data.pictures import PictureFormat, Pixels, Unreadable, decode, is_picture
from archfront.data.pictures.batches import prepared
from archfront.data.trees import walked
from archfront.errors import InputError
from archfront.model.saved import SavedModel
from archfront.networks.layers import Shape

BATCH_IMAGES = 64
READING_THREADS = 4  # each may hold a large picture in full


def picture_paths(paths: Sequence[Path]) -> Iterator[Path]:
    """The files, and the pictures in the folders. A missing path is refused before any is given."""
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist: give pictures, or folders of them")
    found = ((file for _, file in walked(path) if is_picture(file.name)) if path.is_dir() else [path] for path in paths)
    return chain.from_iterable(found)


class Model(ABC):
    """`classes` names the columns of `predict_proba`. A lone ONNX file has no `saved`."""

    def __init__(self, classes: Sequence[str], format: PictureFormat, image: Shape, saved: SavedModel | None) -> None:
        self.classes, self.format, self.image, self.saved = list(classes), format, image, saved

    def predict(self, images: Any) -> NDArray[np.str_]:
        """Each image's class, as text."""
        return np.array(self.classes)[self.predict_proba(images).argmax(1)]

    def predict_proba(self, images: Any) -> NDArray[np.float32]:
        """A row for each of `images`: an array or a tensor, or paths, open files, Pillow images or arrays."""
        rows = []
        for number, (picture, result) in enumerate(self.stream(prepared(images, self.format))):
            if isinstance(result, Unreadable):
                raise InputError(
                    f"cannot read {picture if isinstance(picture, str | Path) else f'image {number}'}: {result}"
                )
            rows.append(result)
        return np.array(rows, np.float32).reshape(-1, len(self.classes))

    def stream(self, pictures: Iterable[Any]) -> Iterator[tuple[Any, NDArray[np.float32] | Unreadable]]:
        """Each picture with its probabilities, or with what is wrong with it. Memory stays flat."""
        pictures = iter(pictures)
        with ThreadPoolExecutor(READING_THREADS) as pool:
            while batch := list(islice(pictures, BATCH_IMAGES)):
                read = list((pool.map if isinstance(batch[0], str | Path) else map)(self._read, batch))
                whole = [pixels for pixels in read if not isinstance(pixels, Unreadable)]
                rows = iter(self.probabilities(np.stack(whole)) if whole else ())
                for picture, pixels in zip(batch, read, strict=True):
                    yield picture, pixels if isinstance(pixels, Unreadable) else next(rows)

    def pixels(self, picture: Any) -> Pixels:
        """A picture as the network takes it, by the same two steps as a training image."""
        if isinstance(picture, np.ndarray) and picture.shape == self.image and picture.dtype == np.uint8:
            return picture
        return decode(self.format.read(picture), self.image)

    @abstractmethod
    def probabilities(self, pixels: Pixels) -> NDArray[np.float32]:
        """For uint8 images that have the network's own shape."""

    def _read(self, picture: Any) -> Pixels | Unreadable:
        try:
            return self.pixels(picture)
        except Unreadable as fault:
            return fault
