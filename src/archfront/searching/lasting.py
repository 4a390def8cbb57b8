"""A long training, which outlives its worker by going on from the last checkpoint."""

from collections.abc import Callable
from dataclasses import replace

from archfront.searching.workshop import Workshop
from archfront.training.outcome import Checkpoint, CurvePoint, Outcome
from archfront.workers.jobs import Died, Train

MIN_SECONDS = 1  # after an interruption, however late: the learning rate has yet to reach zero


def train_lasting(
    shop: Workshop, job: Train, on_checkpoint: Callable[[Checkpoint], object], on_point: Callable[[CurvePoint], None]
) -> Outcome:
    """It ends `job.within` seconds from now on the budget's clock."""
    last, end = job.start, shop.clock.elapsed + job.within

    def note(content: Checkpoint | CurvePoint) -> None:
        nonlocal last
        if isinstance(content, Checkpoint):
            last = content
            on_checkpoint(content)
        else:
            on_point(content)

    def attempt() -> Train:
        return replace(job, within=max(end - shop.clock.elapsed, MIN_SECONDS), start=last)

    while True:
        before = last
        try:
            return shop.crew.alone(attempt, shop.watch(job.design, max(job.within, MIN_SECONDS)), note)
        except Died:
            if last is before:  # it gets nowhere
                raise
