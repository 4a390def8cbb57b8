"""Growing an `auto` design for a length of time, within the space, the limits and the memory.

A short trial favours a network that is too small and too shallow, and punishes augmentation.
"""

import math
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from archfront.networks.auto import SMALLEST_HALVED_SIDE
from archfront.optimize import Choice, Config
from archfront.searching.candidates import baseline
from archfront.searching.context import Context

RESHAPING_FACTOR = 4  # with less of a gain in time, only the width changes
GROWTH_POWERS = 0.15, 0.45  # a network's cost grows with a power of its time between these
SHARP_IMAGES = 40_000  # a training that sees so many gains more from pixels than from further epochs
MAX_BATCH, BATCH_POWER = 256, 0.3
MAX_ENLARGED_SIDE, ENLARGEMENT, AMPLE_WIDTH = 40, 1.5, 40
FULL_RATE_STEPS = 4000


@dataclass(frozen=True)
class Sizer:
    context: Context
    seconds: float
    alone: bool = False

    def scaled(self, config: Config, trained: float, distortions: Collection[str] = ()) -> Config:
        """From a design that suits `trained` epochs, up one ladder: depth, pixels, enlargement, width, growth."""
        images, config = self.context.designer.images, self._whole(config)
        config = self._climbed(config, ({"width": width} for width in baseline.widths(config["width"], 1)), 0)
        factor, batch_size = max(self._epochs(config) / trained, 1), self.context.design(config).recipe.batch_size
        batch_size = max(batch_size, round(min(batch_size * factor**BATCH_POWER, MAX_BATCH, images / 32)))
        config = self._climbed(config, [{"batch_size": batch_size}], 0)
        epochs = self._epochs(config)
        settled = epochs / np.clip(
            epochs / baseline.settled_epochs(images), *(factor**power for power in GROWTH_POWERS)
        )
        if factor > RESHAPING_FACTOR:
            if trained < baseline.MIN_SETTLED_EPOCHS:  # depth pays only late in a training
                config = self._climbed(config, [_deepened(config, self._side(config))], 0)
            shallow = config
            # Pixels come before width, and are paid for with epochs: no network makes up for what it never sees.
            least = np.clip(
                min(settled, SHARP_IMAGES / images), baseline.MIN_SETTLED_EPOCHS, baseline.MAX_SETTLED_EPOCHS
            )
            config = self._climbed(config, self._sharper(config), least)
            if SMALLEST_HALVED_SIDE <= self.context.designer.side <= MAX_ENLARGED_SIDE:
                config = self._enlarged(config)
            settled = settled if config == shallow else min(settled, self._epochs(config))
        widest = math.ceil(config["width"] * max(self._epochs(config) / settled, 1))
        widths = baseline.widths(widest, math.ceil(config["width"] / 2))
        config = self._climbed(config, ({"width": width} for width in widths), settled)
        # Widths are rounded, so that one step of them can leave much of a limit unused.
        config = self._climbed(config, ({"growth": config["growth"] + step / 20} for step in range(8, 0, -1)), settled)
        epochs, recipe = self._epochs(config), self.context.design(config).recipe
        if recipe.optimizer == "muon":  # its rate is an angle, and many steps add up to too wide a random walk
            config = config | {"lr": recipe.lr * min(1, FULL_RATE_STEPS * recipe.batch_size / (epochs * images)) ** 0.5}
        config = self.context.conformed(baseline.augmented(config, epochs, self._side(config), distortions))
        is_open = "focus" not in self.context.spec.preset.fixed
        return config | {"focus": False} if is_open and epochs >= baseline.SCARCE_EPOCHS else config

    def mirror_averaging(self, config: Config) -> Config:
        """Averaging over an image and its mirror image lowers the error, and doubles the work of a prediction."""
        averaging = config | {"mirror_average": True}
        spec = self.context.spec
        is_weighed = not spec.may_balance and {"macs", "latency"} & {*spec.objectives}  # by the user's own choice
        is_open = "mirror_average" not in self.context.designer.fixed and not is_weighed
        return averaging if is_open and self._allows(averaging, 0) else config

    def _climbed(self, config: Config, changes: Iterable[Config], least_epochs: float) -> Config:
        """With the first of `changes`, the dearest, that is allowed. As it is, if none is."""
        options = (self._within_memory(self._whole(config | change)) for change in changes)
        return next((option for option in options if self._allows(option, least_epochs)), config)

    def _enlarged(self, config: Config) -> Config:
        """Small pictures gain from it if they are few, or if there is the time for a wide network all the same."""
        enlarged = {"enlarge": ENLARGEMENT}
        if baseline.is_scarce(self.context.designer.images):
            return self._climbed(config, [enlarged], baseline.SCARCE_EPOCHS)
        wide = enlarged | _deepened(config, round(ENLARGEMENT * self._side(config)))
        return self._climbed(config, [wide | {"width": max(config["width"], AMPLE_WIDTH)}], baseline.SCARCE_EPOCHS)

    def _sharper(self, config: Config) -> Iterator[Config]:
        sizes = self.context.space.parameters.get("image_size")
        for size in sorted(sizes.options, reverse=True) if isinstance(sizes, Choice) else ():
            if size > self._side(config):
                deeper = _deepened(config, size) | {"image_size": size}
                # A further stack costs parameters, and pixels alone do not.
                yield deeper if self._climbed(config, [deeper], 0) is not config else {"image_size": size}

    def _within_memory(self, config: Config) -> Config:
        """Halves the batch until it fits, as far as the space goes."""
        while not self.context.constraints.fits_memory(design := self.context.design(config), self.alone):
            if (smaller := self._whole(config | {"batch_size": design.recipe.batch_size // 2})) == config:
                break
            config = smaller
        return config

    def _whole(self, config: Config) -> Config:
        return {**self.context.designer.fixed, **self.context.conformed(config)}

    def _epochs(self, config: Config) -> float:
        return self.seconds / self.context.costs.epoch_seconds(self.context.design(config), self.alone)

    def _side(self, config: Config) -> int:
        return max(self.context.design(config).graph.image[:2])

    def _allows(self, config: Config, least_epochs: float) -> bool:
        design = self.context.design(config)
        return self._epochs(config) >= least_epochs and self.context.constraints.excess(design, alone=self.alone) <= 0


def _deepened(config: Config, side: int) -> Config:
    return {"depth": max(config["depth"], baseline.DEPTH), "stacks": max(config["stacks"], baseline.stacks_for(side))}
