"""A probe in a worker: one pass through each backbone, kept in the worker's folder, and a head on what that gave."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from archfront.task import Numbers
from archfront.training.backbones import ACCELERATOR_BATCH, Backbone
from archfront.training.network import BACKBONE_BATCH, Network
from archfront.training.outcome import CrossValidated, CurvePoint, Outcome
from archfront.training.ridge import fitted_head
from archfront.workers.features import Digests, FeatureStore, Kept, stores_of
from archfront.workers.inference import extractor, kept_export, resized_input
from archfront.workers.jobs import DIGESTS_FILE, GROUPS_FILE, IMAGES_FILE, TARGETS_FILE, FitProbe, Staged
from archfront.workers.pauses import PausingClock
from archfront.workers.threads import THREADS

FIRST_OF_CLASS = 20
THREAD_BATCH = 8
PASS_SHARE = 0.9  # of a job's time, after which a pass ends with the images that it has


class Pass(NamedTuple):
    kept: Kept
    is_new: bool


@torch.no_grad()
def fit_probe(job: FitProbe, device: str, send: Callable[[Any], None]) -> Outcome:
    clock, graph, scored = PausingClock(Path()), job.design.graph, job.data.scored
    deadline, targets, digests = clock() + PASS_SHARE * job.within, np.load(TARGETS_FILE), np.load(DIGESTS_FILE)
    task, classes = graph.task, graph.shape(-1).channels
    rows = pass_order(job.data, strata := task.strata(targets), digests)[: job.images]

    def goes_on(place: int) -> bool:
        if not job.may_pass:
            raise LookupError("the features were lost when the run or its worker stopped")
        send(None)
        return place < scored or clock() < deadline

    stores = [*stores_of(graph).values()]
    order = partial(_missing, strata=strata[rows], scored=scored)
    passes = [_pass(store, rows, digests[rows], order, device, goes_on, clock) for store in stores]
    began, reached = clock(), np.logical_and.reduce([each.kept.found for each in passes])
    rows, place = rows[reached], "cpu" if device == "mps" else device  # which lacks some of the linear algebra
    taps = [
        tap.to(place)
        for store, (kept, _) in zip(stores, passes, strict=True)
        for tap in torch.from_numpy(kept.features if reached.all() else kept.features[reached]).split(
            [*store.layer.widths], 1
        )
    ]
    labels, groups = (torch.from_numpy(column[rows]).to(place) for column in (targets, np.load(GROUPS_FILE)))
    head = fitted_head(taps, labels, groups, classes, job.ridge, job.design.recipe.balance)
    image_seconds = sum(each.kept.image_seconds for each in passes)
    seconds = clock() - began + len(rows) * image_seconds
    held_out = task.activated(head.held_out).cpu().numpy()
    probabilities = task.indicators(targets, classes).astype(np.float16)  # for the images that the pass did not reach
    probabilities[rows] = held_out
    leverage = np.full(len(targets), np.nan, np.float32)
    leverage[rows] = head.leverage.cpu().numpy()
    return Outcome(
        {
            f"{len(graph.nodes) - 1}.{name}": getattr(head, name).contiguous().cpu().numpy()
            for name in ("weight", "bias")
        },
        [CurvePoint(seconds, len(rows) / len(targets), head.loss, None)],
        steps=1,
        step_seconds=image_seconds * all(each.is_new for each in passes),
        validation=held_out[:scored],
        cross_validated=CrossValidated(probabilities, leverage),
        note=f"cut short by the clock after {len(rows):,} images" if len(rows) < job.images else None,
        values={"images": len(rows), "cross_validated_loss": head.loss},
        exported=Network(graph).exported_backbones(kept_export) if job.export else {},
    )


def pass_order(data: Staged, strata: Numbers, digests: Digests) -> Numbers:
    """The scored images come first, so that any part of the images holds them. Then some of every class.

    The digests shuffle them, so that an update takes the part that has passed before.
    """
    first = np.arange(data.training, data.training + data.scored)
    rows = np.delete(np.arange(len(strata)), first)
    rows = rows[np.argsort(digests[rows], kind="stable")]
    return np.concatenate([first, rows[np.argsort(_ranks(strata[rows]).clip(max=FIRST_OF_CLASS), kind="stable")]])


def _ranks(strata: Numbers) -> Numbers:
    """How many of its class come before each."""
    by_class, ranks = np.argsort(strata, kind="stable"), np.empty(len(strata), np.intp)
    ranks[by_class] = np.arange(len(strata)) - np.searchsorted(strata[by_class], strata[by_class])
    return ranks


def _missing(found: NDArray[np.bool_], strata: Numbers, scored: int) -> Numbers:
    """The scored ones first. Should the clock end the pass, a class that is new has then caught up with the others."""
    places = np.flatnonzero(~found)
    ranks = _ranks(strata[places]) + np.bincount(strata, found)[strata[places]]
    shares = np.where((places < scored) | (ranks < FIRST_OF_CLASS), 0, ranks / np.bincount(strata)[strata[places]])
    return places[np.argsort(shares, kind="stable")]


def _pass(
    store: FeatureStore,
    rows: Numbers,
    digests: Digests,
    order: Callable[[NDArray[np.bool_]], Numbers],
    device: str,
    goes_on: Callable[[int], bool],
    clock: PausingClock,
) -> Pass:
    """Of the images whose features are not kept yet."""
    found, features, _ = kept = store.kept(digests)
    if not len(missing := order(found)) or not goes_on(missing[0]):
        return Pass(kept, False)
    extract = extractor(Backbone(store.layer, store.shape, Path(store.layer.file)), device)
    images, rates = np.load(IMAGES_FILE, mmap_mode="r"), []
    size = max(BACKBONE_BATCH, THREAD_BATCH * THREADS.allowed) if device == "cpu" else ACCELERATOR_BATCH
    for places in np.split(missing, range(size, len(missing), size)):
        if not goes_on(places[0]):
            break
        began = clock()
        features[places] = extract(resized_input(images[rows[places]], store.shape)).flatten(1).cpu().numpy()
        found[places] = True
        rates.append((clock() - began) / len(places))
    # A GPU takes seconds to choose its kernels, for the first batch and for a smaller last one.
    seconds, passed = float((np.median if device == "cpu" else np.min)(rates or [0])), missing[found[missing]]
    store.keep(digests[passed], features[passed], seconds)
    return Pass(Kept(found, features, seconds or kept.image_seconds), bool(rates))
