"""Many images through trained weights, by what is fastest on the device.

On a processor without bfloat16, backbones run in onnxruntime, which fuses their normalisations and activations.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from archfront.model.model import Model
from archfront.training.backbones import Backbone
from archfront.training.devices import compute_type
from archfront.training.outcome import Exported

CLEAR_ODDS = 1.3

Batched = Callable[[Tensor], Tensor]


def extractor(backbone: Backbone, device: str) -> Batched:
    """From uint8 N x C x H x W to its taps' features, side by side."""
    dtype = compute_type(place := torch.device(device))
    if device == "cpu" and dtype == torch.float32:
        run = _in_onnxruntime(backbone.exported())
        return lambda images: run(images.contiguous() / 255).flatten(1)
    backbone.eval().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def features(images: Tensor) -> Tensor:
        with torch.autocast(place.type, torch.bfloat16, enabled=dtype == torch.bfloat16):
            return backbone(images.to(device) / 255).flatten(1)

    return features


def predictor(model: Model, exported: Exported, device: str) -> Batched:
    """From uint8 N x H x W x C to probabilities, with the labels that fp32 gives."""
    dtype = compute_type(torch.device(device)) if exported else torch.float32
    if exported and device == "cpu" and dtype == torch.float32:
        from archfront.model.onnx_graph import onnx_model

        return _in_onnxruntime(onnx_model(model.saved.graph, model.saved.weights, exported).SerializeToString())
    network = model.module.to(device)

    def probabilities(images: Tensor) -> Tensor:
        found = network.probabilities(images, dtype).cpu()
        # bfloat16 is several times as fast, and can change only a label that was nearly a tie.
        first, second = found.topk(2).values.T
        if dtype != torch.float32 and (close := first < CLEAR_ODDS * second).any():
            found[close] = network.probabilities(images[close]).cpu()
        return found

    return probabilities


def _in_onnxruntime(content: bytes) -> Batched:
    from archfront.model.export import parallel_runner  # most workers never need onnxruntime

    run = parallel_runner(content, torch.get_num_threads())
    return lambda images: torch.from_numpy(run(images.numpy()))
