"""Network files: a family, the input's shape, the number of classes and a configuration, as JSON."""

import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from archfront.errors import InputError
from archfront.networks.families import FamilyName, Size, build
from archfront.networks.graph import Graph
from archfront.networks.layers import Shape

PUBLISHED = Path(__file__).parent / "published"
MAX_FILE_BYTES = 2**20


class NetworkFile(BaseModel):
    model_config = ConfigDict(extra="forbid")

    about: str = ""
    family: FamilyName
    input: tuple[Size, Size, Size]
    classes: Size
    config: dict[str, Any]
    recipe: dict[str, Any] = {}

    def graph(self) -> Graph:
        return build(self.family, self.config, Shape(*self.input), self.classes)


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
    except (json.JSONDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{name} is not valid JSON: {error}") from None
    except ValidationError as error:
        raise InputError(f"{name}: {first_fault(error)}") from None
    return file


def describe_network(name: str | Path) -> dict[str, Any]:
    file = read_network(name)
    graph, settings = file.graph(), file.config | file.recipe
    batch_size = settings.get("batch_size", settings.get("batch_size_sp"))
    batch_size = batch_size if isinstance(batch_size, int) else 100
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
