"""The formats that Pillow reads, and its images."""

import io
import struct
from contextlib import suppress
from importlib import import_module
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps

from archfront.data.pictures.content import Header, Raster, check_size
from archfront.networks.layers import Shape

# Only these decoders ever see a file: Pillow's EPS reader, for one, starts another program.
PLUGINS = ("Jpeg", "Png", "Bmp", "Tiff", "WebP", "Ppm", "Gif", "Avif")
DEEP_MODES = ("I", "I;16", "I;16B", "I;16L", "I;16N", "F")
GREY_MODES = ("1", "L", "LA", *DEEP_MODES)
SIDEWAYS = (5, 6, 7, 8)  # orientations


def read(content: bytes) -> Header | None:
    if (image := _identified(content)) is None:
        return None
    check_size(image.height, image.width)
    if image.format in ("PNG", "TIFF") and image.tile and _raw_mode(image.tile[0].args)[:-1] in ("RGB;16", "RGBA;16"):
        raster = _sixteen_bit_colour(content, image)
        return Header(Shape(len(raster.values), raster.values.shape[1], 3), lambda _: raster)
    return header(image)


def header(image: Image.Image) -> Header:
    # The size of a TIFF file is upright already.
    sideways = image.format != "TIFF" and image.getexif().get(ExifTags.Base.Orientation) in SIDEWAYS

    def load(wanted: Shape) -> Image.Image | Raster:
        if image.format in ("JPEG", "MPO"):
            image.draft(None, wanted[:2] if sideways else (wanted.width, wanted.height))
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode not in DEEP_MODES:
            return image
        values = np.asarray(image)[..., None]
        if image.mode != "F" and 0 <= values.min() <= values.max() < 2**16:
            values = values.astype(np.uint16)
        return Raster(values, profile=image.info.get("icc_profile"))

    height, width = image.size if sideways else image.size[::-1]
    return Header(Shape(height, width, 1 if image.mode in GREY_MODES else 3), load)


def _identified(content: bytes) -> ImageFile.ImageFile | None:
    """As `Image.open`, without loading any other plug-in."""
    for name in PLUGINS:
        import_module(f"PIL.{name}ImagePlugin")  # `Image.init` would load all fifty
        factory, accepts = Image.OPEN[name.upper()]
        with suppress(SyntaxError, IndexError, TypeError, struct.error):  # how a plug-in says "not mine"
            if accepts is None or accepts(content[:16]):
                return factory(io.BytesIO(content), "")
    return None


def _raw_mode(arguments: Any) -> str:
    return str(arguments[0] if isinstance(arguments, tuple) and arguments else arguments)


def _sixteen_bit_colour(content: bytes, high: ImageFile.ImageFile) -> Raster:
    """Pillow keeps only the high byte of 16-bit colour. Decoding again in the other byte order gives the low one."""
    low, mode = type(high)(io.BytesIO(content)), _raw_mode(high.tile[0].args)
    swapped = mode[:-1] + ("L" if mode.endswith("B") else "B")
    low.tile = [
        tile._replace(args=(swapped, *tile.args[1:]) if isinstance(tile.args, tuple) else swapped) for tile in low.tile
    ]
    high_bytes, low_bytes = (np.asarray(ImageOps.exif_transpose(image), np.uint16) for image in (high, low))
    values = (high_bytes << 8 | low_bytes).astype(np.uint16)
    return Raster(values, alpha=high.mode == "RGBA", profile=high.info.get("icc_profile"))
