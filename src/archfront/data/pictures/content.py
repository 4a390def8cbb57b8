"""What every reader gives: a header at once, and the content when it is asked for."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from archfront.data import limits
from archfront.errors import InputError
from archfront.networks.layers import Shape

GREY_OR_COLOUR = (1, 3)  # channels. These convert to each other; any other number of bands stands alone
WITH_ALPHA = (2, 4)

Pixels = NDArray[np.uint8]
Levels = tuple[float, float]  # black and white


class Unreadable(Exception):
    """One picture cannot be decoded. Its neighbours may be fine."""


@dataclass(frozen=True)
class Raster:
    """Height x width x bands, in any type of number."""

    values: NDArray[Any]
    alpha: bool = False  # the last band is opacity, unless the data set has a place for it
    nodata: float | None = None
    profile: bytes | None = None
    levels: Levels | None = None  # for a model whose training data says nothing of such values


class Header(NamedTuple):
    shape: Shape
    load: Callable[[Shape], Image.Image | Raster]  # upright. Told the wanted shape, a reader may decode less
    patient: str = ""
    paged: bool = False  # its bands are pages, which may as well be frames


def check_size(height: int, width: int, bands: int = 1, frames: int = 1) -> None:
    if not height * width * bands:
        raise Unreadable("damaged: it has no pixels")
    if height * width > limits.MAX_PIXELS:
        raise Unreadable(f"{width}x{height} pixels are over the limit of {limits.MAX_PIXELS:,}: scale it down")
    if bands > limits.MAX_BANDS:
        raise Unreadable(f"{bands} bands are over the limit of {limits.MAX_BANDS}: save those that matter")
    if (values := height * width * bands * frames) > limits.MAX_VALUES:
        raise Unreadable(f"{values:,} values are over the limit of {limits.MAX_VALUES:,}: save a part of it")


def opacity(alpha: NDArray[Any]) -> NDArray[np.float32]:
    """From 0 to 1. Opaque is the top of the type's range, or of the fewer bits that a camera fills."""
    top = float(alpha.max())
    if alpha.dtype.kind == "f" and not top >= 2:
        opaque = 1.0
    elif top >= 255 and np.log2(top + 1).is_integer():
        opaque = top
    else:
        opaque = 65535 if top > 255 or alpha.dtype == np.uint16 else 255
    return np.nan_to_num(alpha / opaque).clip(0, 1).astype(np.float32)


_is_decoding = ContextVar("is_decoding", default=False)
_pillows_check = Image._decompression_bomb_check


def _check_for_pillow(size: tuple[int, int], *arguments: Any, **options: Any) -> None:
    """Pillow's limit of pixels lies below what phones take, and is the host program's. Ours stands in as we read."""
    if _is_decoding.get():
        check_size(max(size[1], 1), max(size[0], 1))
    else:
        _pillows_check(size, *arguments, **options)


Image._decompression_bomb_check = _check_for_pillow  # its decoders call that, and offer no way around it


@contextmanager
def decoding() -> Iterator[None]:
    token = _is_decoding.set(True)
    try:
        yield
    except (Unreadable, InputError):
        raise
    except MemoryError:
        raise Unreadable("it does not fit in memory: scale it down") from None
    except Exception as error:  # decoders raise many types on damaged files
        raise Unreadable(f"damaged: {' '.join(str(error).split())}") from None
    finally:
        _is_decoding.reset(token)
