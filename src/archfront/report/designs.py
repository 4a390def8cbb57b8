"""The network behind a configuration, and the features that the thesis derives from it."""

from collections.abc import Callable, Mapping
from statistics import fmean
from typing import Any

from pydantic import ValidationError

from archfront.model.design import Designer
from archfront.networks import skippy
from archfront.networks.families import Skippy
from archfront.networks.graph import Graph
from archfront.networks.layers import Conv, Dropout, Shape
from archfront.report.records import Record

Config = Mapping[str, Any]
Builder = Callable[[Config], Graph | None]

THESIS_IMAGE, THESIS_CLASSES = Shape(32, 32, 3), 10  # CIFAR-10


def whole(record: Record, config: Config) -> Config:
    """With what the search held fixed, and under the names that the builders know."""
    if record.preset:
        return {**record.preset.fixed, **config}
    return {name.casefold(): value for name, value in config.items()}


def builder(record: Record) -> Builder:
    """Builds a trial's network, if the record says enough. A table with Skippy's columns is taken as the thesis's."""
    designer = Designer("skippy", {}, THESIS_IMAGE, THESIS_CLASSES, 0)
    if record.run and record.preset:
        if not (data := record.run.facts.data):
            return lambda config: None
        shape, backbones = Shape(*data["shape"]), record.run.setup.backbones
        designer = Designer(record.preset.family, record.preset.fixed, shape, len(data["classes"]), 0, backbones)

    def built(config: Config) -> Graph | None:
        try:
            return designer.graph(config if record.run else {**whole(record, config), "image_size": None})
        except ValidationError:
            return None

    return built


def derived_features(record: Record) -> list[dict[str, float]]:
    """For each complete trial: mean dropout, mean kernel size, depth and total width, as far as it has them."""
    built, features = builder(record), []
    for trial in record.complete:
        try:
            features.append(_of_skippy(vars(Skippy.model_validate(whole(record, trial.config)))))
        except ValidationError:
            graph = built(trial.config)
            features.append(_of_graph(graph) if graph else {})
    return features


def _of_skippy(config: Config) -> dict[str, float]:
    """The main path as configured. The graph would add the skips' 1x1 projections, which the thesis does not count."""
    stacks = [stack for stack in range(skippy.STACKS) if config[f"stack_{stack}"]]
    convolutions = [2 * stack for stack in stacks for _ in range(config[f"stack_{stack}"])]
    convolutions += [] if config["max_pooling"] else [2 * stack + 1 for stack in stacks]
    dense = [skippy.STACKS + layer for layer in range(skippy.DENSE_LAYERS) if config[f"dense_size_{layer}"]]
    return _features(
        rates=[config["dropout_0"], *(config[f"dropout_{part + 1}"] for part in stacks + dense)],
        kernels=[config[f"k_{index}"] for index in convolutions],
        widths=[config[f"filters_{index}"] for index in convolutions],
        depth=len(convolutions),
    )


def _of_graph(graph: Graph) -> dict[str, float]:
    depths = [0]
    for node in graph.nodes[1:]:
        depths.append(max(map(depths.__getitem__, node.inputs)) + isinstance(node.layer, Conv))
    convolutions = [node.layer for node in graph.nodes if isinstance(node.layer, Conv)]
    return _features(
        rates=[node.layer.rate for node in graph.nodes if isinstance(node.layer, Dropout)],
        # The stem and the 1x1 projections would make this a measure of depth.
        kernels=[max(layer.kernel) for layer in convolutions if max(layer.kernel) > 1 and not layer.whitening],
        widths=[layer.filters for layer in convolutions],
        depth=depths[-1],
    )


def _features(rates: list[float], kernels: list[float], widths: list[int], depth: int) -> dict[str, float]:
    means = {name: fmean(values) for name, values in [("mean dropout", rates), ("mean kernel size", kernels)] if values}
    return means | {"depth in convolutions": depth, "total width": sum(widths)}
