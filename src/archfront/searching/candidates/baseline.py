"""What is known of the `auto` space before any trial: a good first design, and what a training's length calls for."""

import math
from collections.abc import Collection, Iterator

from archfront.networks.auto import SMALLEST_HALVED_SIDE
from archfront.optimize import Config

FIRST_SIZE = 32
DEPTH = 3
# The best width is about the largest that still gets through this many images, within these bounds on the epochs.
SETTLED_IMAGES, MIN_SETTLED_EPOCHS, MAX_SETTLED_EPOCHS = 500_000, 8, 100
SCARCE_EPOCHS = 30
# From so many epochs on: the least shift, and the least strength of each distortion that suits the data.
AUGMENTATION = {0: (0, 0), 3: (1 / 16, 0), 20: (1 / 8, 0.25), 30: (1 / 8, 0.5), 45: (1 / 8, 1)}
SMALLEST_MOVED_SIDE = 16  # one pixel is much of a tiny image


def stacks_for(side: int) -> int:
    """Enough halvings to end on a map of about four pixels, or eight for a large image."""
    after_stem = side / 2 if side >= SMALLEST_HALVED_SIDE else side
    return min(max(2, 1 + round(math.log2(after_stem / (4 if side < 96 else 8)))), 6)


def baseline_config(side: int, images: int) -> Config:
    """GELU, mean pooling, other learning rates, holding the rate and cutout gained nothing on held-out images."""
    return {
        "image_size": side,
        "standardize": False,
        "enlarge": 1.0,
        "stacks": stacks_for(side),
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


def settled_epochs(images: int) -> float:
    return min(max(SETTLED_IMAGES / images, MIN_SETTLED_EPOCHS), MAX_SETTLED_EPOCHS)


def is_scarce(images: int) -> bool:
    """Whether a network will see each image so often that it is in danger of learning them by heart."""
    return settled_epochs(images) >= SCARCE_EPOCHS


def augmented(config: Config, epochs: float, side: int, distortions: Collection[str] = ()) -> Config:
    shift, strength = AUGMENTATION[max(least for least in AUGMENTATION if least <= epochs)]
    wanted = {"shift": shift * (side >= SMALLEST_MOVED_SIDE)} | dict.fromkeys(distortions, strength)
    return config | {name: max(config.get(name, 0), least) for name, least in wanted.items()}


def widths(start: int, end: int) -> Iterator[int]:
    """From `start` down to `end`, in steps that a builder's rounding does not hide."""
    while start > end:
        yield start
        start = min(start - 1, round(start * 0.93))
    yield end
