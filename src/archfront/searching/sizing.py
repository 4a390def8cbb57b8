"""Fitting an `auto` design to a length of time, within the space, the limits and the memory."""

import math
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass

from archfront.optimize import Choice, Config
from archfront.searching import scaling
from archfront.searching.designs import Design
from archfront.searching.proposers import Proposer
from archfront.searching.workshop import Workshop
from archfront.workers.jobs import TIMED_STEPS, TIMING, JobFailed, Time

RESHAPING_FACTOR = 4  # with less of a gain in time, only the width changes
TIMING_SHARE, MAX_TIMING_SECONDS = 0.02, 20  # for one timing, the first as a share of the training


@dataclass(frozen=True)
class Sizer:
    proposer: Proposer
    seconds: float  # of one trial worker

    def scaled(self, config: Config, trained: float, distortions: Collection[str] = ()) -> Config:
        """From a design that suits `trained` seconds on the run's scale."""
        task, factor = self.proposer.task, self.seconds * self.proposer.workshop.crew.scale / trained
        given = self._in_space(config)
        deepen = self._epochs(given) / factor < scaling.SETTLED_EPOCHS
        batch_size = scaling.batch_for(task.design(given).recipe.batch_size, factor, task.images)
        config = self._in_space(given | {"batch_size": batch_size})
        epochs = self._epochs(config)
        settled = epochs / scaling.growth_for(factor, epochs, task.images)
        reshaped = self._reshaped(config, settled, deepen) if factor > RESHAPING_FACTOR else None
        config = reshaped or self._widest(config, settled) or given
        epochs = self._epochs(config)
        config = scaling.distorted(config, epochs, task.images, distortions)
        return self._in_space(scaling.shifted(config, epochs, self._side(config)))

    def _reshaped(self, config: Config, settled: float, deepen: bool) -> Config | None:
        """Pixels come before width: no network makes up for detail that it never sees."""
        task = self.proposer.task
        if deepen:
            config = self._in_space(scaling.deepened(config, self._side(config)))
        larger = self._sharpest(config, max(min(settled, scaling.MAX_SETTLED_EPOCHS), scaling.SETTLED_EPOCHS))
        enlarged = self._in_space(scaling.enlarged(larger, task.side, task.images))
        if self._allows(enlarged, scaling.SCARCE_EPOCHS):
            larger = enlarged
        # They are paid for with epochs, not with width.
        return self._widest(larger, settled if larger == config else min(settled, self._epochs(larger)))

    def _sharpest(self, config: Config, least_epochs: float) -> Config:
        sizes, side = self.proposer.space.parameters.get("image_size"), self._side(config)
        for size in sorted(size for size in sizes.options if size > side) if isinstance(sizes, Choice) else ():
            larger = self._in_space(scaling.deepened(config | {"image_size": size}, size))
            if not self._allows(larger, 0):  # a further stack costs parameters, and pixels alone do not
                larger = config | {"image_size": size}
            if not self._allows(larger, least_epochs):
                break
            config = larger
        return config

    def _widest(self, config: Config, least_epochs: float) -> Config | None:
        most = math.ceil(config["width"] * max(self._epochs(config) / least_epochs, 1))
        widths = scaling.widths(most, math.ceil(config["width"] / 2))
        candidates = (self._in_space(config | {"width": width}) for width in widths)
        return next((candidate for candidate in candidates if self._allows(candidate, least_epochs)), None)

    def _in_space(self, config: Config) -> Config:
        return {**self.proposer.task.fixed, **self.proposer.space.nearest(config)}

    def _epochs(self, config: Config) -> float:
        task = self.proposer.task
        return self.seconds / (self.proposer.workshop.image_seconds(task.design(config)) * task.images)

    def _side(self, config: Config) -> int:
        return max(self.proposer.task.design(config).graph.image[:2])

    def _allows(self, config: Config, least_epochs: float) -> bool:
        return (
            self._epochs(config) >= least_epochs and self.proposer.gate.excess(self.proposer.task.design(config)) <= 0
        )


def sized_by_timing(
    proposer: Proposer, config: Config, trained: float, most: float, distortions: Collection[str]
) -> Config:
    """For the whole machine and the time that is left, up to `most` seconds.

    The pace knows only small networks on a trial's share of the machine, so a guess is timed on all of it. That says
    little about another number of pixels, which gets a timing of its own.
    """
    shop = proposer.workshop

    def seconds() -> float:
        return max(min(shop.clock.left, most), 0.1)

    def sized(speedup: float) -> Config:
        return Sizer(proposer, seconds() * speedup).scaled(config, trained, distortions)

    speedup = shop.crew.lone_speedup
    timed: dict[object, float] = {}
    with suppress(JobFailed):  # the pace's word must do
        while True:
            guess = sized(speedup)
            design, pixels = proposer.task.design(guess), (guess.get("image_size"), guess.get("enlarge"))
            if pixels in timed:
                return guess if speedup <= timed[pixels] else sized(timed[pixels])
            if TIMED_STEPS * shop.step_seconds(design) / speedup > min(TIMING_SHARE * seconds(), MAX_TIMING_SECONDS):
                return guess
            speedup = timed[pixels] = _speedup(shop, design)
    return sized(speedup)


def _speedup(shop: Workshop, design: Design) -> float:
    """Of the whole machine over the pace. One burst of other work can spoil a timing, so a slow one is repeated."""

    def measured() -> float:
        return shop.step_seconds(design) / float(shop.crew.alone(lambda: Time(design), TIMING))

    first = measured()
    return max(first, measured()) if first < shop.crew.lone_speedup / 2 else first
