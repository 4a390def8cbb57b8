"""The features that a model's novelty is fitted on."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from archfront.model.novelty import Embedded
from archfront.training.network import Network, over_views
from archfront.training.outcome import Diverged
from archfront.workers.jobs import IMAGES_FILE, TARGETS_FILE, Embed
from archfront.workers.probing import kept_pass, pass_order
from archfront.workers.sharing import SharedBackbones, batches

KEPT_IMAGES, MIN_KEPT_IMAGES = 2000, 150  # of each sort, where a probe's pass has paid for them


@torch.no_grad()
def embedded(job: Embed, device: str, send: Callable[[Any], None]) -> Embedded:
    graph, targets, scored = job.model.graph, np.load(TARGETS_FILE), job.data.scored
    order, most = pass_order(job.data, targets), scored + max(KEPT_IMAGES, job.training)
    frozen = graph.frozen_before(graph.embedding)
    passes = [kept_pass(graph.backbones[at], graph.shape(graph.nodes[at].inputs[0]), most) for at in frozen]
    if (end := min((len(each.taps[0]) for each in passes), default=0)) >= min(scored + MIN_KEPT_IMAGES, len(order)):
        features = torch.cat([tap[:end] for each in passes for tap in each.taps], 1).numpy()
        return Embedded(features[scored:], targets[order[scored:end]], features[: min(scored, KEPT_IMAGES)])

    network, images, backbones = Network(graph), np.load(IMAGES_FILE, mmap_mode="r"), SharedBackbones(device)
    network.eval().to(device).load_weights(job.model.weights)
    evaluate, parts = backbones.evaluator(network, [graph.embedding]), []
    first, training = order[: min(scored, job.scored)], order[scored:][: job.training]
    for part in batches(len(rows := np.concatenate([first, training])), device, send):
        batch = images[rows[part]]
        parts.append(over_views(evaluate(batch, backbones.features(batch))[0], len(batch)))
    if not np.isfinite(np.square(features := torch.cat(parts).cpu().numpy()).sum()):
        raise Diverged("its features are too large")
    return Embedded(features[len(first) :], targets[training], features[: len(first)])
