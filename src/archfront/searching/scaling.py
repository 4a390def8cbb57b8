"""Sound designs for the `auto` space, and how a design changes when it gets more time.

A short trial favours a network that is too small and too shallow, and punishes augmentation. So the best trial is
never just trained for longer.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from archfront.networks.auto import SMALLEST_HALVED_SIDE
from archfront.optimize import Config
from archfront.runs.database import Trial
from archfront.runs.measures import quality

# The best width is about the largest that still gets through this many images, within these bounds on the epochs.
SETTLED_IMAGES, SETTLED_EPOCHS, MOST_SETTLED_EPOCHS = 300_000, 6, 60
MOST_GROWTH, LEAST_GROWTH = 0.45, 0.15  # a network's cost grows with a power of its time between these
FIRST_SIZE = 32
DEPTH = 2
LARGEST_BATCH = 256


def sound_stacks(side: int) -> int:
    """Enough halvings to end on a map of about four pixels."""
    after_stem = side / 2 if side >= SMALLEST_HALVED_SIDE else side
    return min(max(2, 1 + round(math.log2(after_stem / 4))), 6)


def sound_design(side: int, images: int) -> Config:
    return {
        "image_size": side,
        "standardize": False,
        "stacks": sound_stacks(side),
        "depth": DEPTH,
        "width": 16,
        "growth": 2.0,
        "reduction": "max_pool",
        "body": "plain",
        "block": "cifar10",
        "skip_start": 1,
        "skip_step": 2,
        "merge": "add",
        "max_width_ratio": 1,
        "activation": "relu",
        "pooling": "max",
        "lr": 0.12,
        "hold": 0.0,
        "batch_size": 64 if images >= 2048 else 32,
        "shift": 0.0,
        "cutout": 0.0,
        "horizontal_flip": False,
        "vertical_flip": False,
    }


def basis(ranked: Sequence[Trial], start: Config, objectives: list[str], scored: int) -> Trial:
    """The trial to scale up: the best, unless the sound first design is within its noise on `scored` images.

    A narrow win in a fraction of an epoch goes to what learns fastest at first, and says nothing of the end.
    """
    best, error = ranked[0], quality(ranked[0].values, objectives)[0]
    within = error + 2 * math.sqrt(error * (1 - error) / scored)
    sound = (t for t in ranked if t.config | start == t.config and quality(t.values, objectives)[0] <= within)
    return next(sound, best) if (best.epochs or 0) < 1 else best


def growth_for(time_factor: float, epochs_unchanged: float, images: int) -> float:
    """How many times dearer per image a network should get, given how far it would come as it is."""
    factor = max(time_factor, 1)
    settled = min(max(SETTLED_IMAGES / images, SETTLED_EPOCHS), MOST_SETTLED_EPOCHS)
    return min(max(epochs_unchanged / settled, factor**LEAST_GROWTH), factor**MOST_GROWTH)


def deepened(config: dict[str, Any], side: int) -> Config:
    """Depth pays only late in a training."""
    return config | {"depth": max(config["depth"], DEPTH), "stacks": max(config["stacks"], sound_stacks(side))}


def regularised(config: dict[str, Any], epochs: float, side: int, flips: Sequence[str]) -> Config:
    """At least the augmentation that so many epochs need. `flips` are those known to do no harm."""
    # One pixel is much of a tiny image, so there shifts have to have earned their place in a trial.
    shift = 0 if epochs < 3 or side < 16 else 1 / 16 if epochs < 20 else 1 / 8
    return config | {"shift": max(config.get("shift", 0), shift)} | dict.fromkeys(flips if epochs > 2 else (), True)


def batch_for(batch_size: int, time_factor: float, images: int) -> int:
    grown = min(batch_size * max(time_factor, 1) ** 0.3, LARGEST_BATCH, images / 32)
    return max(batch_size, round(grown))


def widths(start: int, end: int) -> Iterator[int]:
    """From `start` down to `end`, in steps that a builder's rounding does not hide."""
    while start > end:
        yield start
        start = min(start - 1, round(start * 0.93))
    yield end
