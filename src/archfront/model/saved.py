"""A trained model as data: a folder with `model.json` and `weights.safetensors`. Loading it runs no code."""

import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from safetensors import SafetensorError

from archfront.data.pictures import PictureFormat, Pixels, decode
from archfront.errors import InputError
from archfront.networks.graph import Graph
from archfront.networks.layers import Shape
from archfront.training.outcome import Weights

FORMAT_VERSION = 1
DESCRIPTION = "model.json"
WEIGHTS = "weights.safetensors"


@dataclass(frozen=True)
class SavedModel:
    graph: Graph
    weights: Weights
    classes: list[str]
    format: PictureFormat
    seen: NDArray[np.int64]  # digests of the images that it was trained or chosen on
    about: dict[str, Any] = field(default_factory=dict)

    def pixels(self, picture: Any) -> Pixels:
        """A picture as the network takes it, by the same two steps as a training image."""
        if isinstance(picture, np.ndarray) and picture.shape == self.graph.image and picture.dtype == np.uint8:
            return picture
        return decode(self.format.read(picture), self.graph.image)

    def save(self, folder: Path) -> None:
        description = {
            "format_version": FORMAT_VERSION,
            "classes": self.classes,
            "decoded_shape": self.format.shape,
            "levels": self.format.levels,
            "about": self.about,
            "graph": self.graph.to_json(),
        }
        folder.mkdir(parents=True, exist_ok=True)
        write_whole(folder / WEIGHTS, safetensors.numpy.save(self.weights | {"seen": self.seen}))
        write_whole(folder / DESCRIPTION, json.dumps(description, indent=1).encode())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "SavedModel":
        """From a model folder, or from a run for its final model."""
        folder = next((f for f in (Path(path), Path(path, "model")) if (f / DESCRIPTION).is_file()), None)
        if folder is None:
            if Path(path, "run.db").is_file():
                raise InputError(f"the run {path} has no final model: `archfront train {path}` trains its best network")
            raise InputError(f"{path} is not a model: give a run's folder, or a folder that holds {DESCRIPTION}")
        try:
            description = json.loads((folder / DESCRIPTION).read_bytes())
            if (version := description["format_version"]) > FORMAT_VERSION:
                raise InputError(f"{folder} has the newer format version {version}: upgrade archfront")
            weights = safetensors.numpy.load_file(folder / WEIGHTS)
            graph, seen = Graph.from_json(description["graph"]), weights.pop("seen")
            if graph.parameters > sum(array.size for array in weights.values()):
                raise ValueError("the weights do not fit the graph")
            levels = description["levels"] and tuple(description["levels"])
            format = PictureFormat(Shape(*description["decoded_shape"]), levels)
            return cls(graph, weights, description["classes"], format, seen, description["about"])
        except InputError:
            raise
        except (OSError, ValueError, LookupError, TypeError, SafetensorError) as error:
            raise InputError(f"the model in {folder} is damaged ({error}): restore it from a copy") from None


def write_whole(path: Path, content: bytes) -> None:
    """A reader finds the old file or the new one, never a part."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
