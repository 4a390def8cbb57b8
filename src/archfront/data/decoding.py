"""All pictures of a listing, decoded once and in parallel into one memory-mapped array."""

import math
import pickle
import tempfile
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import joblib
import numpy as np

from archfront.data import limits
from archfront.data.listing import Entry, Progress
from archfront.data.pictures import PictureFormat, Pixels, Unreadable
from archfront.data.pictures.content import GREY_OR_COLOUR
from archfront.data.pictures.drafts import Draft, drafted
from archfront.data.pictures.levels import Extremes
from archfront.data.pictures.opening import VERSION, is_file, opened
from archfront.data.trees import Blob, size_of
from archfront.networks.layers import Shape

LONGEST_SIDE = 384
MIN_SHRUNK_SIDE = 64
SAMPLED_HEADERS = 300
CHUNK_BYTES = 4 * 2**20
FILES_WORTH_PROCESSES = 4000  # they take half a second to start; threads take turns at Pillow's Python code
BYTES_PER_THREAD = 6000  # in a file, for its decoder to outlast the others' turns; threads need not pipe the pixels


T = TypeVar("T")


class Decoded(NamedTuple):
    images: Pixels
    format: PictureFormat
    faults: dict[int, str]
    patients: dict[int, str]  # by row, where a DICOM file names one


class Result(NamedTuple):
    picture: Pixels | Draft
    patient: str


def with_longest_side(shape: Shape, side: int) -> Shape:
    scale = side / max(shape[:2])
    return Shape(max(1, round(shape.height * scale)), max(1, round(shape.width * scale)), shape.channels)


def input_shape(stored: Shape, image_size: int | None) -> Shape:
    """What a network takes. The stored images are never enlarged for it."""
    return with_longest_side(stored, image_size) if image_size and image_size < max(stored[:2]) else stored


def stored_shape(entries: Sequence[Entry], room: int, version: int = VERSION) -> Shape:
    """The median shape of the pictures outside the test split, shrunk until they fit in `room` bytes."""
    known = [entry for entry in entries if entry.split != "test"] or entries
    shapes: list[Shape] = []
    stacks: list[Shape] = []
    for row in np.unique(np.linspace(0, len(known) - 1, SAMPLED_HEADERS).round().astype(int)):
        with suppress(Unreadable):
            header = opened(known[row].picture, version)
            (stacks if header.paged else shapes).append(header.shape)
    # Bands are as many in nearly every file. Pages that vary are frames, of which the first is read.
    vary = max(Counter(stack.channels for stack in stacks).values(), default=0) < 0.9 * len(stacks)
    shapes += [stack._replace(channels=1) for stack in stacks] if vary else stacks
    heights, widths, channels = np.array(shapes or [Shape(1, 1, 1)]).T
    shape = Shape(round(np.median(heights)), round(np.median(widths)), _usual_channels(channels.tolist()))
    longest = max(shape[:2])
    affordable = longest * math.sqrt(room / (len(known) * math.prod(shape)))
    return with_longest_side(shape, min(longest, LONGEST_SIDE, max(MIN_SHRUNK_SIDE, int(affordable))))


def _usual_channels(channels: list[int]) -> int:
    """The most frequent number. Grey pictures count as colour where there is any."""
    colour = 3 if 3 in channels else 1
    return Counter(colour if count in GREY_OR_COLOUR else count for count in channels).most_common(1)[0][0]


def decode_all(
    entries: Sequence[Entry], format: PictureFormat, find_levels: bool, scratch: Path, progress: Progress
) -> Decoded:
    """With `find_levels`, one scale for all pictures that are not 8-bit is taken from those outside the test split."""
    shape = (len(entries), *format.shape)
    limits.check_disk(2 * math.prod(shape), scratch)
    faults, patients, extremes = {}, {}, Extremes(format.shape.channels)
    waiting: list[int] = []
    # Drafts wait for the levels, and may not fit in memory.
    with tempfile.TemporaryFile(dir=scratch) as file, tempfile.TemporaryFile(dir=scratch) as drafts:

        def store(row: int, pixels: Pixels) -> None:
            """Writing through the mapping would take a page fault every 4 kB, and as long as the decoding."""
            file.seek(row * math.prod(format.shape))
            file.write(np.ascontiguousarray(pixels).data)

        for row, result in enumerate(_results([entry.picture for entry in entries], format, progress)):
            if isinstance(result, str):
                faults[row] = result
                continue
            picture, patient = result
            if patient:
                patients[row] = patient
            if not (find_levels and isinstance(picture, Draft)):
                store(row, format.finished(picture))
                continue
            if not waiting:
                limits.check_disk((2 + picture.values.itemsize) * math.prod(shape), scratch)
            waiting.append(row)
            pickle.dump(picture, drafts)
            if entries[row].split != "test":
                extremes.add(picture.values, picture.dtype)
        if levels := extremes.levels(format.version):
            format = replace(format, levels=levels, band_levels=extremes.band_levels() if format.version > 1 else None)
        drafts.seek(0)
        for row in waiting:
            store(row, format.finished(pickle.load(drafts)))
        file.truncate(math.prod(shape))
        images = np.asarray(np.memmap(file, np.uint8, "r+", shape=shape))  # it keeps the file for as long as it lives
    return Decoded(images, format, faults, patients)


def _results(pictures: list[Any], format: PictureFormat, progress: Progress) -> Iterator[Result | str]:
    done = 0
    for results in in_chunks(partial(_decoded, format=format), pictures, format.shape):
        yield from results
        done += len(results)
        progress(done, len(pictures))


def in_chunks(read: Callable[[list[Any]], list[T]], pictures: list[Any], shape: Shape) -> Iterator[list[T]]:
    """On all cores. Chunks that are ready wait in memory."""
    cores = joblib.cpu_count()
    size = max(1, min(256, CHUNK_BYTES // math.prod(shape), len(pictures) // (8 * cores)))
    chunks = (joblib.delayed(read)(pictures[at : at + size]) for at in range(0, len(pictures), size))
    files = all(isinstance(picture, str | Path | Blob) for picture in pictures)
    if files and len(pictures) >= FILES_WORTH_PROCESSES and _mean_bytes(pictures) < cores * BYTES_PER_THREAD:
        parallel = joblib.Parallel(cores, backend="loky", return_as="generator", batch_size=1, idle_worker_timeout=2)
    else:  # a user's sequence may not be safe to read from several threads
        threads = cores if all(map(is_file, pictures)) else 1
        parallel = joblib.Parallel(threads, backend="threading", return_as="generator")
    results = parallel(chunks)
    try:
        yield from islice(results, None)  # which leaves the closing to us
    finally:
        with warnings.catch_warnings(action="ignore"):  # joblib objects to a reader that stops early
            results.close()


def _mean_bytes(files: list[Any]) -> float:
    sizes = [0]
    for file in files[:: 1 + len(files) // SAMPLED_HEADERS]:
        with suppress(OSError):
            sizes.append(size_of(Path(file) if isinstance(file, str) else file))
    return sum(sizes) / len(sizes)


def _decoded(pictures: list[Any], format: PictureFormat) -> list[Result | str]:
    results: list[Result | str] = []
    for picture in pictures:
        try:
            header = opened(picture, format.version)
            results.append(Result(drafted(header, format.shape, format.version), header.patient))
        except Unreadable as fault:
            results.append(str(fault))
    return results
