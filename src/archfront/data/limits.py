"""How much data is accepted. Each limit lies well above real use, and is checked before the work that it guards."""

import shutil
from pathlib import Path

import psutil

from archfront.errors import InputError

MAX_PIXELS = 250_000_000  # the largest phone cameras have 200 million
MAX_BANDS = 32  # Sentinel-2 has 13
MAX_VALUES = 4 * MAX_PIXELS  # in all bands and frames that are decoded for one picture
MAX_IMAGE_SIZE = 4096  # of a network's input
MAX_IMAGES = 5_000_000
MAX_CLASSES = 25_000
MAX_INDICATORS = 200_000_000  # images times classes, where an image may have several labels
MAX_TABLE_BYTES = 2**31
MAX_EXPANSION = 200  # unpacked bytes per packed byte, for an archive that unpacks to more than FREE_EXPANSION
FREE_EXPANSION = 2**30


def gibibytes(size: float) -> str:
    return f"{size / 2**30:.1f} GiB"


def check_count(count: int, place: object) -> None:
    if count > MAX_IMAGES:
        raise InputError(f"{place} holds more than the limit of {MAX_IMAGES:,} images: give a part of it")


def check_indicators(images: int, classes: int) -> None:
    if images * classes > MAX_INDICATORS:
        raise InputError(
            f"{images:,} images with any of {classes:,} labels are over the limit of {MAX_INDICATORS:,} for their "
            "product: leave out the rarest labels, or give a part of the images"
        )


def check_expansion(unpacked: int, packed: int, place: object) -> None:
    if unpacked > max(FREE_EXPANSION, MAX_EXPANSION * packed):
        raise InputError(
            f"{place} unpacks to {gibibytes(unpacked)} or more, over the limit of {MAX_EXPANSION} times its size. "
            "If you trust it, unpack it yourself and give the result"
        )


def check_memory(size: int, place: object) -> None:
    if size > (available := psutil.virtual_memory().available):
        raise InputError(
            f"{place} needs {gibibytes(size)} of memory and {gibibytes(available)} is free: "
            "give a part of it, or save it as image files in a folder per class"
        )


def check_disk(size: int, scratch: Path) -> None:
    if size > (free := shutil.disk_usage(scratch).free):
        raise InputError(
            f"the data needs {gibibytes(size)} in {scratch.parent} and {gibibytes(free)} is free: "
            "make room, or set TMPDIR to a folder on a larger disk"
        )
