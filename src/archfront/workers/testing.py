"""The test split through a front's models. A backbone that several of them share runs once."""

from collections.abc import Callable, Hashable, Sequence
from copy import copy
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from archfront.data.pictures import Pixels, resized
from archfront.model.in_torch import TorchModel
from archfront.model.saved import SavedModel
from archfront.networks.layers import Shape
from archfront.training.backbones import ACCELERATOR_BATCH, Backbone
from archfront.training.devices import compute_type
from archfront.training.network import as_input
from archfront.workers.inference import Batched, extractor, in_onnxruntime, resized_input
from archfront.workers.jobs import TEST_FILE

CLEAR_ODDS = {torch.bfloat16: 1.3, torch.float32: 1.1}
PROCESSOR_BATCH = 64

Probabilities = NDArray[np.float32]
Features = dict[Hashable, dict[int, Tensor]]  # of each distinct backbone, by tap


@torch.no_grad()
def tested(models: Sequence[SavedModel], device: str, send: Callable[[Any], None]) -> list[Probabilities]:
    """Each with the labels that it gives by itself in fp32."""
    images, size = np.load(TEST_FILE, mmap_mode="c"), PROCESSOR_BATCH if device == "cpu" else ACCELERATOR_BATCH
    backbones = _Backbones(device)
    predictors, parts = [_predictor(model, backbones, device) for model in models], []
    for at in range(0, len(images), size):
        send(None)
        features = backbones.features(batch := images[at : at + size])
        parts.append([predict(batch, features) for predict in predictors])
    return [np.concatenate(own) for own in zip(*parts, strict=True)]


class _Backbones:
    """They all read the image, or that and its mirror image."""

    def __init__(self, device: str) -> None:
        self._device = device
        self._modules: dict[tuple[str, Shape, int], Backbone] = {}

    def add(self, module: Backbone, views: int) -> Hashable:
        other = self._modules.get(key := (module.fingerprint, module.given, views), module)
        pairs = {pair for each in (module.layer, other.layer) for pair in zip(each.taps, each.widths, strict=True)}
        taps, widths = zip(*sorted(pairs), strict=True)
        self._modules[key] = copy(max(module, other, key=lambda each: each.layer.taps[-1]))
        self._modules[key].layer = replace(module.layer, taps=taps, widths=widths)
        return key

    @cached_property
    def _extractors(self) -> list[Batched]:
        return [extractor(module, self._device) for module in self._modules.values()]

    def features(self, images: Pixels) -> Features:
        found: Features = {}
        for (key, module), extract in zip(self._modules.items(), self._extractors, strict=True):
            x, layer = resized_input(images, module.given), module.layer
            joined = extract(torch.cat([x, x.flip(3)]) if key[2] > 1 else x)
            found[key] = dict(zip(layer.taps, joined.split([*layer.widths], 1), strict=True))
        return found


def _predictor(saved: SavedModel, backbones: _Backbones, device: str) -> Callable[[Pixels, Features], Probabilities]:
    graph = saved.graph
    if saved.int8 or not graph.backbones:
        run = in_onnxruntime(saved.int8) if saved.int8 else TorchModel(saved, device).probabilities
        return lambda images, _: run(resized(images, graph.image))
    model = TorchModel(replace(saved, frozen_in=Path()), device)
    modules: list[Any] = [*model.module.nodes]
    keys = {number: backbones.add(modules[number], graph.nodes[number].views) for number in graph.backbones}

    def predict(images: Pixels, features: Features) -> Probabilities:
        @cache
        def value(number: int) -> Tensor:
            if number in keys:
                return torch.cat([features[keys[number]][tap] for tap in graph.backbones[number].taps], 1)
            if number:
                return modules[number](*map(value, graph.nodes[number].inputs))
            return as_input(torch.from_numpy(resized(images, graph.image)).to(device))

        found = value(len(modules) - 1).softmax(1).cpu().numpy()
        value.cache_clear()
        # bfloat16 and the rounding of shared pixels can change only a label that was nearly a tie.
        second, first = np.sort(found)[:, -2:].T
        if (close := first < CLEAR_ODDS[compute_type(torch.device(device))] * second).any():
            found[close] = model.probabilities(resized(images[close], graph.image))
        return found

    return predict
