"""Jobs, carried out in a worker process."""

import math
import os
import time
import timeit
from collections.abc import Callable
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch

from archfront.data.pictures import resized
from archfront.files import publish
from archfront.model.design import Design
from archfront.model.in_torch import TorchModel
from archfront.networks.graph import Graph
from archfront.networks.layers import Shape
from archfront.training import proof
from archfront.training.backbones import described
from archfront.training.devices import compute_type, device_name, find_devices, free_memory
from archfront.training.initialization import Memo
from archfront.training.loop import Samples, train
from archfront.training.network import Network
from archfront.training.outcome import Checkpoint, Outcome
from archfront.training.recipe import Recipe
from archfront.workers.embedding import embedded
from archfront.workers.features import FEATURES
from archfront.workers.inference import kept_export
from archfront.workers.jobs import (
    IMAGES_FILE,
    TARGETS_FILE,
    TIMED_STEPS,
    Collect,
    Describe,
    Embed,
    Explain,
    Export,
    FindDevices,
    FitProbe,
    Hardware,
    Job,
    Probe,
    Score,
    Staged,
    Time,
    TimePrediction,
    Train,
)
from archfront.workers.pauses import PausingClock
from archfront.workers.probing import fit_probe, pass_order
from archfront.workers.testing import tested
from archfront.workers.threads import THREADS

TIMED_MACS = 1e10  # of predictions: a fraction of a second
FLIPPED_IMAGES = 2000

_on_device: dict[Shape, Samples] = {}


@cache
def warm_up(device: str) -> None:
    """torch's first steps import and load for seconds, which no trial should be charged with."""
    if device == "cpu":
        torch.set_num_threads(1)
    else:
        proof.prove(device)
    _time(Design(proof.small_graph(), Recipe(batch_size=proof.IMAGES, optimizer="muon")), device)


def execute(job: Job, device: str, threads: int, supervisor: int, notify: Callable[[Any], None]) -> Any:
    """Jobs call `send(None)` between any two pieces of work, as a sign of life."""
    THREADS.begin(threads, supervisor)
    heard = -math.inf

    def send(note: Any) -> None:
        nonlocal heard
        THREADS.adapt()
        if note is not None or time.perf_counter() - heard >= 1:
            notify(note)
            heard = time.perf_counter()

    if device.startswith("cuda"):
        torch.cuda.set_device(device)  # or every worker would also open a context on the first GPU
    match job:
        case FindDevices(wanted):
            return find_devices(wanted)
        case Probe():
            warm_up(device)
            own = torch.device(device)
            return Hardware(device_name(own), free_memory(own), compute_type(own) == torch.bfloat16)
        case Time(design):
            return _time(design, device)
        case TimePrediction(graph):
            return _time_prediction(graph, device)
        case Train():
            return _train(job, device, send)
        case Describe(backbone, file):
            return described(backbone, Path(file), device, compute_type(torch.device(device)))
        case FitProbe():
            return fit_probe(job, device, send)
        case Export(saved, checked):  # on the processor, since a GPU's fp32 convolutions round more than a file may
            model = TorchModel(replace(saved, frozen_in=Path()))
            return model.outputs(checked), model.module.exported_backbones(kept_export)
        case Score():
            return tested(job, device, send)
        case Collect(known):
            return {path.name: path.read_bytes() for path in Path().glob(FEATURES) if path.name not in known}
        case Embed():
            return embedded(job, device, send)
        case Explain(saved, images, targets):
            return [*map(TorchModel(replace(saved, frozen_in=Path()), device).heat, images, targets)]


def _time(design: Design, device: str) -> float:
    size = design.recipe.batch_size
    images = torch.randint(256, (size, *design.graph.image), dtype=torch.uint8, device=device)
    classes = design.graph.shape(-1).channels
    targets = design.graph.task.decided(np.random.default_rng(0).random((size, classes), np.float32))
    samples = Samples(images, torch.from_numpy(targets).to(device))
    recipe = replace(design.recipe, epochs=TIMED_STEPS, seconds=None, lr_share=1)
    curve = train(design.graph, recipe, samples, on_point=lambda _: THREADS.adapt()).curve
    return float(np.diff([point.seconds for point in curve]).min())


def _time_prediction(graph: Graph, device: str) -> float:
    count = int(np.clip(TIMED_MACS / graph.macs, 2, 128))
    network, images = Network(graph).to(device), torch.randint(256, (count, *graph.image), dtype=torch.uint8)
    return min(timeit.repeat(lambda: network.probabilities(images).cpu(), THREADS.adapt, number=1, repeat=2)) / count


@lru_cache(maxsize=2)
def _mapped(shape: Shape) -> tuple[Samples, Memo]:
    # Mapped copy-on-write: torch wants a writable array, and nothing writes, so the workers share one copy.
    images = np.load(IMAGES_FILE, mmap_mode="c")
    if images.shape[1:] != shape:
        if not (path := Path(f"{shape}.npy")).exists():
            np.save(partial := Path(f"{os.getpid()}.npy"), resized(images, shape))
            publish(partial, path)
        images = np.load(path, mmap_mode="c")
    return Samples(torch.from_numpy(images), torch.from_numpy(np.load(TARGETS_FILE))), {}


def _samples(shape: Shape, device: str) -> tuple[Samples, Memo]:
    """A device holds them at one size only, which is what the estimate of a trial's memory counts."""
    samples, memo = _mapped(shape)
    if shape not in _on_device:
        _on_device.clear()
        _on_device[shape] = Samples(*(part.to(device) for part in samples))
    return _on_device[shape], memo


def _train(job: Train, device: str, send: Callable[[Any], None]) -> Outcome:
    clock = PausingClock(Path())
    received = checkpointed = clock()
    graph, recipe = job.design
    if device != "cpu" and recipe.seconds:  # choosing kernels for new shapes can take longer than a whole trial
        _time(job.design, device)
    (known, memo), end = _samples(graph.image, device), job.data.training
    validation = known.at(slice(end, end + job.data.scored))
    training = known if job.sees_validation else known.at(slice(end))
    watched = validation.at(slice(recipe.watched_of(job.data.scored)))
    if recipe.images_of(count := len(training.images)) < count:  # the same ones for every trial
        strata = graph.task.strata(training.targets.cpu().numpy())
        order = pass_order(Staged(count, 0), strata, np.random.default_rng(0).permutation(count))
        training, memo = training.at(torch.from_numpy(order[: recipe.training_images])), {}
    allowed = (recipe.seconds or math.inf) - (job.start.seconds if job.start else 0)
    seconds = max(min(allowed, job.within - (clock() - received)), min(recipe.seconds or 0.1, 0.1))

    def stepped(checkpoint: Callable[[], Checkpoint]) -> None:
        nonlocal checkpointed
        send(None)
        if clock() - checkpointed >= job.checkpoint_seconds:
            taken = checkpoint()
            if all(np.isfinite(array).all() for array in taken.weights.values()):  # or the last good one stays
                send(taken)
            checkpointed = clock()

    recipe = replace(recipe, seconds=seconds if seconds < math.inf else None)
    outcome = train(
        graph,
        recipe,
        training,
        watched,
        job.seed,
        job.give_up,
        send,
        stepped,
        memo,
        clock,
        job.start,
        job.validate_curve,
        job.teacher,
    )
    is_scored = len(watched.images) == job.data.scored
    if is_scored and not (job.flips or (job.export and graph.backbones)):
        return outcome
    network, images = Network(graph).to(device), validation.images[:FLIPPED_IMAGES]
    network.load_weights(outcome.weights)
    if not is_scored:
        scores = network.probabilities(validation.images, compute_type(images.device))
        outcome = replace(outcome, validation=scores.cpu().numpy())
    shown = (network.probabilities(images.flip(axes), compute_type(images.device)) for axes in job.flips)
    flipped = {axes: graph.task.decided(each.cpu().numpy()) for axes, each in zip(job.flips, shown, strict=True)}
    return replace(outcome, flipped=flipped, exported=network.exported_backbones(kept_export))
