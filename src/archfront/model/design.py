"""From a configuration to the graph and the recipe for one data set."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from archfront.data.decoding import input_shape
from archfront.networks.families import build
from archfront.networks.graph import Graph
from archfront.networks.layers import Shape
from archfront.training.recipe import Recipe, recipe_settings


class Design(NamedTuple):
    graph: Graph
    recipe: Recipe


@dataclass(frozen=True)
class Task:
    family: str
    fixed: Mapping[str, Any]
    stored: Shape
    classes: int
    images: int  # in the training split

    @property
    def side(self) -> int:
        return max(self.stored[:2])

    def graph(self, config: Mapping[str, Any]) -> Graph:
        config = {**self.fixed, **config}
        graph = build(self.family, config, input_shape(self.stored, config.get("image_size")), self.classes)
        return graph.with_mirror() if config.get("mirror_average") and config.get("horizontal_flip") else graph

    def design(self, config: Mapping[str, Any]) -> Design:
        settings = recipe_settings({**self.fixed, **config})
        settings["batch_size"] = min(settings.get("batch_size", Recipe.batch_size), max(2, self.images))
        return Design(self.graph(config), Recipe(**settings))
