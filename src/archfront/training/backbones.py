"""Pretrained backbones as torch modules. timm has the architectures, and takes seconds to import."""

import io
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from inspect import signature
from pathlib import Path
from typing import Any, Self

import numpy as np
import safetensors.torch
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from archfront.errors import InputError
from archfront.networks import layers
from archfront.networks.graph import FLOAT_BYTES, MIN_INT8_VALUES
from archfront.networks.layers import COLOUR_CHANNELS, OPSET, Shape
from archfront.networks.pretrained import STAGES, Pretrained, Stage
from archfront.training.outcome import weights_digest

DESCRIBED_SIZE, TIMED_IMAGES = 128, 8
LAYER_BYTES, CHANNEL_BYTES = 350, 6  # of an ONNX file, for its operators and for a scale and a bias
ACCELERATOR_BATCH = 128  # with fewer images, launching the kernels is all that takes time


class Backbone(nn.Module):
    def __init__(self, layer: layers.Backbone, given: Shape, file: Path | None) -> None:
        """Without a `file`, its weights are yet to be loaded."""
        super().__init__()
        self.layer, self.given, self.net = layer, given, _created(layer.architecture, file)
        _fit_input(self.net, given)
        self.net.prune_intermediate_layers(list(layer.taps), prune_head=True, **_counting(layer.by_blocks))
        for weight in [*self.net.parameters()][: layer.held]:
            weight.requires_grad_(False)
        for module in () if layer.frozen else self.net.modules():
            if isinstance(module, nn.Conv2d) and module.groups > 1:
                module.forward = partial(_depthwise, module, module.forward)  # type: ignore[method-assign]
        self.expansion: nn.Module = nn.Identity()
        if channels := layer.expansion:
            with torch.no_grad():
                example = torch.zeros(1, COLOUR_CHANNELS, *given[:2])
                ((maps, _),) = _taps(self.net.eval(), example, [*layer.taps], layer.by_blocks)
            widening = nn.Conv2d(maps.shape[1], channels, 1, bias=False)
            self.expansion = nn.Sequential(widening, nn.BatchNorm2d(channels), nn.ReLU())
        # Each colour is the mean of a third of the bands, or the one grey.
        colours = F.adaptive_avg_pool1d(torch.eye(given.channels), COLOUR_CHANNELS).T
        self.register_buffer("colours", colours[:, :, None, None].contiguous(), persistent=False)
        for name in ("mean", "deviation"):
            self.register_buffer(name, torch.tensor(getattr(layer, name))[:, None, None], persistent=False)

    def train(self, mode: bool = True) -> Self:
        """What is held keeps its statistics too, which spares computing them on the largest maps."""
        super().train(mode)
        for module in self.net.modules():
            if isinstance(module, nn.BatchNorm2d) and not module.weight.requires_grad:
                module.eval()
        return self

    def forward(self, x: Any) -> Tensor:
        if self.given.channels != COLOUR_CHANNELS:
            x = F.conv2d(x, self.get_buffer("colours"))
        taps = _taps(self.net, (x - self.mean) / self.deviation, [*self.layer.taps], self.layer.by_blocks)
        pooled = [_pooled(self.expansion(maps), tokens)[:, :, None, None] for maps, tokens in taps]
        return torch.cat(pooled, 1)  # last, so that an export can be cut there

    @property
    def fingerprint(self) -> str:
        """Of its weights. Frozen ones have the same, wherever they are cut."""
        if self.layer.frozen:
            return self.layer.digest
        return weights_digest({name: tensor.cpu().numpy() for name, tensor in self.state_dict().items()})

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
    if by_blocks := "extra_blocks" in signature(net.prune_intermediate_layers).parameters and hasattr(
        net, "stage_ends"
    ):
        indices = [net.stage_ends[index] for index in indices]
    images = torch.rand(TIMED_IMAGES if device == "cpu" else ACCELERATOR_BATCH, *shape, device=device).permute(
        0, 3, 1, 2
    )
    with torch.autocast(images.device.type, torch.bfloat16, enabled=dtype == torch.bfloat16):
        marks = []
        for _ in range(3):
            [_pooled(*tap) for tap in _taps(net, images, indices[::-1], by_blocks)][-1].cpu()
            marks.append(time.perf_counter())
    has_batch_norm = any(isinstance(module, nn.BatchNorm2d) for module in net.modules())
    places = range(indices[0], indices[-1] - 1, -1) if by_blocks else indices
    stages = tuple(_spread([_stage(net, images[:1], index, by_blocks) for index in places][::-1], indices))
    seconds = float(np.diff(marks).min()) / (len(images) * stages[-1].work * shape.height * shape.width)
    return replace(backbone, has_batch_norm=has_batch_norm, stages=stages, by_blocks=by_blocks), seconds


def _spread(stages: list[Stage], usual: list[int]) -> Iterator[Stage]:
    """The usual ones, and those that lie well between their neighbours in size."""
    for place, stage in enumerate(stages):
        if stage.index in usual or 2 * stages[place - 1].weights <= stage.weights <= stages[place + 1].weights / 2:
            yield stage


def _stage(net: Any, image: Tensor, index: int, by_blocks: bool) -> Stage:
    """It cuts `net` there."""
    net.prune_intermediate_layers([index], prune_head=True, **_counting(by_blocks))
    work = values = overhead = 0

    def count(module: nn.Module, _: object, output: Any) -> None:
        nonlocal work, values, overhead
        if isinstance(module, nn.Conv2d | nn.Linear):
            work += output.numel() * module.weight[0].numel()
            values += 3 * output.numel()  # with its normalisation and its activation
            small = module.weight.numel() * (module.weight.numel() < MIN_INT8_VALUES)
            overhead += LAYER_BYTES + CHANNEL_BYTES * len(module.weight) + (FLOAT_BYTES - 1) * small

    hooks = [module.register_forward_hook(count) for module in net.modules()]
    ((maps, tokens),), pixels = _taps(net, image, [index], by_blocks), image[0, 0].numel()
    for hook in hooks:
        hook.remove()
    weights = [weight.numel() for weight in net.parameters()]
    costs = work / pixels, values / pixels, overhead, maps[0, 0].numel() / pixels
    return Stage(index, _pooled(maps, tokens).shape[1], sum(weights), len(weights), *costs)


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


def _counting(by_blocks: bool) -> dict[str, bool]:
    return {"extra_blocks": True} if by_blocks else {}


def _taps(net: Any, x: Tensor, indices: list[int], by_blocks: bool) -> list[tuple[Tensor, list[Tensor]]]:
    """Each one's maps, and any class token."""
    has_token = bool(getattr(net, "num_prefix_tokens", 0))
    asked = {"return_prefix_tokens": True} if has_token else _counting(by_blocks)
    taps = net.forward_intermediates(x, indices, norm=True, stop_early=True, intermediates_only=True, **asked)
    return [(tap[0], [tap[1][:, 0]]) if has_token else (tap, []) for tap in taps]


def _pooled(maps: Tensor, tokens: list[Tensor]) -> Tensor:
    return torch.cat([maps.mean((2, 3)), maps.amax((2, 3)), *tokens], 1).float()
