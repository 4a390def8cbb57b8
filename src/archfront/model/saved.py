"""A trained model as data: a folder with `model.json` and safetensors files. Loading it runs no code."""

import hashlib
import json
import math
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from safetensors import SafetensorError

from archfront.data.pictures import PictureFormat
from archfront.errors import InputError
from archfront.files import link_whole, write_whole
from archfront.networks.graph import Graph
from archfront.training.outcome import Weights

# 1 and 2 have no `reading`, sketches, sharpness or novelty; 2 has a flag `mirrored` in place of the two layers.
FORMAT_VERSION = 3
DESCRIPTION, ONNX_FILE = "model.json", "model.onnx"
EXTRAS = "sketches", "optimizer", "novelty"  # their arrays lie among the weights, with these words before their names
WEIGHTS = "weights-{:.16}.safetensors"
BACKBONES = f"backbone-{'?' * 16}.safetensors"


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def trial_folder(run: Path, number: int) -> Path:
    return run / "trials" / str(number)


def renumbered(weights: Weights, numbers: Sequence[int]) -> Weights:
    """For a graph whose node n has become node `numbers[n]`."""
    parts = {name: name.partition(".") for name in weights}
    return {f"{numbers[int(number)]}.{rest}": weights[name] for name, (number, _, rest) in parts.items()}


@dataclass(frozen=True)
class SavedModel:
    graph: Graph
    weights: Weights
    classes: list[str]
    format: PictureFormat
    seen: NDArray[np.int64]  # digests of the images that it was trained or chosen on, and of their known relatives
    about: dict[str, Any] = field(default_factory=dict)
    sketches: dict[str, NDArray[Any]] = field(default_factory=dict)  # the fields of `Sketches`, which is slow to import
    optimizer: Weights = field(default_factory=dict)  # its state, in a checkpoint
    frozen_in: Path = Path()  # the folder with the files of its frozen backbones, which a run's trials share
    int8: bytes = b""  # an 8-bit model is this ONNX file, less its metadata, and has no other weights
    sharpness: float = 1  # the factor on its logits that calibrates it
    novelty: dict[str, NDArray[Any]] = field(default_factory=dict)  # the fields of `Novelty`
    thresholds: list[float] = field(default_factory=list)  # with several labels an image, for each class

    def stored_onnx(self) -> bytes | None:
        """Its own file, if that is whole: in its folder or, for a run's `model/`, beside it."""
        for folder in (self.frozen_in, self.frozen_in.parent) if "onnx_sha256" in self.about else ():
            with suppress(OSError):
                if (
                    hashlib.sha256(content := (folder / ONNX_FILE).read_bytes()).hexdigest()
                    == self.about["onnx_sha256"]
                ):
                    return content
        return None

    @property
    def frozen_files(self) -> dict[str, str]:
        """With the digest of each."""
        return {layer.file: layer.digest for layer in self.graph.backbones.values() if layer.frozen and not self.int8}

    def link_backbones(self, folder: Path) -> None:
        for name in self.frozen_files:
            link_whole(self.frozen_in / name, folder / name)

    def save(self, folder: Path) -> None:
        """The weights are named after their hash, so an earlier model here is whole until the description changes."""
        extras = {f"{extra}.{name}": array for extra in EXTRAS for name, array in getattr(self, extra).items()}
        extras |= {"int8": np.frombuffer(self.int8, np.uint8)} if self.int8 else {}
        content = safetensors.numpy.save(self.weights | {"seen": self.seen} | extras)
        description = {
            "format_version": FORMAT_VERSION,
            "weights_sha256": hashlib.sha256(content).hexdigest(),
            "classes": self.classes,
            "reading": asdict(self.format),
            "sharpness": self.sharpness,
            "thresholds": self.thresholds,
            "about": self.about,
            "graph": self.graph.to_json(),
        }
        folder.mkdir(parents=True, exist_ok=True)
        self.link_backbones(folder)
        write_whole(own := folder / WEIGHTS.format(description["weights_sha256"]), content)
        write_whole(folder / DESCRIPTION, json.dumps(description, indent=1).encode())
        patterns = WEIGHTS.format("?" * 16), ".weights-*.partial", BACKBONES
        kept = {own, *(folder / name for name in self.frozen_files)}
        for stale in {path for pattern in patterns for path in folder.glob(pattern)} - kept:
            with suppress(PermissionError):  # on Windows, while it is being read; the next save tries again
                stale.unlink()

    @classmethod
    def load(cls, path: str | os.PathLike[str], checked: bool = True) -> "SavedModel":
        """From a model folder, or from a run for its final model. Unless `checked`, no frozen backbone is read."""
        folder = next((f for f in (Path(path), Path(path, "model")) if (f / DESCRIPTION).is_file()), None)
        if folder is None:
            if Path(path, "run.db").is_file():
                raise InputError(f"the run {path} has no final model yet: `archfront resume {path}` finishes it")
            raise InputError(f"{path} is not a model: give a run, an .onnx file, or a folder that holds {DESCRIPTION}")
        try:
            description = json.loads((folder / DESCRIPTION).read_bytes())
            if (version := description["format_version"]) > FORMAT_VERSION:
                raise InputError(f"{folder} has the newer format version {version}: upgrade archfront")
            content = (folder / WEIGHTS.format(bytes.fromhex(description["weights_sha256"]).hex())).read_bytes()
            if hashlib.sha256(content).hexdigest() != description["weights_sha256"]:
                raise ValueError("the weights have changed")
            weights = safetensors.numpy.load(content)
            graph, seen = Graph.from_json(description["graph"]), weights.pop("seen")
            extras = {
                extra: {key.removeprefix(f"{extra}."): weights.pop(key) for key in [*weights] if key.startswith(extra)}
                for extra in EXTRAS
            }
            if description["graph"].get("mirrored"):
                graph, weights = graph.with_mirror(), renumbered(weights, range(1, len(graph.nodes) + 1))
            int8 = weights.pop("int8").tobytes() if "int8" in weights else b""
            own = graph.parameters - sum(layer.weights for layer in graph.backbones.values())
            if not int8 and own > sum(array.size for array in weights.values()):
                raise ValueError("the weights do not fit the graph")
            if version < 3:
                format = PictureFormat(description["decoded_shape"], description["levels"], version=1)
            else:
                format = PictureFormat(**description["reading"])
            classes, about = description["classes"], description["about"]
            if len(classes) != graph.shape(-1).channels:
                raise ValueError("the classes do not fit the graph")
            if not 0 < (sharpness := description.get("sharpness", 1)) < math.inf:
                raise ValueError("the sharpness is no positive number")
            if len(thresholds := [*map(float, description.get("thresholds", []))]) not in (0, len(classes)):
                raise ValueError("the thresholds do not fit the classes")
            rest: dict[str, Any] = extras | {"int8": int8, "sharpness": sharpness, "thresholds": thresholds}
            model = cls(graph, weights, classes, format, seen, about, frozen_in=folder, **rest)
            for name, digest in model.frozen_files.items() if checked else ():
                if file_digest(folder / name) != digest:
                    raise ValueError(f"{name} has changed")
            return model
        except InputError:
            raise
        except (OSError, ValueError, LookupError, TypeError, SafetensorError) as error:
            raise InputError(f"the model in {folder} is damaged ({error}): restore it from a copy") from None
