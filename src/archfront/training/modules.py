"""The torch module for each kind of layer."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from archfront.networks import layers
from archfront.networks.layers import DEVIATION_FLOOR, Shape, live_taps
from archfront.networks.tiles import tiled_share
from archfront.training.devices import CHANNELS_FIRST_DEVICES
from archfront.training.winograd import convolved, is_pixel_major


def _padded(x: Tensor, padding: list[tuple[int, int]], value: float) -> tuple[Tensor, tuple[int, int]]:
    """torch pads both sides alike, so any other padding takes a copy."""
    (top, bottom), (left, right) = padding
    if top == bottom and left == right:
        return x, (top, left)
    return F.pad(x, (left, right, top, bottom), value=value), (0, 0)


class Conv(nn.Conv2d):
    """Leaves out the taps that only ever meet padding, which changes no output."""

    def __init__(self, layer: layers.Conv, given: Shape) -> None:
        super().__init__(
            given.channels, layer.filters, layer.kernel, layer.stride, groups=layer.groups, bias=layer.bias
        )
        self.whitening = layer.whitening
        self.requires_grad_(not layer.whitening)
        axes = [live_taps(*axis) for axis in zip(given[:2], layer.kernel, layer.stride, strict=True)]
        self.taps, self.sides = [taps for taps, _ in axes], [sides for _, sides in axes]
        self.all_live = all(taps == slice(0, size) for taps, size in zip(self.taps, layer.kernel, strict=True))
        self.tiled = tiled_share(layer, given) < 1

    def forward(self, input: Tensor) -> Tensor:
        # Tiles round more, too much for bfloat16 and for predictions, which must agree with the ONNX file's.
        in_fp32 = input.is_cpu and input.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
        if self.tiled and self.training and in_fp32:
            x = convolved(input, self.weight)
            return x if self.bias is None else x + self.bias[:, None, None]
        x, padding = _padded(input.contiguous(memory_format=torch.channels_last), self.sides, 0)
        weight: Tensor = self.weight
        if not self.all_live:  # cut as it lies in memory, or its whole gradient would be laid out anew in each step
            weight = weight.permute(0, 2, 3, 1)[:, self.taps[0], self.taps[1]].permute(0, 3, 1, 2)
        if weight.shape[2:] == (1, 1) and self.stride != (1, 1):
            # oneDNN overruns a buffer in the backward pass of a strided 1x1 convolution on few channels (its issue
            # 6035): it crashes, hangs or gives wrong gradients. Taking the pixels first is the same sum.
            x = x[:, :, :: self.stride[0], :: self.stride[1]].contiguous(memory_format=torch.channels_last)
            return F.conv2d(x, weight, self.bias, groups=self.groups)
        return F.conv2d(x, weight, self.bias, self.stride, padding, groups=self.groups)


class MaxPool(nn.Module):
    def __init__(self, layer: layers.MaxPool, given: Shape) -> None:
        super().__init__()
        axes = [live_taps(*axis) for axis in zip(given[:2], layer.window, layer.stride, strict=True)]
        self.window, self.stride = tuple(taps.stop - taps.start for taps, _ in axes), layer.stride
        self.sides = [sides for _, sides in axes]
        # A last window that overhangs the map saves the copy that one more row of padding would take.
        self.overhangs = min(self.stride) > 1 and all(after - before == 1 for before, after in self.sides)

    def forward(self, x: Tensor) -> Tensor:
        if is_pixel_major(x) and self.window == self.stride and not any(map(sum, self.sides)):
            # Without a copy, each band of rows is one channels-last image with all images' channels.
            images, channels, _, width = x.shape
            bands = x.permute(2, 3, 0, 1).reshape(-1, self.window[0], width, images * channels).permute(0, 3, 1, 2)
            pooled = F.max_pool2d(bands, self.window).permute(0, 2, 3, 1)
            return pooled.reshape(len(bands), -1, images, channels).permute(2, 3, 0, 1)
        layout = torch.contiguous_format if x.device.type in CHANNELS_FIRST_DEVICES else torch.channels_last
        x = x.contiguous(memory_format=layout)
        if self.overhangs and x.is_cpu:
            return F.max_pool2d(x, self.window, self.stride, [before for before, _ in self.sides], ceil_mode=True)
        x, padding = _padded(x, self.sides, -math.inf)
        return F.max_pool2d(x, self.window, self.stride, padding)


class BatchNorm(nn.BatchNorm2d):
    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and input.is_cpu):
            return super().forward(input)
        # As a list of pixels, the map and its gradient suit the quick kernel however they lie in memory.
        order = (2, 3, 0, 1) if is_pixel_major(input) else (0, 2, 3, 1)
        pixels = input.permute(order)
        normalised = super().forward(pixels.reshape(-1, self.num_features, 1, 1))
        return normalised.view(pixels.shape).movedim((0, 1, 2, 3), order)


class DataNorm(nn.Module):
    mean: Tensor
    deviation: Tensor

    def __init__(self, layer: layers.DataNorm, given: Shape) -> None:
        super().__init__()
        self.layer = layer
        shape = (given.channels, *(given[:2] if layer.per_pixel else (1, 1)))
        self.register_buffer("mean", torch.zeros(shape))
        self.register_buffer("deviation", torch.ones(shape))

    def forward(self, x: Tensor) -> Tensor:
        # Broadcast over pixels, the innermost loop would be only as long as the channels.
        mean, deviation = (torch.empty_like(x[:1]).copy_(each) for each in (self.mean, self.deviation))
        return (x - mean).div_(deviation)


class Zca(nn.Module):
    def __init__(self, layer: layers.Zca, given: Shape) -> None:
        super().__init__()
        self.epsilon = layer.epsilon
        self.matrix = nn.Parameter(torch.eye(math.prod(given)), requires_grad=False)

    def forward(self, x: Tensor) -> Tensor:
        pixels = x.permute(0, 2, 3, 1)
        with torch.autocast(x.device.type, enabled=False):  # it magnifies faint directions, and their rounding too
            return (pixels.flatten(1) @ self.matrix).view(pixels.shape).permute(0, 3, 1, 2)


class Stateless(nn.Module):
    """A layer without weights."""

    def __init__(self, layer: layers.Layer) -> None:
        super().__init__()
        self.layer = layer

    def extra_repr(self) -> str:
        return repr(self.layer)

    def forward(self, x: Tensor, *others: Tensor) -> Tensor:
        match self.layer:
            case layers.Add():
                return sum(others, x)
            case layers.Concat():
                return torch.cat([x, *others], 1)
            case layers.Shake() if self.training:
                weights = torch.rand(1 + len(others), len(x), 1, 1, 1, device=x.device) + 1e-6
                weights = (weights / weights.sum(0)).to(x.dtype)
                return sum((weight * other for weight, other in zip(weights[1:], others, strict=True)), weights[0] * x)
            case layers.Shake():
                return sum(others, x) / (1 + len(others))
            case layers.Mirror():
                return x if self.training else torch.cat([x, x.flip(3)])
            case layers.Unmirror():
                return x if self.training else x.unflatten(0, (2, -1)).mean(0)
            case layers.Vote(several_labels=True):
                logits = torch.stack([x, *others])
                return F.logsigmoid(logits).logsumexp(0) - F.logsigmoid(-logits).logsumexp(0)
            case layers.Vote():
                return torch.stack([x, *others]).log_softmax(2).logsumexp(0)
            case layers.Features(by="mean"):
                return x.mean((2, 3))
            case layers.Features(by="max"):
                return x.amax((2, 3))
            case layers.Features(by="flatten"):
                return x.permute(0, 2, 3, 1).flatten(1)
            case layers.Resize(size):
                return F.interpolate(x, size, mode="bilinear", antialias=True)
            case layers.ImageNorm(center, scale):
                centred = x - x.mean((1, 2, 3), keepdim=True)
                deviation = centred.square().mean((1, 2, 3), keepdim=True).sqrt() + DEVIATION_FLOOR if scale else 1
                return (centred if center else x) / deviation
        raise TypeError(f"no module for {self.layer}")


ACTIVATIONS: dict[str, Any] = {
    "relu": nn.ReLU,
    "elu": nn.ELU,
    "selu": nn.SELU,
    "gelu": nn.GELU,
    "silu": nn.SiLU,
    "tanh": nn.Tanh,
    "sigmoid": nn.Sigmoid,
}


def module_for(layer: layers.Layer, given: Shape) -> nn.Module:
    match layer:
        case layers.Conv():
            return Conv(layer, given)
        case layers.MaxPool():
            return MaxPool(layer, given)
        case layers.DataNorm():
            return DataNorm(layer, given)
        case layers.Zca():
            return Zca(layer, given)
        case layers.BatchNorm():
            return BatchNorm(given.channels, eps=layers.BATCH_NORM_EPSILON)
        case layers.Dense(units):
            return nn.Linear(given.channels, units)
        case layers.Dropout(rate):
            return nn.Dropout(rate)
        case layers.Activation(function):
            return ACTIVATIONS[function]()
    return Stateless(layer)
