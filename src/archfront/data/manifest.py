"""What a run keeps of its data, so that every later reading gives each image the split that it had."""

from collections import defaultdict, deque
from dataclasses import asdict, dataclass, field
from functools import cache
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from archfront.data.listing import SPLITS, Entry, Listing, Skipped, plain_label
from archfront.data.pictures import PictureFormat
from archfront.data.splits import Rows
from archfront.errors import InputError
from archfront.task import JOIN


class ImageRecord(NamedTuple):
    name: str
    label: str
    split: str
    digest: int
    group: str | None = None  # as the user named it


@dataclass(frozen=True)
class Manifest:
    format: PictureFormat
    classes: list[str]
    held_out: list[str]
    skipped: list[Skipped]
    fingerprint: str
    images: list[ImageRecord] | None  # a run of format 1 has only their fingerprint
    # In an update: the images that earlier runs had, and the data lacks by now. Also those that only a model knows of.
    retired: list[ImageRecord] = field(default_factory=list)

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"format": asdict(self.format)}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Manifest":
        parts: dict[str, Any] = {
            "format": PictureFormat(**stored["format"]),
            "skipped": [Skipped(*each) for each in stored["skipped"]],
            "images": stored["images"] and [ImageRecord(*each) for each in stored["images"]],
            "retired": [ImageRecord(*each) for each in stored.get("retired", ())],
        }
        return cls(**stored | parts)

    @classmethod
    def from_summary(cls, summary: dict[str, Any]) -> "Manifest":
        """From the fact `data`, which is all that a run of format 1 has."""
        format = PictureFormat(summary["shape"], summary["levels"], version=1)
        classes = [
            name for name, counts in summary["classes_by_split"].items() if counts["train"] + counts["validation"]
        ]
        skipped = [Skipped(**item) for item in summary["skipped"]]
        return cls(format, classes, summary["held_out"], skipped, summary["fingerprint"], None)

    def restrict(self, listing: Listing) -> None:
        """What was skipped stays out, even if it can be read by now, and no split that was made counts as brought."""
        paths = {item.path for item in self.skipped} - {image.name for image in self.images or ()}
        listing.skipped = list(dict.fromkeys([*self.skipped, *listing.skipped]))
        listing.entries = [
            entry._replace(split="train") if entry.split in self.held_out else entry
            for entry in listing.entries
            if entry.name.partition(", row ")[0] not in paths and entry.name not in paths
        ]

    def placed(self, source: Any, entries: list[Entry], digests: NDArray[np.int64], readable: Rows) -> dict[str, Rows]:
        """The rows of each split, in the order that they had. Images are known by pixels and label, not by name."""
        assert self.images is not None
        waiting: dict[tuple[int, frozenset[str]], deque[int]] = defaultdict(deque)
        plain = cache(lambda label: frozenset(map(plain_label, label.split(JOIN))))
        for row in readable.tolist():
            waiting[int(digests[row]), plain(entries[row].label)].append(row)
        splits: dict[str, list[int]] = {name: [] for name in SPLITS}
        for image in self.images:
            if not (rows := waiting[image.digest, plain(image.label)]):
                raise changed(source, f"{image.name} is gone, or it or its label has changed")
            splits[image.split].append(row := rows.popleft())
            entries[row] = entries[row]._replace(label=image.label)
        if added := next(filter(None, waiting.values()), None):
            raise changed(source, f"{entries[added[0]].name} is new")
        return {name: np.array(rows, np.intp) for name, rows in splits.items()}


def changed(source: Any, what: str) -> InputError:
    return InputError(
        f"{source if isinstance(source, str | PathLike) else 'this'} is not the data that the search read: {what}. "
        "Put that back, or use the data as it is now with `search DATA --from RUN`"
    )
