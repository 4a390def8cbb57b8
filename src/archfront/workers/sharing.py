"""Images through several models at once. A backbone that they share runs once, by what is fastest on the device."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from archfront.data.pictures import Pixels, resized
from archfront.networks.layers import Shape
from archfront.task import Numbers
from archfront.training.backbones import ACCELERATOR_BATCH, Backbone
from archfront.training.network import Network, as_input
from archfront.workers.features import Digests, FeatureStore, Kept
from archfront.workers.inference import Batched, extractor, resized_input

PROCESSOR_BATCH = 64
MAX_KEPT_VALUES = 2**27  # of one backbone's features, which are in memory meanwhile

Features = dict[Hashable, dict[int, Tensor]]  # of each distinct backbone, by tap


def batches(count: int, device: str, send: Callable[[Any], None]) -> Iterator[slice]:
    """With a sign of life before each."""
    for at in range(0, count, size := PROCESSOR_BATCH if device == "cpu" else ACCELERATOR_BATCH):
        send(None)
        yield slice(at, at + size)


class SharedBackbones:
    """They all read the image, or that and its mirror image. Each skips the images that it has had before."""

    def __init__(self, device: str, images: Pixels, digests: Digests, rows: Numbers) -> None:
        self._device, self._images, self._rows, self._digests = device, images, rows, digests[rows]
        self._extractors: dict[Hashable, Batched] = {}
        self._modules: dict[tuple[str, Shape, int], Backbone] = {}

    def _add(self, module: Backbone, views: int) -> Hashable:
        other = self._modules.get(key := (module.fingerprint, module.given, views), module)
        pairs = {pair for each in (module.layer, other.layer) for pair in zip(each.taps, each.widths, strict=True)}
        taps, widths = zip(*sorted(pairs), strict=True)
        self._modules[key] = copy(max(module, other, key=lambda each: each.layer.taps[-1]))
        self._modules[key].layer = replace(module.layer, taps=taps, widths=widths)
        return key

    def evaluator(self, network: Network, wanted: Sequence[int]) -> Callable[[Pixels, Features], list[Tensor]]:
        """It gives the values of the `wanted` nodes, for some images and their `features`."""
        graph = network.graph
        needed = graph.needed_for(wanted, given=graph.backbones)
        keys = {
            number: self._add(module, graph.nodes[number].views)
            for number, module in enumerate(network.nodes)
            if number in needed and isinstance(module, Backbone)
        }

        def values(images: Pixels, features: Features) -> list[Tensor]:
            known = {
                number: torch.cat([features[key][tap] for tap in graph.backbones[number].taps], 1)
                for number, key in keys.items()
            }
            if 0 in needed:
                known[0] = as_input(torch.from_numpy(resized(images, graph.image)).to(self._device))
            return network.values(wanted, known)

        return values

    @cached_property
    def _stores(self) -> dict[tuple[Hashable, int], tuple[FeatureStore, Kept, list[int]]]:
        """For each backbone and view, with the places that are filled since."""
        stores = {
            (key, view): FeatureStore(module.layer, module.given, Path(), key[0], bool(view))
            for key, module in self._modules.items()
            for view in range(key[2])
            if len(self._digests) * sum(module.layer.widths) <= MAX_KEPT_VALUES
        }
        return {key: (store, store.kept(self._digests), []) for key, store in stores.items()}

    def features(self, part: slice) -> Features:
        """Of each part of the rows in turn."""
        found: Features = {}
        for key, module in self._modules.items():
            joined = torch.cat([self._of_view(key, view, part) for view in range(key[2])])
            found[key] = dict(zip(module.layer.taps, joined.split([*module.layer.widths], 1), strict=True))
        return found

    def keep(self) -> None:
        for store, kept, filled in self._stores.values():
            store.keep(self._digests[filled], kept.features[filled])

    def _of_view(self, key: tuple[str, Shape, int], view: int, part: slice) -> Tensor:
        def extracted(places: Numbers | slice) -> Tensor:
            if key not in self._extractors:
                self._extractors[key] = extractor(self._modules[key], self._device)
            x = resized_input(self._images[self._rows[places]], key[1])
            return self._extractors[key](x.flip(3) if view else x)

        if (key, view) not in self._stores:
            return extracted(part)
        _, (found, features, _), filled = self._stores[key, view]
        if not found[part].all():  # a whole batch, from later parts too: a few images would leave threads idle
            places = np.flatnonzero(~found)[: part.stop - part.start]
            features[places], found[places] = extracted(places).flatten(1).cpu().numpy(), True
            filled += places.tolist()
        return torch.from_numpy(features[part]).to(self._device)[:, :, None, None]
