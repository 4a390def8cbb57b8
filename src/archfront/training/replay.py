"""A training step as one CUDA graph. Launching a small network's kernels one by one takes longer than running them."""

from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor

from archfront.networks.graph import Graph

EAGER_STEPS = 2  # in which the optimiser's state and the libraries' plans come to be
# Their steps are known never to wait for the device. Another architecture's might, which would fail the capture.
REPLAYED_BACKBONES = (
    "convnext_",
    "efficientnet_b",
    "mobilenetv3_",
    "mobilenetv4_conv",
    "resnet",
    "vit_small",
    "vit_base",
)

Step = Callable[[Tensor], None]


def is_replayable(graph: Graph) -> bool:
    return all(layer.architecture.startswith(REPLAYED_BACKBONES) for layer in graph.backbones.values())


class Replayed:
    """`step` must never wait for the device, and must change tensors only in place."""

    def __init__(self, step: Step) -> None:
        self._step, self._calls = step, 0
        self._graph, self._done = torch.cuda.CUDAGraph(), torch.cuda.Event()

    def __call__(self, rows: Tensor) -> None:
        self._calls += 1
        own, usual = _capturing_stream(rows.device), torch.cuda.current_stream(rows.device)
        if self._calls <= EAGER_STEPS:
            own.wait_stream(usual)
            with torch.cuda.stream(own):
                self._step(rows)
            usual.wait_stream(own)
            return
        if self._calls == EAGER_STEPS + 1:
            self._rows = rows.clone()
            with torch.cuda.graph(self._graph, stream=own):
                self._step(self._rows)
        self._rows.copy_(rows)
        self._graph.replay()
        # The schedule follows the clock, so the host stays at most one step ahead of the device.
        self._done.synchronize()
        self._done.record(usual)


@cache
def _capturing_stream(device: torch.device) -> torch.cuda.Stream:
    """One for all trainings, since each stream keeps memory of its own."""
    return torch.cuda.Stream(device)
