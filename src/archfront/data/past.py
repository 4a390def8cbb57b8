"""The splits of an update. What an earlier model learned from is never held out, and its test images stay such."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from archfront.data.grouping.looks import Looks
from archfront.data.grouping.names import Names, named_groups
from archfront.data.grouping.sketches import Sketches
from archfront.data.listing import Entry, Hints
from archfront.data.manifest import ImageRecord
from archfront.data.pictures import PictureFormat, is_picture
from archfront.data.request import Request
from archfront.data.splits import HELD_OUT_SHARE, MAX_TEST_IMAGES, Rows, completed, hold_out
from archfront.task import NONE

SEEN = "seen"  # in place of a split, for an image of which only a model's digest is left
MAX_FRESH_SHARE = 0.5  # of a class's new images, for validation
MIN_VALIDATION_IMAGES, MIN_VALIDATED_CLASSES = 10, 0.5

Former = NDArray[np.str_]  # each row's split in the earlier run, or nothing for a new image


@dataclass(frozen=True)
class Past:
    format: PictureFormat
    records: list[ImageRecord]
    sketches: Sketches | None

    def former_splits(self, entries: list[Entry], looks: Looks, readable: Rows, hints: Hints) -> Former:
        """An image is known by its pixels, as a copy, by the group of one that is gone, or else by its file's name."""
        former, digests = np.full(len(entries), "", "U10"), looks.digests

        def has(split: str) -> NDArray[np.bool_]:
            return np.isin(digests, [record.digest for record in self.records if record.split == split])

        for split in (SEEN, "test", "validation", "train"):
            former[has(split)] = split
        former[has("test") & [entry.split == "test" for entry in entries]] = "test"  # the user's copy on either side
        former[former == SEEN] = "train"
        if self.sketches and hints.guess_groups:
            anywhere, new = np.full_like(self.sketches.kinds, NONE), readable[former[readable] == ""]
            former[new[self.sketches._replace(kinds=anywhere).recognise(looks, new, np.zeros_like(digests))]] = "train"
        present = set(digests[readable].tolist())
        gone = [record for record in self.records if record.name and record.digest not in present]
        former[(former == "") & _sharing_a_group(entries, [r for r in gone if r.split != "test"], hints)] = "train"
        by_name = {record.name: record.split for record in gone if is_picture(record.name) or not record.digest}
        for row in np.flatnonzero(former == "").tolist():
            former[row] = by_name.get(entries[row].name, "")
        return former

    def retired(self, looks: Looks, splits: dict[str, Rows]) -> list[ImageRecord]:
        """What the new splits do not record."""
        test, *known = (set(looks.digests[splits[name]].tolist()) for name in ("test", "train", "validation"))
        kept = set().union(*known)
        return [
            record._replace(split="train") if record.split == "validation" else record
            for record in self.records
            if record.digest and record.digest not in kept and not (record.split == "test" and record.digest in test)
        ]


def regiven(given: dict[str, Rows], former: Former) -> dict[str, Rows]:
    """The user's splits, where the past allows them. Without a test split of theirs, all images are still one lot."""
    rows = np.concatenate([*given.values()])
    own = {name: some[former[some] == ""] for name, some in given.items() if name != "train"}
    if np.isin(former[given["test"]], ["", "test"]).any():
        own["test"] = np.union1d(own["test"], rows[former[rows] == "test"])
    return {"train": np.setdiff1d(rows, np.concatenate([*own.values()])), **own}


def continued(
    given: dict[str, Rows], former: Former, strata: Rows, groupings: Sequence[Rows], request: Request
) -> dict[str, Rows]:
    """Only new images are held out, unless they are too few to validate on. The old validation images then return."""
    rng, groups = np.random.default_rng(request.seed), groupings[0]
    known = np.union1d(given["train"], given["validation"])

    def related_to(split: str) -> NDArray[np.bool_]:
        return np.isin(groups, groups[known[former[known] == split]])

    is_used = related_to("train") | related_to("validation")
    tested = known[((former == "test") | (related_to("test") & ~is_used))[known]]
    validation = np.setdiff1d(given["validation"][~is_used[given["validation"]]], tested)
    splits = {"train": np.setdiff1d(known, np.union1d(tested, validation)), "validation": validation}
    splits["test"] = np.union1d(given["test"], tested)

    def add(name: str, most: int) -> None:
        """A class that is new and cannot spare a group is parted by the next, and finer, grouping."""
        train = splits["train"]
        free = train[~(is_used | np.isin(groups, groups[splits["validation"]]))[train]]
        fresh = np.bincount(strata[free], minlength=strata.max() + 1).clip(1)
        shares = np.full(len(fresh), np.clip(most / max(len(free if name == "test" else train), 1), 0, HELD_OUT_SHARE))
        if name == "validation":  # as many as a new search would have, if the new images allow it
            shares = (shares * np.bincount(strata[train], minlength=len(fresh)) / fresh).clip(max=MAX_FRESH_SHARE)
        for finer in groupings:
            held = hold_out(free, strata, finer, shares, rng)[1]
            splits["train"], splits[name] = np.setdiff1d(splits["train"], held), np.union1d(splits[name], held)
            free = free[~np.isin(strata[free], strata[np.union1d(splits[name], known[is_used[known]])])]

    def is_telling() -> bool:
        classes = np.isin(np.unique(strata[splits["train"]]), strata[splits["validation"]])
        is_wide = classes.sum() > 1 and classes.mean() >= MIN_VALIDATED_CLASSES
        return bool(is_wide and len(splits["validation"]) >= MIN_VALIDATION_IMAGES)

    if not len(given["test"]):
        add("test", MAX_TEST_IMAGES - len(splits["test"]))
    if not is_telling() or not np.isin(strata[known[~is_used[known]]], strata[splits["validation"]]).all():
        add("validation", request.validation_images)
    if not is_telling():
        is_returning = (former == "validation") | (related_to("validation") & ~related_to("train"))
        returning = splits["train"][is_returning[splits["train"]]]
        splits["train"] = np.setdiff1d(splits["train"], returning)
        splits["validation"] = np.union1d(splits["validation"], returning)
        if not len(returning) and len(splits["test"]):
            anew = splits | {"train": np.setdiff1d(known, splits["test"]), "validation": returning}
            splits = completed(anew, strata, groupings, request.validation_images, request.seed)
    return splits


def _sharing_a_group(entries: list[Entry], gone: list[ImageRecord], hints: Hints) -> NDArray[np.bool_]:
    """By what the user named, and by the ids of patients and the like in paths."""
    found, count = np.zeros(len(entries), bool), len(entries)
    if gone:
        both = [*entries, *(Entry(record.name, None, record.label, group=record.group) for record in gone)]
        keys = [key.numbers for key in Names(both, {}).keys() if key.trust == "certain" and hints.guess_groups]  # noqa: SIM118
        for numbers in [named_groups(both, hints.group_by), *(key for key in keys if np.ptp(key) > 0)]:
            found |= np.isin(numbers[:count], numbers[count:])
    return found
