"""Pretrained backbones as torch modules. timm has the architectures, and takes seconds to import."""

import io
import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from archfront.errors import InputError
from archfront.networks import layers
from archfront.networks.layers import COLOUR_CHANNELS, OPSET, Shape
from archfront.networks.pretrained import STAGES, Pretrained, Stage

DESCRIBED_SIZE, TIMED_IMAGES = 128, 8
ACCELERATOR_BATCH = 128  # with fewer images, launching the kernels is all that takes time


class Backbone(nn.Module):
    def __init__(self, layer: layers.Backbone, given: Shape, file: Path | None) -> None:
        """Without a `file`, its weights are yet to be loaded."""
        super().__init__()
        self.layer, self.given, self.net = layer, given, _created(layer.architecture, file)
        _fit_input(self.net, given)
        self.net.prune_intermediate_layers(list(layer.taps), prune_head=True)
        for weight in [*self.net.parameters()][: layer.held]:
            weight.requires_grad_(False)
        for module in () if layer.frozen else self.net.modules():
            if isinstance(module, nn.Conv2d) and module.groups > 1:
                module.forward = partial(_depthwise, module, module.forward)  # type: ignore[method-assign]
        # Each colour is the mean of a third of the bands, or the one grey.
        colours = F.adaptive_avg_pool1d(torch.eye(given.channels), COLOUR_CHANNELS).T
        self.register_buffer("colours", colours[:, :, None, None].contiguous(), persistent=False)
        for name in ("mean", "deviation"):
            self.register_buffer(name, torch.tensor(getattr(layer, name))[:, None, None], persistent=False)

    def forward(self, x: Any) -> Tensor:
        if self.given.channels != COLOUR_CHANNELS:
            x = F.conv2d(x, self.get_buffer("colours"))
        return torch.cat(_pooled(self.net, (x - self.mean) / self.deviation, [*self.layer.taps]), 1)[:, :, None, None]

    def exported(self) -> bytes:
        """The TorchScript exporter takes a second where the newer one takes ten."""
        example = torch.zeros(2, self.given.channels, *self.given[:2], device=self.get_buffer("mean").device)
        names: dict[str, Any] = {"input_names": ["images"], "dynamic_axes": {"images": [0]}}
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            content: Any = io.BytesIO()
            torch.onnx.export(self.eval(), (example,), content, opset_version=OPSET, dynamo=False, **names)
        return content.getvalue()


@torch.no_grad()
def described(backbone: Pretrained, file: Path, device: str, dtype: torch.dtype) -> tuple[Pretrained, float]:
    """With its stages, and the seconds that one of its multiply-accumulates takes here."""
    net = _created(backbone.architecture, file)
    infos = list(net.feature_info)
    backbone = replace(backbone, stride=infos[-1]["reduction"])
    shape = backbone.shape(Shape(1, 1, COLOUR_CHANNELS), DESCRIBED_SIZE)
    _fit_input(net, shape)
    net.eval().to(device, memory_format=torch.channels_last)
    # A convolutional network's last stages, or a transformer's blocks at even steps.
    step = max(1, len(infos) // STAGES)
    indices = list(range(len(infos) - 1, -1, -step))[:STAGES]
    images = torch.rand(TIMED_IMAGES if device == "cpu" else ACCELERATOR_BATCH, *shape, device=device).permute(
        0, 3, 1, 2
    )
    with torch.autocast(images.device.type, torch.bfloat16, enabled=dtype == torch.bfloat16):
        marks = []
        for _ in range(3):
            _pooled(net, images, indices[::-1])[-1].cpu()
            marks.append(time.monotonic())
    has_batch_norm = any(isinstance(module, nn.BatchNorm2d) for module in net.modules())
    stages = tuple(reversed([_stage(net, images[:1], index) for index in indices]))
    seconds = float(np.diff(marks).min()) / (len(images) * stages[-1].work * shape.height * shape.width)
    return replace(backbone, has_batch_norm=has_batch_norm, stages=stages), seconds


def _stage(net: Any, image: Tensor, index: int) -> Stage:
    """It cuts `net` there."""
    net.prune_intermediate_layers([index], prune_head=True)
    work = values = 0

    def count(module: nn.Module, _: object, output: Any) -> None:
        nonlocal work, values
        if isinstance(module, nn.Conv2d | nn.Linear):
            work += output.numel() * module.weight[0].numel()
            values += 3 * output.numel()  # with its normalisation and its activation

    hooks = [module.register_forward_hook(count) for module in net.modules()]
    width, pixels = _pooled(net, image, [index])[0].shape[1], image[0, 0].numel()
    for hook in hooks:
        hook.remove()
    weights = [weight.numel() for weight in net.parameters()]
    return Stage(index, width, sum(weights), len(weights), work / pixels, values / pixels)


def _created(architecture: str, file: Path | None) -> Any:
    import timm

    if not timm.is_model(architecture) or ":" in architecture:  # with a prefix it would name a download
        raise InputError(f"timm {timm.__version__} has no architecture {architecture!r}: upgrade it, or choose another")
    net = timm.create_model(architecture, num_classes=0)
    if not (hasattr(net, "forward_intermediates") and hasattr(net, "prune_intermediate_layers")):
        raise InputError(f"timm cannot cut the architecture {architecture}: choose another backbone")
    if file:
        missing = net.load_state_dict(safetensors.torch.load_file(file), strict=False).missing_keys
        if missing:
            raise InputError(f"the weights for {architecture} lack {missing[0]}: choose another backbone")
    return net


def _depthwise(module: nn.Module, forward: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    """A processor has no fast bfloat16 kernel for its gradient, which would take most of a step."""
    if not (module.training and x.is_cpu):
        return forward(x)
    with torch.autocast("cpu", enabled=False):
        return forward(x.float()).to(x.dtype)


def _fit_input(net: Any, shape: Shape) -> None:
    """A transformer's position embeddings are resampled once, so that no export has to."""
    if hasattr(net, "set_input_size"):
        net.set_input_size(img_size=shape[:2])


def _pooled(net: Any, x: Tensor, indices: list[int]) -> list[Tensor]:
    has_token = bool(getattr(net, "num_prefix_tokens", 0))
    asked = {"return_prefix_tokens": True} if has_token else {}
    pooled = []
    for tap in net.forward_intermediates(x, indices, norm=True, stop_early=True, intermediates_only=True, **asked):
        maps, tokens = (tap[0], [tap[1][:, 0]]) if has_token else (tap, [])
        pooled.append(torch.cat([maps.mean((2, 3)), maps.amax((2, 3)), *tokens], 1).float())
    return pooled
