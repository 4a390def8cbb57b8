"""The one data set type, and the way from any source to it."""

import hashlib
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from archfront.data import format_1, labels, limits
from archfront.data.decoding import Decoded, decode_all, stored_shape, with_longest_side
from archfront.data.grouping.links import Scope
from archfront.data.grouping.looks import Looks
from archfront.data.grouping.names import named_groups
from archfront.data.grouping.relatives import RelativeFinder, Relatives
from archfront.data.listing import SPLITS, Entry, Listing, Progress, Skipped, natural_order
from archfront.data.manifest import ImageRecord, Manifest, changed
from archfront.data.past import Former, Past, continued, regiven
from archfront.data.pictures import PictureFormat, Pixels
from archfront.data.request import Request, listed
from archfront.data.splits import Rows, completed
from archfront.errors import InputError
from archfront.task import Targets, Task


@dataclass(frozen=True)
class Dataset:
    """All arrays have a row for each entry of the listing. One that could not be read is in no split."""

    request: Request
    listing: Listing
    looks: Looks
    format: PictureFormat
    classes: list[str]
    targets: Targets
    relatives: Relatives
    splits: dict[str, Rows]
    held_out: list[str]  # the splits that were made here, not brought
    retired: list[ImageRecord] = field(default_factory=list)  # as in a `Manifest`
    former: Former | None = None  # when an update first reads its data

    @property
    def images(self) -> Pixels:
        return self.looks.images

    @property
    def entries(self) -> list[Entry]:
        return self.listing.entries

    @property
    def task(self) -> Task:
        return self.listing.task

    @cached_property
    def strata(self) -> Rows:
        return self.task.strata(self.targets, self.known)

    @property
    def skipped(self) -> list[Skipped]:
        return self.listing.skipped

    @property
    def columns(self) -> dict[str, str]:
        return self.listing.columns

    @property
    def notes(self) -> list[str]:
        return self.listing.notes

    @property
    def known(self) -> Rows:
        """What a model is trained or chosen on."""
        return np.concatenate([self.splits["train"], self.splits["validation"]])

    @cached_property
    def familiar(self) -> Rows:
        """The rows of the test split that have a relative outside it. No score counts them."""
        test, families = self.splits["test"], self.relatives.families
        return test[
            np.isin(families[test], families[self.known]) | np.isin(self.looks.digests[test], self.formerly_seen)
        ]

    @property
    def formerly_seen(self) -> NDArray[np.int64]:
        """The digests of further images that the models before an update learned from, or of their relatives."""
        return np.array([record.digest for record in self.retired if record.split != "test"], np.int64)

    @property
    def class_counts(self) -> dict[str, dict[str, int]]:
        """Images by class and split."""
        counts = {
            split: Counter(name for row in rows for name in self.task.names(self.entries[row].label))
            for split, rows in self.splits.items()
        }
        names = sorted(set().union(*counts.values()), key=natural_order)
        return {name: {split: count[name] for split, count in counts.items()} for name in names}

    @property
    def imbalance(self) -> float:
        """The largest class over the smallest, in the training split."""
        counts = np.bincount(self.strata[self.splits["train"]])
        return counts.max() / counts[counts > 0].min()

    @property
    def fingerprint(self) -> str:
        digest = hashlib.sha256("\n".join(self.classes).encode(errors="backslashreplace"))
        for rows in self.splits.values():
            digest.update(self.looks.digests[rows].tobytes() + self.targets[rows].astype("<i8").tobytes())
        return digest.hexdigest()

    @property
    def manifest(self) -> Manifest:
        images = [
            ImageRecord(entry.name, entry.label, split, int(self.looks.digests[row]), entry.group)
            for split, rows in self.splits.items()
            for row in rows.tolist()
            for entry in [self.entries[row]]
        ]
        return Manifest(self.format, self.classes, self.held_out, self.skipped, self.fingerprint, images, self.retired)


def read_dataset(
    request: Request,
    scratch: Path,
    progress: Progress = lambda done, total: None,
    earlier: Manifest | None = None,
    past: Past | None = None,
) -> Dataset:
    """With an `earlier` reading's manifest, the images must be the same, and they get the same pixels and splits.

    With the `past` of a run to update, they may have changed in any way.
    """
    listing, request = _listing(request, earlier, scratch, progress)
    entries, task = listing.entries, listing.task
    images, format, faults, patients = _decoded(request, listing, earlier or past, scratch, progress)
    listing.skipped += [Skipped(entries[row].name, reason) for row, reason in faults.items()]
    brought = np.array(["" if row in faults else entry.split for row, entry in enumerate(entries)])
    given = {name: np.flatnonzero(brought == name) for name in SPLITS}
    if not len(given["train"]):
        given["train"], given["validation"] = given["validation"], given["train"]
    looks, splits, readable = Looks(images), None, np.flatnonzero(brought != "")
    former = past.former_splits(entries, looks, readable, request.hints) if past else None
    if former is not None:
        given = regiven(given, former)
    if earlier and earlier.images:
        splits = earlier.placed(request.source, entries, looks.digests, readable)
        given = splits if "test" not in earlier.held_out else given
    known = np.union1d(given["train"], given["validation"])
    classes = labels.classes_of(labels.names_in((entries[row] for row in known), task), listing.skipped)
    labels.check_readable(entries, faults, task)
    targets = task.targets([entry.label for entry in entries], classes)

    finder = RelativeFinder(looks, entries, request.hints, patients, task)
    relatives = finder.find(Scope(known, known), careful=True)
    held_out = earlier.held_out if earlier else [name for name in ("test", "validation") if not len(given[name])]
    groupings = relatives.groups, relatives.families, looks.digests, np.arange(len(entries))
    if former is not None:
        splits = continued(given, former, task.strata(targets, known), groupings, request)
    elif not earlier:
        splits = completed(given, task.strata(targets, known), groupings, request.validation_images, request.seed)
    splits = splits or format_1.splits_as_then(given, entries, looks, targets, request)
    relatives = finder.with_outsiders(relatives, given["test"], known)
    retired = past.retired(looks, splits) if past else earlier.retired if earlier else []
    dataset = Dataset(request, listing, looks, format, classes, targets, relatives, splits, held_out, retired, former)
    if earlier and dataset.fingerprint != earlier.fingerprint:
        raise changed(request.source, "an image or a label has changed, or this release reads its files otherwise")
    if past and not len(splits["test"]):
        raise InputError(
            "nothing is left to test on: the earlier run's test images are gone, and its model has learned from the "
            "others. Put them back, add new images, or search without --from"
        )
    if not all(map(len, splits.values())):
        raise InputError(
            f"too few images to hold out a {' and a '.join(held_out)} split: there are {len(known):,} in "
            f"{len(classes):,} classes. Give three or more per class"
        )
    return dataset


def _listing(request: Request, earlier: Manifest | None, scratch: Path, progress: Progress) -> tuple[Listing, Request]:
    """With every check that needs no pixels, since those take long."""
    if earlier and not earlier.images:
        listing, request = format_1.listed_as_then(request, earlier, scratch, progress)
    elif earlier:
        listing, request = listed(request, scratch, progress)
        earlier.restrict(listing)
    else:
        listing, request = listed(request, scratch, progress)
        listing.entries = labels.spelled_alike(listing.entries, _trained_names(listing), listing.task)
        labels.check_letter_case(labels.names_in(listing.entries, listing.task))
    classes = labels.classes_of(_trained_names(listing), listing.skipped)
    limits.check_indicators(len(listing.entries) * listing.task.several, len(classes))
    named_groups(listing.entries, request.hints.group_by)
    return listing, request


def _trained_names(listing: Listing) -> list[str]:
    return labels.names_in((entry for entry in listing.entries if entry.split != "test"), listing.task)


def _decoded(
    request: Request, listing: Listing, earlier: Manifest | Past | None, scratch: Path, progress: Progress
) -> Decoded:
    if earlier:
        return decode_all(listing.entries, earlier.format, False, scratch, progress)
    shape = stored_shape(listing.entries, request.room)
    if size := request.image_size:
        shape = shape._replace(height=size[0], width=size[1]) if len(size) == 2 else with_longest_side(shape, size[0])
    return decode_all(listing.entries, PictureFormat(shape), True, scratch, progress)
