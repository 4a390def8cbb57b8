"""How a network is trained. Its fields are the names that spaces and network files use."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Literal

# The thesis's names for two of the fields.
ALIASES = {"epoch_sp": "epochs", "batch_size_sp": "batch_size"}
FLIP_AXES = {"horizontal_flip": 2, "vertical_flip": 1}  # of N x H x W x C
MIN_WATCHED = 500
SHARES = (
    "momentum",
    "rho",
    "hold",
    "warmup",
    "label_smoothing",
    "distillation",
    "shift",
    "cutout",
    "warp",
    "lighting",
    "calm",
    "zoom_range",
    "cval",
)


@dataclass(frozen=True)
class Recipe:
    """The defaults are the thesis's. Training ends after `epochs` or `seconds`, whichever comes first."""

    epochs: float | None = None
    seconds: float | None = None
    training_images: int | None = None  # a fixed sample of so many, in place of all
    batch_size: int = 100
    initialization: Literal["glorot", "he", "muon"] = "glorot"
    label_smoothing: float = 0
    distillation: float = 0  # the share of the loss that is on a teacher's probabilities, where there is one
    balance: bool = False  # draw every class equally often, where an image has one label
    focus: bool = False  # draw the images that the network already gets right less often
    keep_best: bool = False  # validate after each epoch, and end with the best one's weights
    patience: int | None = None  # epochs without a better one before stopping

    optimizer: Literal[
        "muon", "momentum", "SGD", "RMSprop", "Adagrad", "Adadelta", "Adam", "AdamW", "Adamax", "Nadam"
    ] = "SGD"
    lr: float = 0.01
    lr_share: float = (
        1  # a factor on the whole schedule, for weights that have been trained before. At 0 they stay as they are
    )
    head_rate: float = 1  # for "AdamW": a factor on the rate of all weights that are not pretrained
    momentum: float = 0.9
    rho: float = 0.9
    l2: float = 0

    schedule: Literal["thesis", "linear", "steps", "milestones"] = "thesis"
    step: bool = False  # for "thesis": a tenth every 20 epochs, in place of the decay with each update
    hold: float = 0  # for "linear": the share of the training before the rate starts to fall
    warmup: float = 0  # for "linear": the share in which it rises from zero
    drop: float = 0.1
    epochs_drop: int = 20
    milestones: tuple[int, ...] = ()
    schedule_epochs: float = 0  # a shorter training runs through this many epochs of its schedule, compressed

    shift: float = 0  # whole pixels, up to this share of each side
    shift_fill: Literal["reflect", "black"] = "reflect"
    cutout: float = 0  # the side of a hidden box, as a share of the image's
    warp: float = 0  # at 1, turns of up to 20 degrees and zooms of up to 30%
    lighting: float = 0  # at 1, gamma, contrast and brightness change by up to about half, and the tint by a tenth
    calm: float = 0  # the last share of the training, in which images are only flipped
    horizontal_flip: bool = False
    vertical_flip: bool = False
    rotation_range: float = 0
    width_shift_range: float = 0
    height_shift_range: float = 0
    shear_range: float = 0
    zoom_range: float = 0
    channel_shift_range: float = 0
    fill_mode: Literal["constant", "nearest", "reflect", "wrap"] = "nearest"
    cval: float = 0

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if isinstance(value, int | float) and not 0 <= value < math.inf:
                raise ValueError(f"{name} must be finite and not negative, not {value}")
            if name in SHARES and value > 1:
                raise ValueError(f"{name} must lie between 0 and 1, not {value}")
            if name in ("epochs", "seconds", "training_images", "batch_size", "lr", "epochs_drop") and value == 0:
                raise ValueError(f"{name} must be above zero")

    def images_of(self, training: int) -> int:
        return min(training, self.training_images or training)

    def watched_of(self, validation: int) -> int:
        """The images that choose the best epoch. All of them would take longer than a short epoch does."""
        return min(validation, max(self.training_images // 5, MIN_WATCHED)) if self.training_images else validation

    def only_flipping(self) -> "Recipe":
        return Recipe(horizontal_flip=self.horizontal_flip, vertical_flip=self.vertical_flip)

    def rate(self, progress: float, epoch: float, updates: int) -> float:
        """The learning rate at `progress` from 0 to 1, after `epoch` passes over the data."""
        if self.schedule == "linear":
            rising = progress / self.warmup if self.warmup else 1
            return self.lr * min(1, rising, (1 - progress) / max(1 - self.hold, 1e-9))
        if self.schedule == "thesis" and not self.step:
            epochs = self.epochs or (epoch / progress if epoch and progress else 1)
            return self.lr / (1 + updates * self.lr / epochs)
        number = math.floor(max(epoch, progress * self.schedule_epochs))
        if self.schedule == "milestones":
            return self.lr * self.drop ** sum(number >= milestone for milestone in self.milestones)
        return self.lr * self.drop ** ((number + 1) // self.epochs_drop)


FIELDS = frozenset(field.name for field in fields(Recipe))


def rewound(before: float, added: float) -> float:
    """The progress from which a finished training goes on: its schedule is turned back by twice the added seconds."""
    return before / (before + 2 * added)


def recipe_settings(config: Mapping[str, Any]) -> dict[str, Any]:
    """The part of a configuration that is about training. A field's own name wins over its alias."""
    aliased = {field: config[alias] for alias, field in ALIASES.items() if alias in config}
    return aliased | {name: value for name, value in config.items() if name in FIELDS}
