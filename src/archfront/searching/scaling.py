"""Sound designs for the `auto` space, and how a design changes when it gets more time.

A short trial favours a network that is too small and too shallow, and punishes augmentation. So the best trial is
never just trained for longer.
"""

import math
from collections.abc import Collection, Iterator
from typing import Any

from archfront.networks.auto import SMALLEST_HALVED_SIDE
from archfront.optimize import Config

# The best width is about the largest that still gets through this many images, within these bounds on the epochs.
SETTLED_IMAGES, SETTLED_EPOCHS, MAX_SETTLED_EPOCHS = 500_000, 8, 100
SCARCE_EPOCHS = 30
UNDISTORTED_EPOCHS, RAMP_EPOCHS = 15, 45  # warps and lighting begin after the first, and are full after the second more
MAX_GROWTH, MIN_GROWTH = 0.45, 0.15  # a network's cost grows with a power of its time between these
FIRST_SIZE = 32
SMALLEST_MOVED_SIDE = 16
LARGEST_ENLARGED_SIDE, ENLARGEMENT = 40, 1.5
DEPTH = 3
LARGEST_BATCH = 256


def sound_stacks(side: int) -> int:
    """Enough halvings to end on a map of about four pixels, or eight for a large image."""
    after_stem = side / 2 if side >= SMALLEST_HALVED_SIDE else side
    return min(max(2, 1 + round(math.log2(after_stem / (4 if side < 96 else 8)))), 6)


def sound_design(side: int, images: int) -> Config:
    return {
        "image_size": side,
        "standardize": False,
        "enlarge": 1.0,
        "stacks": sound_stacks(side),
        "first_stack": side < SMALLEST_HALVED_SIDE,
        "depth": DEPTH,
        "width": 16,
        "growth": 2.0,
        "reduction": "max_pool",
        "body": "residual",
        "block": "cifar10",
        "skip_start": 1,
        "skip_step": 1,
        "merge": "add",
        "max_width_ratio": 1,
        "activation": "relu",
        "pooling": "max",
        "lr": 0.12,
        "hold": 0.0,
        "batch_size": 64 if images >= 2048 else 32,
        "shift": 0.0,
        "cutout": 0.0,
        "warp": 0.0,
        "lighting": 0.0,
        "horizontal_flip": False,
        "vertical_flip": False,
    }


def is_scarce(images: int) -> bool:
    """Whether a network will see each image so often that it is in danger of learning them by heart."""
    return settled_epochs(images) >= SCARCE_EPOCHS


def settled_epochs(images: int) -> float:
    return min(max(SETTLED_IMAGES / images, SETTLED_EPOCHS), MAX_SETTLED_EPOCHS)


def growth_for(time_factor: float, epochs_unchanged: float, images: int) -> float:
    """How many times dearer per image a network should get, given how far it would come as it is."""
    factor = max(time_factor, 1)
    return min(max(epochs_unchanged / settled_epochs(images), factor**MIN_GROWTH), factor**MAX_GROWTH)


def deepened(config: dict[str, Any], side: int) -> Config:
    """Depth pays only late in a training."""
    return config | {"depth": max(config["depth"], DEPTH), "stacks": max(config["stacks"], sound_stacks(side))}


def enlarged(config: dict[str, Any], side: int, images: int) -> Config:
    """The stem and the first pooling leave few pixels of a small image. With few images there is time for more."""
    small = SMALLEST_HALVED_SIDE <= side <= LARGEST_ENLARGED_SIDE
    return config | {"enlarge": ENLARGEMENT} if small and is_scarce(images) else config


def shifted(config: dict[str, Any], epochs: float, side: int) -> Config:
    """At least the shifts that so many epochs need."""
    # One pixel is much of a tiny image, so there shifts have to have earned their place in a trial.
    shift = 0 if epochs < 3 or side < SMALLEST_MOVED_SIDE else 1 / 16 if epochs < 20 else 1 / 8
    return config | {"shift": max(config.get("shift", 0), shift)}


def distorted(config: dict[str, Any], epochs: float, images: int, harmless: Collection[str]) -> Config:
    """At least as much of each harmless distortion as so many epochs need."""
    strength = min((epochs - (0 if is_scarce(images) else UNDISTORTED_EPOCHS)) / RAMP_EPOCHS, 1)
    return config | {name: max(config[name], strength) for name in harmless}


def batch_for(batch_size: int, time_factor: float, images: int) -> int:
    grown = min(batch_size * max(time_factor, 1) ** 0.3, LARGEST_BATCH, images / 32)
    return max(batch_size, round(grown))


def widths(start: int, end: int) -> Iterator[int]:
    """From `start` down to `end`, in steps that a builder's rounding does not hide."""
    while start > end:
        yield start
        start = min(start - 1, round(start * 0.93))
    yield end
