"""The features that a model's novelty is fitted on."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from archfront.model.novelty import Embedded
from archfront.training.network import Network, over_views
from archfront.training.outcome import Diverged
from archfront.workers.features import stores_of
from archfront.workers.jobs import DIGESTS_FILE, IMAGES_FILE, TARGETS_FILE, Embed
from archfront.workers.probing import pass_order
from archfront.workers.sharing import SharedBackbones, batches

KEPT_IMAGES, MIN_KEPT_IMAGES = 2000, 150  # of each sort, where a probe's pass has paid for them


@torch.no_grad()
def embedded(job: Embed, device: str, send: Callable[[Any], None]) -> Embedded:
    graph, digests, scored = job.model.graph, np.load(DIGESTS_FILE), job.data.scored
    strata = graph.task.strata(np.load(TARGETS_FILE))
    order, stores = pass_order(job.data, strata, digests), stores_of(graph)
    rows = order[: scored + max(KEPT_IMAGES, job.training)]
    if passes := [stores[number].kept(digests[rows]) for number in graph.frozen_before(graph.embedding)]:
        found = np.logical_and.reduce([each.found for each in passes])
        if found[:scored].all() and found.sum() >= min(scored + MIN_KEPT_IMAGES, len(order)):
            kept = np.hstack([each.features[found] for each in passes])
            return Embedded(kept[scored:], strata[rows[found][scored:]], kept[: min(scored, KEPT_IMAGES)])

    first, training = order[: min(scored, job.scored)], order[scored:][: job.training]
    rows = np.concatenate([first, training])
    network, images = Network(graph), np.load(IMAGES_FILE, mmap_mode="r")
    backbones = SharedBackbones(device, images, digests, rows)
    network.eval().to(device).load_weights(job.model.weights)
    evaluate, parts = backbones.evaluator(network, [graph.embedding]), []
    for part in batches(len(rows), device, send):
        batch = images[rows[part]]
        parts.append(over_views(evaluate(batch, backbones.features(part))[0], len(batch)))
    if not np.isfinite(np.square(features := torch.cat(parts).cpu().numpy()).sum()):
        raise Diverged("its features are too large")
    return Embedded(features[len(first) :], strata[training], features[: len(first)])
