"""Which data to read, and the listing that this gives."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from archfront.data import limits
from archfront.data.labels import names_in
from archfront.data.listing import Entry, Hints, Listing, Progress, plain_label, read_alike
from archfront.data.readers.sources import list_source
from archfront.errors import InputError

VALIDATION_IMAGES = 2000  # measures an error of 10% to within 0.7 points, and every trial pays for each one
DEFAULT_ROOM = 2**30


@dataclass(frozen=True)
class Request:
    """The same request gives the same data set."""

    source: Any
    test: Any = None
    hints: Hints = Hints()  # noqa: RUF009 (it is frozen)
    image_size: Sequence[int] | None = None  # the longest side, or height and width
    seed: int = 0
    validation_images: int = VALIDATION_IMAGES
    room: int = DEFAULT_ROOM  # bytes for the decoded images

    def __post_init__(self) -> None:
        if not 0 <= self.seed < 2**32:
            raise InputError(f"the seed must be from 0 to {2**32 - 1}, not {self.seed}")
        size = self.image_size
        if size is not None and not (len(size) in (1, 2) and 1 <= min(size) <= max(size) <= limits.MAX_IMAGE_SIZE):
            raise InputError(f"the image size must be one or two numbers from 1 to {limits.MAX_IMAGE_SIZE}")


def listed(request: Request, scratch: Path, progress: Progress) -> tuple[Listing, Request]:
    """With the request for this very data, should its sources move on."""
    sources = [request.source, *([] if request.test is None else [request.test])]

    def read(hints: Hints) -> list[Listing]:
        return [list_source(source, hints, scratch, progress) for source in sources]

    listing, *tests = read_alike(read, request.hints)
    request = replace(request, source=listing.pinned or request.source)
    for test in tests:
        request = replace(request, test=test.pinned or request.test)
        if not _plain_labels(test) & _plain_labels(listing):
            raise InputError("no class of the test data is one of the training data's: name them alike")
        listing.entries = [entry for entry in listing.entries if entry.split != "test"] or listing.entries
        listing.extend(replace(test, entries=[entry._replace(split="test") for entry in scored_entries(test)]))
    if listing.entries and all(entry.split == "test" for entry in listing.entries):
        raise InputError("the data holds only a test split: give the training images as well")
    limits.check_count(len(listing.entries), "the data")
    return listing, request


def scored_entries(listing: Listing) -> list[Entry]:
    """What stands for a test set in a source: its test split or, without one, all of it."""
    return [entry for entry in listing.entries if entry.split == "test"] or listing.entries


def _plain_labels(listing: Listing) -> set[str]:
    return set(map(plain_label, names_in(listing.entries, listing.task)))
