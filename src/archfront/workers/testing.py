"""The test split through a front's models."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from archfront.data.pictures import Pixels, resized
from archfront.model.in_torch import TorchModel
from archfront.model.saved import SavedModel
from archfront.networks.layers import Shape
from archfront.training.devices import compute_type
from archfront.training.network import over_views
from archfront.training.outcome import Outputs
from archfront.workers.inference import in_onnxruntime, quickly_resized
from archfront.workers.jobs import TEST_DIGESTS_FILE, TEST_FILE, Score
from archfront.workers.sharing import Features, SharedBackbones, batches

CLEAR_ODDS = {torch.bfloat16: 1.3, torch.float32: 1.1}

Sized = Callable[[Shape], Pixels]  # a batch at a network's size
Predictor = Callable[[Pixels, Sized, Features], Outputs]


@torch.no_grad()
def tested(job: Score, device: str, send: Callable[[Any], None]) -> list[Outputs]:
    """Each with the labels that it gives by itself in fp32."""
    images, digests = np.load(TEST_FILE, mmap_mode="r"), np.load(TEST_DIGESTS_FILE)
    rows = np.arange(len(images)) if job.rows is None else np.array(job.rows)
    backbones = SharedBackbones(device, images, digests, rows)
    predictors, parts = [_predictor(model, backbones, device) for model in job.models], []
    for part in batches(len(rows), device, send):
        batch, features = images[rows[part]], backbones.features(part)
        sized = cache(partial(resized, batch))  # for a small network, that takes longer than its pass
        parts.append([predict(batch, sized, features) for predict in predictors])
    backbones.keep()
    return [*map(Outputs.joined, zip(*parts, strict=True))]


def _predictor(saved: SavedModel, backbones: SharedBackbones, device: str) -> Predictor:
    graph = saved.graph
    if saved.int8:
        session = in_onnxruntime(saved.int8)
        return lambda _, sized, __: Outputs(*session.outputs(sized(graph.image)))
    model = TorchModel(replace(saved, frozen_in=Path()), device)
    if not graph.backbones:
        return lambda _, sized, __: model.outputs(sized(graph.image))
    evaluate = backbones.evaluator(model.module, [len(graph.nodes) - 1, graph.embedding])

    def predict(images: Pixels, _: Sized, features: Features) -> Outputs:
        logits, embeddings = evaluate(images, features)
        found = graph.task.activated(saved.sharpness * logits).cpu().numpy()
        # bfloat16 and the rounding of shared pixels can change only a label that was nearly a tie.
        clear = saved.sharpness * np.log(CLEAR_ODDS[compute_type(torch.device(device))])
        if (close := graph.task.margins(found, saved.thresholds) < clear).any():
            found[close] = model.outputs(resized(images[close], graph.image)).probabilities
        return model.with_novelty(
            quickly_resized(images, graph.image).numpy(), over_views(embeddings, len(images)), found
        )

    return predict
