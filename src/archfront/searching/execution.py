"""Jobs, carried out in a worker process."""

import math
import os
import time
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch

from archfront.data.pictures import resized
from archfront.model.model import Model
from archfront.networks.graph import Graph
from archfront.networks.layers import Conv, Dense, Features, Shape
from archfront.searching.designs import Design
from archfront.searching.jobs import Checkpoint, Hardware, Job, Predict, Probe, Staged, Time, Train
from archfront.training.devices import compute_type, find_devices, free_memory
from archfront.training.initialization import Memo
from archfront.training.loop import Samples, train
from archfront.training.network import Network
from archfront.training.outcome import Outcome
from archfront.training.recipe import Recipe

TIMED_STEPS = 4
PREDICTED_AT_ONCE = 1024


def execute(job: Job, device: str, threads: int, send: Callable[[Any], None]) -> Any:
    torch.set_num_threads(threads)
    match job:
        case Probe(wanted):
            return _probe(wanted)
        case Time(design):
            return _time(design, device)
        case Train():
            return _train(job, device, send)
        case Predict(saved, given):
            model, images = Model(saved, device), np.load(given, mmap_mode="c") if isinstance(given, Path) else given
            chunks = (images[at : at + PREDICTED_AT_ONCE] for at in range(0, len(images), PREDICTED_AT_ONCE))
            return np.concatenate([model.probabilities(resized(chunk, saved.graph.image)) for chunk in chunks])


def _probe(wanted: str) -> Hardware:
    names = find_devices(wanted)
    # torch's first optimiser step imports for a second or two. That is better spent while the data is being read.
    graph = Graph(Shape(4, 4, 1))
    graph.chain(0, Conv(2, (1, 1)), Features("mean"), Dense(2))
    _time(Design(graph, Recipe(batch_size=2, optimizer="muon")), "cpu")
    devices = [torch.device(name) for name in names]
    memories = [memory for device in devices if (memory := free_memory(device))]
    return Hardware(names, min(memories, default=None), compute_type(devices[0]) == torch.bfloat16)


def _time(design: Design, device: str) -> float:
    size = design.recipe.batch_size
    images = torch.randint(256, (size, *design.graph.image), dtype=torch.uint8, device=device)
    samples = Samples(images, torch.arange(size, device=device) % 2)
    curve = train(design.graph, replace(design.recipe, epochs=TIMED_STEPS, seconds=None), samples).curve
    return float(np.diff([point.seconds for point in curve]).min())


@lru_cache(maxsize=2)
def _samples(data: Staged, shape: Shape, device: str) -> tuple[Samples, Memo]:
    # Mapped copy-on-write: torch wants a writable array, and nothing writes, so the workers share one copy.
    images = np.load(data.images, mmap_mode="c")
    if images.shape[1:] != shape:
        path = data.images.with_name(f"{shape}.npy")
        if not path.exists():
            np.save(partial := path.with_name(f"{os.getpid()}.npy"), resized(images, shape))
            partial.replace(path)
        images = np.load(path, mmap_mode="c")
    return Samples(torch.from_numpy(images).to(device), torch.from_numpy(np.load(data.targets)).long().to(device)), {}


def _train(job: Train, device: str, send: Callable[[Any], None]) -> Outcome:
    received = checkpointed = time.monotonic()
    graph, recipe = job.design
    (training, memo), validation = _samples(job.data, graph.image, device), None
    if job.validate:
        end = job.data.training
        validation = Samples(*(part[end : end + job.data.scored] for part in training))
        training = Samples(*(part[:end] for part in training))
    seconds = min(recipe.seconds or math.inf, max(job.within - (time.monotonic() - received), 0.1))

    def checkpoint(network: Network, epochs: float) -> None:
        nonlocal checkpointed
        if time.monotonic() - checkpointed >= job.checkpoint_seconds:
            weights = network.weights()
            if all(np.isfinite(array).all() for array in weights.values()):  # or the last good one stays
                send(Checkpoint(weights, epochs, time.monotonic() - received))
            checkpointed = time.monotonic()

    recipe = replace(recipe, seconds=seconds if seconds < math.inf else None)
    return train(
        graph, recipe, training, validation, job.seed, job.give_up, send if job.watched else None, checkpoint, memo
    )
