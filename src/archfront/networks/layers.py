"""The layers of a graph. Each knows the shape that it gives and what it costs."""

from dataclasses import dataclass
from math import ceil, prod
from typing import Literal, NamedTuple

ActivationName = Literal["relu", "elu", "selu", "gelu", "silu", "tanh", "sigmoid"]
BATCH_NORM_EPSILON = 1e-5
OPSET = 18  # of ONNX: the first whose Resize can antialias
COLOUR_CHANNELS = 3  # an image with more has bands, any one of which may be what tells its class
DEVIATION_FLOOR = 1e-3  # a quarter of a grey level, added to a deviation so that a blank picture is not blown up


class Shape(NamedTuple):
    height: int
    width: int
    channels: int

    def __str__(self) -> str:
        return f"{self.height}x{self.width}x{self.channels}"


def same_padding(size: int, window: int, stride: int) -> tuple[int, int]:
    """Padding before and after on one axis, as TensorFlow's SAME has it."""
    total = max((ceil(size / stride) - 1) * stride + window - size, 0)
    return total // 2, total - total // 2


def live_taps(size: int, kernel: int, stride: int) -> tuple[slice, tuple[int, int]]:
    """The taps of a kernel that ever meet the map on one axis, and the padding that they alone need."""
    before, after = same_padding(size, kernel, stride)
    first = max(0, before - (ceil(size / stride) - 1) * stride)
    end = min(kernel, before + size)
    return slice(first, end), (before - first, after - (kernel - end))


@dataclass(frozen=True)
class Layer:
    def shape(self, *inputs: Shape) -> Shape:
        return inputs[0]

    def parameters(self, given: Shape) -> int:
        return 0

    def macs(self, given: Shape) -> int:
        return 0

    def views(self, given: int) -> int:
        """How many versions of each image the output holds in a prediction."""
        return given


@dataclass(frozen=True)
class Input(Layer):
    """The image, with values from 0 to 1."""


@dataclass(frozen=True)
class Mirror(Layer):
    """In a prediction, the batch followed by its mirror images. In training, the batch alone."""

    def views(self, given: int) -> int:
        return 2 * given


@dataclass(frozen=True)
class Unmirror(Layer):
    """The mean over each image and its mirror image, after a `Mirror`."""

    def views(self, given: int) -> int:
        return given // 2


@dataclass(frozen=True)
class Resize(Layer):
    """Bilinear, with antialiasing."""

    size: tuple[int, int]

    def shape(self, *inputs: Shape) -> Shape:
        return Shape(*self.size, inputs[0].channels)


@dataclass(frozen=True)
class ImageNorm(Layer):
    """Each image less its own mean, and over its own deviation."""

    center: bool = True
    scale: bool = True


@dataclass(frozen=True)
class DataNorm(Layer):
    """Less the training set's mean, and over its deviation: those of each channel, or of each pixel's."""

    center: bool = True
    scale: bool = True
    per_pixel: bool = False


@dataclass(frozen=True)
class Zca(Layer):
    """The flattened image times the training set's whitening matrix, which is never trained."""

    epsilon: float

    def parameters(self, given: Shape) -> int:
        return prod(given) ** 2

    def macs(self, given: Shape) -> int:
        return prod(given) ** 2


@dataclass(frozen=True)
class Conv(Layer):
    """With `whitening`, the filters are computed from the training images and never trained."""

    filters: int
    kernel: tuple[int, int]
    stride: tuple[int, int] = (1, 1)
    bias: bool = True
    groups: int = 1
    whitening: bool = False

    def shape(self, *inputs: Shape) -> Shape:
        return Shape(ceil(inputs[0].height / self.stride[0]), ceil(inputs[0].width / self.stride[1]), self.filters)

    def parameters(self, given: Shape) -> int:
        return (self._taps(given) + self.bias) * self.filters

    def macs(self, given: Shape) -> int:
        return self._taps(given) * prod(self.shape(given))

    def _taps(self, given: Shape) -> int:
        return self.kernel[0] * self.kernel[1] * given.channels // self.groups


def square_conv(filters: int, kernel: int, stride: int = 1, bias: bool = False) -> Conv:
    return Conv(filters, (kernel, kernel), (stride, stride), bias)


def backbone_file(digest: str) -> str:
    return f"backbone-{bytes.fromhex(digest).hex():.16}.safetensors"


@dataclass(frozen=True)
class Backbone(Layer):
    """A timm network, cut after its last tap. Of each tap it gives the mean, the maximum and any class token."""

    name: str
    licence: str
    architecture: str
    digest: str  # the SHA-256 of its pretrained weights
    mean: tuple[float, ...]
    deviation: tuple[float, ...]
    taps: tuple[int, ...]  # among timm's intermediate features
    widths: tuple[int, ...]  # the values that each tap gives
    weights: int
    work: int  # multiply-accumulates of its convolutions and dense layers
    values: int  # computed on the way
    frozen: bool = True  # its weights are then the pretrained ones, and stay in their own file
    held: int = 0  # otherwise, so many of its first weight tensors are not trained
    expansion: int = 0  # channels of a new 1x1 convolution, after its one tap and before the pooling
    by_blocks: bool = False  # the taps count timm's `extra_blocks`
    overhead: int = 0  # bytes of its ONNX file beyond one value for each weight

    @property
    def file(self) -> str:
        return backbone_file(self.digest)

    def shape(self, *inputs: Shape) -> Shape:
        return Shape(1, 1, sum(self.widths))

    def parameters(self, given: Shape) -> int:
        return self.weights

    def macs(self, given: Shape) -> int:
        return self.work


@dataclass(frozen=True)
class BatchNorm(Layer):
    def parameters(self, given: Shape) -> int:
        return 2 * given.channels


@dataclass(frozen=True)
class Activation(Layer):
    function: ActivationName


@dataclass(frozen=True)
class Dropout(Layer):
    rate: float


@dataclass(frozen=True)
class MaxPool(Layer):
    window: tuple[int, int]
    stride: tuple[int, int]

    def shape(self, *inputs: Shape) -> Shape:
        height, width, channels = inputs[0]
        return Shape(ceil(height / self.stride[0]), ceil(width / self.stride[1]), channels)


@dataclass(frozen=True)
class Add(Layer):
    pass


@dataclass(frozen=True)
class Shake(Layer):
    """A weighted mean of its inputs: random weights for each image in training, equal ones in evaluation."""


@dataclass(frozen=True)
class Vote(Layer):
    """Logits whose probabilities are the mean of its inputs' probabilities."""

    several_labels: bool = False


@dataclass(frozen=True)
class Concat(Layer):
    def shape(self, *inputs: Shape) -> Shape:
        return inputs[0]._replace(channels=sum(shape.channels for shape in inputs))


@dataclass(frozen=True)
class Features(Layer):
    """From a map to a vector: each channel's mean or maximum, or all values in the order height, width, channel."""

    by: Literal["mean", "max", "flatten"]

    def shape(self, *inputs: Shape) -> Shape:
        return Shape(1, 1, prod(inputs[0]) if self.by == "flatten" else inputs[0].channels)


@dataclass(frozen=True)
class Dense(Layer):
    units: int

    def shape(self, *inputs: Shape) -> Shape:
        return Shape(1, 1, self.units)

    def parameters(self, given: Shape) -> int:
        return (given.channels + 1) * self.units

    def macs(self, given: Shape) -> int:
        return given.channels * self.units
