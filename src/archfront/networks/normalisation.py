"""The normalising parameters of the papers' recipes. They are layers, so that prediction applies them too."""

from collections.abc import Mapping
from typing import Any

from archfront.networks.graph import Graph
from archfront.networks.layers import DataNorm, ImageNorm, Layer, Zca


def normalised(graph: Graph, config: Mapping[str, Any]) -> int:
    """The image after the layers that `config` asks for, in the order of Keras's image generator."""
    layers: list[Layer] = []
    if config["samplewise_center"] or config["samplewise_std_normalization"]:
        layers.append(ImageNorm(config["samplewise_center"], config["samplewise_std_normalization"]))
    center = config["featurewise_center"] or config["zca_whitening"]
    if center or config["featurewise_std_normalization"]:
        layers.append(DataNorm(center, config["featurewise_std_normalization"]))
    if config["pixelwise_center"]:
        layers.append(DataNorm(scale=False, per_pixel=True))
    if config["zca_whitening"]:
        layers.append(Zca(config["zca_epsilon"]))
    return graph.chain(0, *layers)
