"""A 3x3 convolution with up to a sixth of the multiplications (Winograd's algorithm, after Lavin and Gray 2016).

A processor trains in fp32 at its peak of arithmetic, so only less arithmetic makes it faster. Each step is a matrix
product, which autograd can differentiate. For that the map lies in memory as height, width, image, channel.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from archfront.networks.tiles import Tiles

# Where the polynomials are evaluated, besides infinity. Pairs with their reciprocals round the least.
POINTS = 0, 1, -1, 2, -1 / 2, 1 / 2, -2, 3 / 4, -4 / 3


class Transforms(NamedTuple):
    """For all tiles along one axis."""

    inputs: NDArray[np.float32]  # points x pixels
    taps: NDArray[np.float32]  # points x 3
    outputs: NDArray[np.float32]  # pixels x points


def convolved(x: Tensor, weight: Tensor) -> Tensor:
    """As `conv2d` with a padding of one."""
    images, channels, height, width = x.shape
    down, across = _transforms(height), _transforms(width)
    taps = torch.from_numpy(_taps(height, width))
    filters = (taps @ weight.permute(2, 3, 1, 0).reshape(9, -1)).view(len(taps), channels, -1)
    spread = _each_row(across.inputs, _columns(down.inputs, x.permute(2, 3, 0, 1).reshape(height, width, -1)))
    products = spread.view(-1, images, channels) @ filters
    y = _columns(down.outputs, _each_row(across.outputs, products.view(*spread.shape[:2], -1)))
    return y.view(height, width, images, -1).permute(2, 3, 0, 1)


def is_pixel_major(x: Tensor) -> bool:
    """Whether `x` lies in memory as `convolved` leaves it."""
    return x.stride(0) < x.stride(3)


def _columns(matrix: NDArray[np.float32], x: Tensor) -> Tensor:
    return (torch.from_numpy(matrix) @ x.flatten(1)).view(-1, *x.shape[1:])


def _each_row(matrix: NDArray[np.float32], x: Tensor) -> Tensor:
    return torch.from_numpy(matrix).expand(len(x), -1, -1).bmm(x)


@cache
def _taps(height: int, width: int) -> NDArray[np.float32]:
    return np.kron(_transforms(height).taps, _transforms(width).taps).astype(np.float32)


@cache
def _transforms(pixels: int) -> Transforms:
    number, size = Tiles.covering(pixels)

    def evaluation(terms: int) -> NDArray[np.float64]:
        return np.vstack([np.vander(POINTS[: size + 1], terms, increasing=True), np.eye(terms)[-1]])

    # Neighbouring tiles share two pixels. Padding is zeros, so its columns are dropped.
    inputs = np.zeros((number, size + 2, number * size + 2))
    for tile in range(number):
        inputs[tile, :, tile * size : (tile + 1) * size + 2] = np.linalg.inv(evaluation(size + 2)).T
    matrices = (
        np.vstack(list(inputs))[:, 1 : pixels + 1],
        np.tile(evaluation(3), (number, 1)),
        np.kron(np.eye(number), evaluation(size).T)[:pixels],
    )
    return Transforms(*(np.ascontiguousarray(matrix, np.float32) for matrix in matrices))
