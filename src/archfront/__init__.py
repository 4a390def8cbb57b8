"""Labelled images and a time budget in; a front of trained classifiers out, each ready to ship."""

import os
import time
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

from archfront.errors import InputError, SearchError

if TYPE_CHECKING:
    from archfront.model.model import Model
    from archfront.runs.run import Run

__all__ = ["InputError", "SearchError", "load", "resume", "search"]

# The imports wait inside the functions, so that `archfront.optimize` and the command start without them.


def search(
    data: Any,
    *,
    budget: str | float | timedelta | None = None,
    trials: int | None = None,
    epochs: float | None = None,
    out: str | os.PathLike[str] | None = None,
    space: str | os.PathLike[str] = "auto",
    objectives: str | Sequence[str] | None = None,
    limits: Sequence[str] = (),
    optimizer: str | None = None,
    backbones: Sequence[str | os.PathLike[str]] = (),
    pretrained: bool = True,
    seed: int = 0,
    test: Any = None,
    flip: bool = True,
    pictures: bool = True,
    image_size: int | tuple[int, int] | None = None,
    device: str = "auto",
    workers: int | None = None,
    cluster: Any = None,
    progress: bool = True,
    **hints: Any,
) -> "Run":
    """Search networks for `data`: a path, a pair (images, labels), or a sequence of (image, label).

    The options are those of `archfront search`; a `budget` given as a number is seconds, and `cluster` may be a
    Dask client. `hints` are the options for reading the data, such as `label_column` and `guess_groups`.
    """
    started = time.monotonic()
    from archfront.data.listing import Hints
    from archfront.data.request import Request
    from archfront.progress import displayed
    from archfront.searching import api
    from archfront.searching.spec import Options
    from archfront.workers.pool import Resources

    request = Request(data, test, Hints(**hints), [image_size] if isinstance(image_size, int) else image_size, seed)
    options = Options(
        space, objectives, limits, optimizer, trials, epochs, flip, budget, backbones, pretrained, pictures
    )
    with displayed(progress, cluster) as observer:
        resources = Resources(device, workers, cluster, started)
        return api.search(request, options, resources, None if out is None else Path(out), observer)


def resume(
    run: str | os.PathLike[str],
    *,
    budget: str | float | timedelta | None = None,
    trials: int | None = None,
    data: Any = None,
    test: Any = None,
    device: str | None = None,
    workers: int | None = None,
    cluster: Any = None,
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
    with displayed(progress, cluster) as observer:
        api.resume(opened, budget, trials, data, test, Resources(device or "", workers, cluster, started), observer)
    return opened


def load(path: str | os.PathLike[str], device: str = "cpu", trial: int | None = None) -> "Model":
    """A run's model or that `trial` of its front, a model folder, or an ONNX file that archfront wrote."""
    from archfront.model.opening import in_torch
    from archfront.runs.picking import picked

    return in_torch(picked(Path(path), trial), device)
