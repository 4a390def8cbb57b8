"""Random networks of every family, small enough to run."""

import numpy as np
import torch
from hypothesis import strategies as st

from archfront.networks.families import build
from archfront.networks.layers import Shape
from archfront.optimize import Choice, Integer, Space
from archfront.searching.presets import load_preset
from archfront.training.initialization import initialize
from archfront.training.network import Network

NORMALISATIONS = [
    "featurewise_center",
    "samplewise_center",
    "featurewise_std_normalization",
    "samplewise_std_normalization",
]
SMALL_SKIPPY = {
    **{f"filters_{n}": Integer(1, 9) for n in range(14)},
    **{f"stack_{n}": Integer(0, 2) for n in range(7)},
    **{f"k_{n}": Integer(1, 6) for n in range(14)},
    **{f"dense_size_{n}": Choice([0, 7]) for n in range(2)},
    **{f"skstep_{n}": Integer(1, 4) for n in range(5)},
    **dict.fromkeys([*NORMALISATIONS, "prune", "skip_dropout"], Choice([False, True])),
    "zca_epsilon": Choice([1e-2]),
    "merge": Choice(["concat", "dense", "add"]),
    "max_width_ratio": Integer(1, 3),
    "merge_after_activation": Choice([False, True]),
}
SPACES = {
    "skippy": Space(load_preset("skippy-augmented")[0].parameters | SMALL_SKIPPY),
    "auto": Space(load_preset("auto")[0].parameters | {"width": Integer(2, 6), "stacks": Integer(1, 3)}),
    "blocks": Space(
        load_preset("blocks")[0].parameters
        | {"width": Integer(2, 9), "repeats": Integer(1, 2), "pixelwise_center": Choice([True])}
    ),
    "resnet": Space({"width": Integer(1, 6), "repeats": Integer(1, 2)}),
}


def random_config(family, seed=0, **fixed):
    space = SPACES[family]
    return space.decode(space.sample(1, np.random.default_rng(seed))[0]) | fixed


@st.composite
def graphs(draw, family):
    image = Shape(draw(st.integers(1, 23)), draw(st.integers(1, 23)), draw(st.sampled_from([1, 3])))
    return build(family, random_config(family, draw(st.integers(0, 10**6))), image, draw(st.integers(2, 5)))


def lived_in(graph, images):
    """A network whose every weight and statistic differs from its default, negative scales included."""
    torch.manual_seed(0)
    network = Network(graph)
    initialize(network, "glorot", torch.from_numpy(images))
    with torch.no_grad():
        for name, tensor in network.state_dict().items():
            if name.endswith("running_var"):
                tensor.uniform_(0.5, 2)
            elif tensor.ndim == 1:
                tensor.add_(0.5 * torch.randn_like(tensor))
    return network
