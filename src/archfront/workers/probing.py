"""A probe in a worker: one pass through each backbone, kept in the worker's folder, and a head on what that gave."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from archfront.networks import layers
from archfront.networks.layers import Shape
from archfront.training.backbones import ACCELERATOR_BATCH, Backbone
from archfront.training.network import BACKBONE_BATCH, Network
from archfront.training.outcome import CrossValidated, CurvePoint, Outcome
from archfront.training.ridge import fitted_head
from archfront.workers.inference import extractor, kept_export, resized_input
from archfront.workers.jobs import GROUPS_FILE, IMAGES_FILE, TARGETS_FILE, FitProbe, Staged
from archfront.workers.pauses import PausingClock

FIRST_OF_CLASS = 20
THREAD_BATCH = 8
PASS_SHARE = 0.9  # of a job's time, after which a pass ends with the images that it has


class Pass(NamedTuple):
    taps: list[Tensor]
    image_seconds: float
    is_new: bool


@torch.no_grad()
def fit_probe(job: FitProbe, device: str, send: Callable[[Any], None]) -> Outcome:
    clock, graph, scored = PausingClock(Path()), job.design.graph, job.data.scored
    deadline, targets = clock() + PASS_SHARE * job.within, np.load(TARGETS_FILE)
    rows = pass_order(job.data, targets)

    def goes_on(done: int) -> bool:
        if not job.may_pass:
            raise LookupError("the features were lost when the run or its worker stopped")
        send(None)
        return done < scored or clock() < deadline

    passes = [
        _pass(layer, graph.shape(graph.nodes[number].inputs[0]), rows[: job.images], device, goes_on, clock)
        for number, layer in graph.backbones.items()
    ]
    began, rows = clock(), rows[: min(len(each.taps[0]) for each in passes)]
    place = "cpu" if device == "mps" else device  # which lacks some of the linear algebra
    taps = [tap[: len(rows)].to(place) for each in passes for tap in each.taps]
    labels, groups = (torch.from_numpy(column[rows]).long().to(place) for column in (targets, np.load(GROUPS_FILE)))
    head = fitted_head(taps, labels, groups, graph.shape(-1).channels, job.ridge, job.design.recipe.balance)

    shares = 1 / labels.bincount()[labels] if job.design.recipe.balance else torch.ones(len(rows), device=place)
    loss = float(F.cross_entropy(head.held_out, labels, reduction="none") @ shares / shares.sum())
    seconds = clock() - began + len(rows) * sum(each.image_seconds for each in passes)
    probabilities = np.zeros((len(targets), graph.shape(-1).channels), np.float16)
    probabilities[np.arange(len(targets)), targets] = 1  # for the images that the pass did not reach
    probabilities[rows] = head.held_out.softmax(1).cpu().numpy()
    leverage = np.full(len(targets), np.nan, np.float32)
    leverage[rows] = head.leverage.cpu().numpy()
    return Outcome(
        {
            f"{len(graph.nodes) - 1}.{name}": getattr(head, name).contiguous().cpu().numpy()
            for name in ("weight", "bias")
        },
        [CurvePoint(seconds, len(rows) / len(targets), loss, None)],
        steps=1,
        step_seconds=passes[0].image_seconds if len(passes) == 1 and passes[0].is_new else 0,
        validation=head.held_out[:scored].softmax(1).cpu().numpy(),
        cross_validated=CrossValidated(probabilities, leverage),
        note=f"cut short by the clock after {len(rows):,} images" if len(rows) < job.images else None,
        values={"images": len(rows), "cross_validated_loss": loss},
        exported=Network(graph).exported_backbones(kept_export) if job.export else {},
    )


def pass_order(data: Staged, targets: NDArray[np.intp]) -> NDArray[np.intp]:
    """The scored images come first, so that any part of the images holds them."""
    first = np.arange(data.training, data.training + data.scored)
    return np.concatenate([first, _rare_first(np.delete(np.arange(len(targets)), first), targets)])


def _rare_first(rows: NDArray[np.intp], targets: NDArray[np.intp]) -> NDArray[np.intp]:
    """Shuffled, but with some images of every class ahead of the rest."""
    rows = np.random.default_rng(0).permutation(rows)
    by_class = np.argsort(targets[rows], kind="stable")
    labels, ranks = targets[rows[by_class]], np.empty(len(rows), np.intp)
    ranks[by_class] = np.arange(len(rows)) - np.searchsorted(labels, labels)
    return rows[np.argsort(ranks.clip(max=FIRST_OF_CLASS), kind="stable")]


def kept_pass(layer: layers.Backbone, shape: Shape, images: int) -> Pass:
    """For the first images in `pass_order`, as far as they have been through the backbone."""
    with suppress(FileNotFoundError, KeyError), np.load(_path(layer, shape)) as kept:
        return Pass([torch.from_numpy(kept[str(tap)][:images]) for tap in layer.taps], float(kept["seconds"]), False)
    return Pass([torch.empty(0, width) for width in layer.widths], 0, False)


def _path(layer: layers.Backbone, shape: Shape) -> Path:
    return Path(f"features-{layer.digest:.16}-{shape}.npz")


def _pass(
    layer: layers.Backbone,
    shape: Shape,
    rows: NDArray[np.intp],
    device: str,
    goes_on: Callable[[int], bool],
    clock: PausingClock,
) -> Pass:
    """It goes on from the features that are kept, since every job takes the images in the same order."""
    earlier = (kept := kept_pass(layer, shape, len(rows))).taps
    if len(earlier[0]) == len(rows):
        return kept
    features, start = torch.empty(len(rows), sum(layer.widths)), len(earlier[0])
    features[:start] = torch.cat(earlier, 1)
    extract, images = extractor(Backbone(layer, shape, Path(layer.file)), device), np.load(IMAGES_FILE, mmap_mode="r")
    size, done, rates = ACCELERATOR_BATCH, start, []
    if device == "cpu":
        size = max(BACKBONE_BATCH, THREAD_BATCH * torch.get_num_threads())
    while done < len(rows) and goes_on(done):
        began, batch = clock(), images[rows[done : done + size]]
        features[done : done + size] = extract(resized_input(batch, shape)).flatten(1)
        done += len(batch)
        rates.append((clock() - began) / len(batch))
    # A GPU takes seconds to choose its kernels, for the first batch and for a smaller last one.
    seconds = float((np.median if device == "cpu" else np.min)(rates or [0]))
    result = Pass([*features[:done].split([*layer.widths], 1)], seconds, done > start)
    arrays: dict[str, Any] = {str(at): tap.numpy() for at, tap in zip(layer.taps, result.taps, strict=True)}
    np.savez(partial := Path(f"{os.getpid()}.npz"), **arrays, seconds=result.image_seconds)
    partial.replace(_path(layer, shape))
    return result
