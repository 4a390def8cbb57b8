"""From a configuration to the graph and the recipe for one data set."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from archfront.data.decoding import input_shape
from archfront.networks.families import build
from archfront.networks.graph import Graph
from archfront.networks.layers import Add, Shape, Vote
from archfront.networks.pretrained import Pretrained, build_fine_tune, build_probe
from archfront.task import ONE_LABEL, Task
from archfront.training.recipe import Recipe, recipe_settings

OTHER_KINDS = {"ridge", "backbone", "members"}  # the key that marks a probe, a fine-tune and a combination


class Design(NamedTuple):
    graph: Graph
    recipe: Recipe


@dataclass(frozen=True)
class Designer:
    family: str
    fixed: Mapping[str, Any]
    stored: Shape
    classes: int
    images: int  # in the training split
    backbones: Mapping[str, Pretrained] = field(default_factory=dict)
    task: Task = ONE_LABEL

    @property
    def side(self) -> int:
        return max(self.stored[:2])

    def whole(self, config: Mapping[str, Any]) -> dict[str, Any]:
        """With what is fixed. That is about the family's own networks, and so not for a trial of another kind."""
        return dict(config) if OTHER_KINDS & config.keys() else {**self.fixed, **config}

    def graph(self, config: Mapping[str, Any]) -> Graph:
        if "members" in (config := self.whole(config)):
            join = Add() if config["join"] == "add" else Vote(self.task.several)
            return Graph.joined([*map(self.graph, config["members"])], join)[0]
        if OTHER_KINDS & config.keys():
            builder = build_probe if "ridge" in config else build_fine_tune
            graph = builder(config, self.backbones, self.stored, self.classes)
        else:
            graph = build(self.family, config, input_shape(self.stored, config.get("image_size")), self.classes)
        graph.task = self.task
        return graph.with_mirror() if config.get("mirror_average") and config.get("horizontal_flip") else graph

    def design(self, config: Mapping[str, Any]) -> Design:
        settings = recipe_settings(self.whole(config))
        settings["batch_size"] = min(settings.get("batch_size", Recipe.batch_size), max(2, self.images))
        return Design(self.graph(config), Recipe(**settings))
