"""The migration of runs of format 1, which hold a fingerprint of their splits but not the splits.

They are made again by the rules of that release, and the fingerprint proves them right. So nothing here may change.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.sparse import coo_array
from scipy.sparse.csgraph import minimum_spanning_tree

from archfront.data.grouping.links import Scope, gathered, merged
from archfront.data.grouping.looks import Floats, Looks
from archfront.data.grouping.names import named_groups
from archfront.data.listing import Entry, Hints, Listing, Progress, Skipped
from archfront.data.manifest import Manifest, changed
from archfront.data.pictures import LUMA, Pixels, is_picture
from archfront.data.request import Request, listed
from archfront.data.splits import Rows, hold_out
from archfront.errors import InputError

Link = tuple[float, int, int]  # a similarity and two rows
BLOCK_ROWS = 2048
TRIED_COLUMNS = 12
KNOWN_FILE = re.compile(
    r".*\.(jpe?g|jpe|jfif|png|bmp|tiff?|webp|p[pgb]m|gif|hei[cf]|avif|dng|cr2|nef|dcm)", re.I | re.S
)
NEW_KIND = "the run began before such files were read"
NEW_TABLES = "*.json*", "*.xls*", "metadata.*"


def listed_as_then(request: Request, manifest: Manifest, scratch: Path, progress: Progress) -> tuple[Listing, Request]:
    """That release made choices where today's asks, or chooses otherwise. The classes show which it made."""
    refusals, readings = [], list(_readings(request.hints, manifest))
    for hints in readings:
        try:
            listing, found = listed(replace(request, hints=hints), scratch, progress)
        except InputError as refusal:
            refusals.append(refusal)
            continue
        names = [
            entry.name for entry in listing.entries if is_picture(entry.name) and not KNOWN_FILE.fullmatch(entry.name)
        ]
        then = replace(manifest, skipped=manifest.skipped + [Skipped(name, NEW_KIND) for name in names])
        then.restrict(listing)
        trained = {entry.label for entry in listing.entries if entry.split != "test"}
        if trained == set(manifest.classes) and not listing.task.several:
            return listing, found
    raise refusals[0] if len(refusals) == len(readings) else changed(request.source, "its classes have changed")


def _readings(hints: Hints, manifest: Manifest) -> Iterator[Hints]:
    as_typed = replace(hints, single_label=True, split_column="none" if len(manifest.held_out) == 2 else None)
    yield hints
    yield replace(hints, class_level=1, exclude=[*np.atleast_1d(hints.exclude).tolist(), *NEW_TABLES])
    yield as_typed
    numbers = [str(number) for number in range(1, TRIED_COLUMNS + 1)]
    if not hints.label_column:
        yield from (replace(as_typed, label_column=column) for column in ("y", *numbers))
    if not as_typed.split_column:
        yield from (replace(as_typed, split_column=column) for column in numbers)


def splits_as_then(
    given: dict[str, Rows], entries: list[Entry], looks: Looks, targets: Rows, request: Request
) -> dict[str, Rows]:
    known, alone = np.union1d(given["train"], given["validation"]), np.arange(len(entries))
    scope, named = Scope(known, known), named_groups(entries, request.hints.group_by)
    for otherwise in (_lookalikes(looks, targets, known, given["test"]), alone):
        keys = np.where(named >= 0, named, -1 - otherwise), looks.digests
        groups, splits = merged(alone, gathered(map(scope.sharing, keys))), dict(given)
        rng = np.random.default_rng(request.seed)
        for name, most in {"test": 10_000, "validation": request.validation_images}.items():
            if not len(given[name]):
                train = splits["train"]
                free = train[~np.isin(groups[train], groups[splits["validation"]])]
                share = min(0.2, max(most, 10 * (targets.max() + 1)) / len(train))
                splits[name] = hold_out(free, targets, groups, share, rng)[1]
                splits["train"] = np.setdiff1d(train, splits[name])
        if all(map(len, splits.values())):
            break
    return splits


def _lookalikes(looks: Looks, targets: Rows, known: Rows, test: Rows) -> Rows:
    sets = DisjointSet(range(len(targets)))
    for pair in Scope(known, known).sharing(looks.digests).tolist():
        sets.merge(*pair)
    for label in np.unique(targets[known]) if min(looks.images.shape[1:3]) >= 16 else ():
        inside = known[targets[known] == label]
        vectors = _signatures(looks.images, np.concatenate([inside, test[targets[test] == label]]), len(inside))
        close, third = list(_close_pairs(vectors[: len(inside)])), max(2, len(inside) // 3)
        for links, largest in (
            ([link for link in close if link[0] >= 0.97], max(third, 60)),
            (_successive_frames(vectors[: len(inside)]), min(third, 60)),
            ([link for link in close if link[0] < 0.97], min(third, 60)),
        ):
            for _, *places in sorted(links, reverse=True):
                pair = inside[places].tolist()
                if not sets.connected(*pair) and sum(map(sets.subset_size, pair)) <= largest:
                    sets.merge(*pair)
    return np.array([sets[row] for row in range(len(targets))])


def _signatures(images: Pixels, rows: Rows, known: int) -> Floats:
    def unit(vectors: Floats, floor: float) -> Floats:
        return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), floor)

    height, width, channels = images.shape[1:]
    down, across = (
        np.cos(np.outer(np.arange(10), (np.arange(size) + 0.5) * np.pi / size)).astype(np.float32)
        for size in (height, width)
    )
    across, step = (np.kron(across, LUMA) if channels == 3 else across).T, max(1, 2**20 // images[0].size)
    lines = (images[rows[at : at + step]].reshape(-1, width * channels) for at in range(0, len(rows), step))
    spectra = np.concatenate([down @ (some @ across).reshape(-1, height, 10) for some in lines])
    spectra *= np.hypot(*np.indices(spectra.shape[1:])) / (height * width)
    vectors = unit(spectra.reshape(len(rows), -1), floor=1)
    return unit(vectors - vectors[:known].sum(0) / (known if known > 5 else known + 2), floor=0.1)


def _successive_frames(vectors: Floats) -> Iterator[Link]:
    if len(vectors) > 3 and np.median((vectors[1:] * vectors[:-1]).sum(1)) >= 0.4:
        for gap in (1, 2, 3):
            similarity = (vectors[gap:] * vectors[:-gap]).sum(1)
            yield from ((similarity[row], row, row + gap) for row in np.flatnonzero(similarity > 0.3).tolist())


def _close_pairs(vectors: Floats) -> Iterator[Link]:
    def blocks(rows: Rows) -> Iterator[Rows]:
        if len(rows) <= BLOCK_ROWS:
            yield rows
            return
        first, second = vectors[rng.choice(rows, 2, replace=False)]
        order = np.argsort((vectors[rows] * (first - second)).sum(1), kind="stable")
        for half in np.split(order, [len(rows) // 2]):
            yield from blocks(np.sort(rows[half]))

    rng = np.random.default_rng(0)
    for _ in range(3 if len(vectors) > BLOCK_ROWS else 1):
        for rows in blocks(np.arange(len(vectors))):
            similarity = vectors[rows] @ vectors[rows].T.copy()
            pairs = np.nonzero(np.triu(similarity > 0.8, 1))
            ends = np.array(pairs, np.int32)  # SciPy before 1.17.1 takes no wider ones
            tree = minimum_spanning_tree(coo_array((2 - similarity[pairs], ends), shape=similarity.shape)).tocoo()
            yield from zip((2 - tree.data).tolist(), rows[tree.row].tolist(), rows[tree.col].tolist(), strict=True)
