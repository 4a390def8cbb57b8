"""Network files: a family, the input's shape, the number of classes and a configuration, as JSON."""

import difflib
import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from archfront.errors import InputError
from archfront.networks.families import FAMILIES, FamilyName, Size, build
from archfront.networks.graph import Graph
from archfront.networks.layers import Shape

PUBLISHED = Path(__file__).parent / "published"
MAX_FILE_BYTES = 2**20


class Batch(BaseModel):
    batch_size: Size


class NetworkFile(BaseModel):
    model_config = ConfigDict(extra="forbid")

    about: str = ""
    family: FamilyName
    input: tuple[Size, Size, Size]
    classes: Size
    config: dict[str, Any]
    recipe: dict[str, Any] = {}

    @model_validator(mode="after")
    def _no_slips(self) -> "NetworkFile":
        """A configuration also holds how to train, so only a name that is nearly the family's is surely a slip."""
        known = FAMILIES[self.family].settings.model_fields.keys()
        for key in self.config.keys() - known:
            for close in difflib.get_close_matches(key.casefold(), known, 1, cutoff=0.8):
                raise ValueError(f"config.{key}: there is no such key. Did you mean {close}?")
        return self

    def batch_size(self) -> int:
        settings = self.config | self.recipe
        return Batch(batch_size=settings.get("batch_size", settings.get("batch_size_sp", 100))).batch_size

    def graph(self) -> Graph:
        return build(self.family, self.config | self.recipe, Shape(*self.input), self.classes)


def first_fault(error: ValidationError) -> str:
    """One line on what is wrong, and where."""
    faults = error.errors()
    fault = next((fault for fault in faults if fault["type"] == "extra_forbidden"), faults[0])
    place = ".".join(map(str, fault["loc"]))
    message = (
        "there is no such key" if fault["type"] == "extra_forbidden" else fault["msg"].removeprefix("Value error, ")
    )
    return f"{place}: {message}" if place else message


def shipped(folder: Path) -> dict[str, Path]:
    return {path.stem: path for path in sorted(folder.iterdir())}


def named_file(name: str | Path, folder: Path, kind: str) -> bytes:
    """The content of a small file of the user's, or of the one of that name in `folder`."""
    path = Path(name) if Path(name).is_file() else shipped(folder).get(str(name).casefold(), Path(name))
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path} is over the limit of 1 MiB for a {kind} file")
        return path.read_bytes()
    except OSError as error:
        known = ", ".join(shipped(folder))
        raise InputError(f"cannot read {name} ({error.strerror}): give a {kind} file, or one of {known}") from None


def read_network(name: str | Path) -> NetworkFile:
    try:
        file = NetworkFile.model_validate(json.loads(named_file(name, PUBLISHED, "network")))
        file.graph()
        file.batch_size()
    except (json.JSONDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{name} is not valid JSON: {error}") from None
    except ValidationError as error:
        raise InputError(f"{name}: {first_fault(error)}") from None
    return file


def describe_network(name: str | Path) -> dict[str, Any]:
    file = read_network(name)
    return describe_graph(file.graph(), file.batch_size())


def describe_graph(graph: Graph, batch_size: int) -> dict[str, Any]:
    layers = [
        {"layer": type(node.layer).__name__, "settings": vars(node.layer)}
        | {name: getattr(node, name) for name in ("inputs", "shape", "parameters", "macs")}
        for node in graph.nodes
    ]
    return {
        "parameters": graph.parameters,
        "conv_layers": graph.conv_layers,
        "features": graph.features,
        "forward_macs": graph.macs,
        "training_bytes": graph.training_bytes(batch_size),
        "batch_size": batch_size,
        "layers": layers,
    }
