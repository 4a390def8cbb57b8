"""The functions that make a model. Each returns its run."""

import os
import time
from collections.abc import Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Unpack

from archfront.api.arguments import Place, Reading, Size, as_path, request_of, with_reading

if TYPE_CHECKING:
    from archfront.runs.run import Run

Budget = str | float | timedelta  # a number is seconds


@with_reading
def search(
    data: Any,
    *,
    budget: Budget | None = None,
    trials: int | None = None,
    epochs: float | None = None,
    out: Place | None = None,
    from_run: Place | None = None,
    space: Place = "auto",
    objectives: str | Sequence[str] | None = None,
    limits: Sequence[str] = (),
    optimizer: str | None = None,
    backbones: Sequence[Place] = (),
    pretrained: bool = True,
    pictures: bool = True,
    seed: int = 0,
    test: Any = None,
    flip: bool = True,
    image_size: Size | None = None,
    device: str = "auto",
    workers: int | None = None,
    cluster: Any = None,
    allow_unencrypted: bool = False,
    progress: bool = True,
    **reading: Unpack[Reading],
) -> "Run":
    """Search networks for `data`: a path, a table, a pair (images, labels), or a sequence of (image, label).

    With `from_run`, update that run's models for it. `cluster` may be a Dask client.
    """
    started = time.monotonic()
    from archfront.progress import displayed
    from archfront.searching import api
    from archfront.searching.spec import Options
    from archfront.workers.pool import Resources

    request, folder = request_of(data, test, image_size, seed, reading), None if out is None else as_path(out)
    options = Options(
        space, objectives, limits, optimizer, trials, epochs, flip, budget, backbones, pretrained, pictures
    )
    with displayed(progress, cluster, allow_unencrypted) as observer:
        resources = Resources(device, workers, cluster, started, allow_unencrypted)
        if from_run is None:
            return api.search(request, options, resources, folder, observer)
        return api.update(as_path(from_run), request, options, resources, folder, observer)


def resume(
    run: Place,
    *,
    budget: Budget | None = None,
    trials: int | None = None,
    data: Any = None,
    test: Any = None,
    device: str | None = None,
    workers: int | None = None,
    cluster: Any = None,
    allow_unencrypted: bool = False,
    progress: bool = True,
) -> "Run":
    """Finish an interrupted search, after adding `budget` and `trials` to it.

    `data` and `test` are needed if they have moved, or came from memory.
    """
    started = time.monotonic()
    from archfront.progress import displayed
    from archfront.runs.run import Run
    from archfront.searching import api
    from archfront.workers.pool import Resources

    opened = Run(run)
    with displayed(progress, cluster, allow_unencrypted) as observer:
        api.resume(
            opened,
            budget,
            trials,
            data,
            test,
            Resources(device or "", workers, cluster, started, allow_unencrypted),
            observer,
        )
    return opened


@with_reading
def train(
    source: Place,
    *,
    trial: int | None = None,
    data: Any = None,
    budget: Budget | None = None,
    epochs: float | None = None,
    out: Place | None = None,
    checkpoint_every: Budget = "30s",
    seed: int = 0,
    test: Any = None,
    flip: bool = True,
    image_size: Size | None = None,
    device: str = "auto",
    cluster: Any = None,
    allow_unencrypted: bool = False,
    progress: bool = True,
    **reading: Unpack[Reading],
) -> "Run":
    """Train one network fully: that of a run, of a network file, or of a name from `presets`."""
    started = time.monotonic()
    from archfront.progress import displayed
    from archfront.searching import api
    from archfront.searching.origins import origin_of
    from archfront.searching.spec import Options
    from archfront.workers.pool import Resources

    origin = origin_of(os.fspath(source), trial, request_of(data, test, image_size, seed, reading))
    options, resources = (
        Options(epochs=epochs, flip=flip, budget=budget),
        Resources(device, None, cluster, started, allow_unencrypted),
    )
    with displayed(progress, cluster, allow_unencrypted) as observer:
        return api.train(origin, options, checkpoint_every, resources, None if out is None else as_path(out), observer)


@with_reading
def tune(
    source: Place,
    *,
    trial: int | None = None,
    data: Any = None,
    budget: Budget | None = None,
    trials: int | None = None,
    epochs: float | None = None,
    out: Place | None = None,
    space: Place = "skippy-schedule",
    objectives: str | Sequence[str] | None = None,
    optimizer: str | None = None,
    seed: int = 0,
    test: Any = None,
    flip: bool = True,
    image_size: Size | None = None,
    device: str = "auto",
    workers: int | None = None,
    cluster: Any = None,
    allow_unencrypted: bool = False,
    progress: bool = True,
    **reading: Unpack[Reading],
) -> "Run":
    """Search the training schedule of one such network."""
    started = time.monotonic()
    from archfront.progress import displayed
    from archfront.searching import api
    from archfront.searching.origins import origin_of
    from archfront.searching.spec import Options
    from archfront.workers.pool import Resources

    origin = origin_of(os.fspath(source), trial, request_of(data, test, image_size, seed, reading), from_scratch=True)
    options = Options(space, objectives, (), optimizer, trials, epochs, flip, budget)
    with displayed(progress, cluster, allow_unencrypted) as observer:
        resources = Resources(device, workers, cluster, started, allow_unencrypted)
        return api.tune(origin, options, resources, None if out is None else as_path(out), observer)


def ensemble(
    run: Place, *, top: int = 10, greedy: bool = False, out: Place | None = None, progress: bool = True
) -> "Run":
    """Average the best networks of a run into one model, without retraining."""
    from archfront.progress import displayed
    from archfront.runs.run import Run
    from archfront.searching.ensembling import make_ensemble

    with displayed(progress) as observer:
        return make_ensemble(Run(run), top, greedy, None if out is None else as_path(out), observer)
