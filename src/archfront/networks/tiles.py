"""How Winograd's algorithm tiles a map, and where it is quicker than a direct convolution."""

from math import ceil
from typing import NamedTuple

from archfront.networks.layers import Conv, Shape

LARGEST_TILE = 8  # its rounding error is a thousandth of an output's deviation, and grows fast beyond
# Transforming one value takes about as long as this many multiply-accumulates: its trips through memory, and its
# products with a row and a column of the map.
TRANSFORM_WORK, TRANSFORM_WORK_PER_PIXEL = 60, 1.25
WORTHY_SHARE = 0.85  # of the direct work: machines differ, so a narrow gain is left alone


class Tiles(NamedTuple):
    """Along one axis."""

    number: int
    size: int

    @classmethod
    def covering(cls, pixels: int) -> "Tiles":
        number = ceil(pixels / LARGEST_TILE)
        return cls(number, ceil(pixels / number))

    @property
    def points(self) -> int:
        """The products that all tiles take, where a direct convolution takes three for each pixel."""
        return self.number * (self.size + 2)


def tiled_share(conv: Conv, given: Shape) -> float:
    """The time of a tiled convolution over that of a direct one, on a processor in fp32. 1 if it is not to be tiled."""
    if (conv.kernel, conv.stride, conv.groups, conv.whitening) != ((3, 3), (1, 1), 1, False) or min(given[:2]) < 3:
        return 1
    height, width, channels = given
    products = Tiles.covering(height).points * Tiles.covering(width).points * channels * conv.filters
    values = height * width * (channels + conv.filters)
    share = (products + values * (TRANSFORM_WORK + TRANSFORM_WORK_PER_PIXEL * (height + width))) / conv.macs(given)
    return share if share < WORTHY_SHARE else 1
