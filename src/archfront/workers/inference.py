"""Many images through trained weights, by what is fastest on the device.

On a processor without bfloat16, backbones run in onnxruntime, which fuses their normalisations and activations.
"""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import torch
import torch.nn.functional as F
from torch import Tensor

from archfront.data.pictures import Pixels
from archfront.files import publish
from archfront.networks.layers import Shape
from archfront.training.backbones import Backbone
from archfront.training.devices import compute_type
from archfront.training.network import as_input
from archfront.workers.threads import THREADS

if TYPE_CHECKING:
    from archfront.model.in_onnxruntime import Session

Batched = Callable[[Tensor], Tensor]


def extractor(backbone: Backbone, device: str) -> Batched:
    """It stands in for the backbone."""
    dtype = compute_type(place := torch.device(device))
    if device == "cpu" and dtype == torch.float32:
        run = in_onnxruntime(kept_export(backbone))
        return lambda x: torch.from_numpy(run(x.contiguous().numpy()))
    backbone.eval().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def features(x: Tensor) -> Tensor:
        with torch.autocast(place.type, torch.bfloat16, enabled=dtype == torch.bfloat16):
            return backbone(x.to(device))

    return features


def resized_input(images: Pixels, shape: Shape) -> Tensor:
    return as_input(quickly_resized(images, shape))


def quickly_resized(images: Pixels, shape: Shape) -> Tensor:
    """As bytes, which is several times as fast as in floats."""
    pixels = torch.from_numpy(images).permute(0, 3, 1, 2)
    return F.interpolate(pixels, shape[:2], mode="bilinear", antialias=True).permute(0, 2, 3, 1)


def in_onnxruntime(content: bytes) -> "Session":
    from archfront.model.in_onnxruntime import Session  # most workers never need onnxruntime

    return Session(content, THREADS.allowed)  # these threads never spin


def kept_export(backbone: Backbone) -> bytes:
    """It takes seconds, so it is kept in the worker's folder for every model that has the same weights."""
    from archfront.model.onnx_edits import with_taps

    layer, stem = backbone.layer, f"export-{backbone.fingerprint:.16}-{backbone.given}"
    for path in Path().glob(f"{stem}.*.onnx"):
        taps = [int(part) for part in path.name.split(".")[1:-1]]
        if set(layer.taps) <= set(taps):
            return with_taps(path.read_bytes(), [taps.index(tap) for tap in layer.taps])
    (partial := Path(f"{os.getpid()}.onnx")).write_bytes(content := backbone.exported())
    publish(partial, Path(".".join([stem, *map(str, layer.taps), "onnx"])))
    return content
