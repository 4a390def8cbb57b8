"""Copies, look-alikes and successive frames, found by the correlation of their signatures."""

from collections.abc import Iterator

import numpy as np
from scipy.ndimage import median_filter
from scipy.sparse import coo_array
from scipy.sparse.csgraph import minimum_spanning_tree

from archfront.data.grouping.links import Links, Scope, Scored, gathered, merged
from archfront.data.grouping.looks import (
    FREQUENCIES,
    MIN_DEVIATION,
    Floats,
    Looks,
    centred,
    grey,
    symmetries,
    typical,
    unit,
)
from archfront.data.splits import Rows

COPY = 0.97
LOOKALIKE = 0.8
MIRRORED = 0.9  # between the invariants of two pictures, for their eight symmetries to be tried
CLOSE, CLOSE_SHARE, MIN_ISLAND = 0.9, 0.9, 10
SEQUENCE = 0.4  # the median for neighbours, in an order that follows bursts or video frames
NEXT_FRAME, SURE_FRAME = 0.3, 0.6  # for two neighbours in such an order
FAR_GAP, MAX_DECAY = 12, 0.75  # pictures that are merely sorted by kind are as alike at any gap
SMOOTH_STEP = 0.25
MIN_NEIGHBOURS = 5  # pairs, for their median to be no accident
RUN = 9  # neighbours
FRAME_REACH = 3  # one blurred frame does not end a burst
BLOCK_ROWS = 2048
COPY_BLOCK_ROWS = 256  # copies lie so close that more halvings seldom part them
PARTITIONS = 3
# Between the thumbnails of one picture, anywhere: a small defect may be all that parts two classes.
MAX_GREY_DIFFERENCE, MAX_COLOUR_DIFFERENCE = 10, 32


def alike_and_successive(looks: Looks, labels: Rows, orders: list[Rows], scope: Scope) -> tuple[Scored, Scored]:
    """Look-alikes, also flipped or turned, and neighbours in any of the `orders` that look like successive frames."""
    alike, successive = [], []
    for part in scope.by_class(labels):
        rows, queries = part.rows, len(part.queries)
        signatures = looks.signatures(rows)
        mean = typical(signatures[-len(part.candidates) :])
        vectors = centred(signatures, mean)
        alike.append(_close_pairs(vectors, queries, LOOKALIKE, BLOCK_ROWS).among(rows))
        invariants = _invariants(signatures)
        pairs = _close_pairs(centred(invariants, typical(invariants)), queries, MIRRORED, COPY_BLOCK_ROWS).links
        turned = (np.vecdot(centred(each, mean), vectors[pairs[:, 1]]) for each in symmetries(signatures[pairs[:, 0]]))
        alike.append(Scored(rows[pairs], np.max(list(turned), axis=0)))
        successive += [
            _neighbours(signatures - mean, np.argsort(order[rows], kind="stable"), queries).among(rows)
            for order in orders
        ]
    return Scored.of(alike), Scored.of(successive)


def runs(looks: Looks, labels: Rows, order: Rows, rows: Rows) -> Links:
    """Stretches of alike neighbours in `order`, whatever their labels: clips among stills, or across classes."""
    vectors, rows = np.zeros((len(labels), FREQUENCIES**2), np.float32), rows[np.argsort(order[rows])]
    for part, _ in Scope(rows, rows).by_class(labels):
        vectors[part] = centred(signatures := looks.signatures(part), typical(signatures))
    found = []
    for part in (rows, rows[np.argsort(labels[rows], kind="stable")]):
        similarity = np.vecdot(vectors[part[:-1]], vectors[part[1:]])
        within = (median_filter(similarity, RUN, mode="constant") >= SURE_FRAME) & (similarity > NEXT_FRAME)
        found.append(np.column_stack([part[:-1], part[1:]])[within])
    return gathered(found)


def islands(alike: Scored, count: int) -> Links:
    """Many look-alikes that each have a very close one, and no fringe of looser ones: a clip's frames, out of order."""
    island, links = merged(np.arange(count), alike.above(LOOKALIKE)), alike.above(CLOSE)
    sizes, close = np.bincount(island), np.bincount(island[np.unique(links)], minlength=island.max() + 1)
    return links[((sizes >= MIN_ISLAND) & (close >= CLOSE_SHARE * sizes))[island[links[:, 0]]]]


def under_other_labels(looks: Looks, labels: Rows, scope: Scope) -> Links:
    """Re-saved or resized copies whose labels differ. A mirror image may rightly have another label."""
    rows = scope.rows
    signatures = looks.signatures(rows)
    links = rows[
        _close_pairs(centred(signatures, typical(signatures)), len(scope.queries), COPY, COPY_BLOCK_ROWS).links
    ]
    links = links[labels[links[:, 0]] != labels[links[:, 1]]]
    one, other = looks.thumbnails[links.T]
    same_colours = np.abs(one.astype(np.int16) - other).max((1, 2, 3)) <= MAX_COLOUR_DIFFERENCE
    return links[same_colours & (np.abs(grey(one) - grey(other)).max((1, 2)) <= MAX_GREY_DIFFERENCE)]


def _invariants(signatures: Floats) -> Floats:
    """A flip changes only signs, and a quarter turn also swaps the axes."""
    sizes = np.abs(signatures).reshape(-1, FREQUENCIES, FREQUENCIES)
    swapped, upper = sizes.transpose(0, 2, 1), np.tri(FREQUENCIES, dtype=bool)
    return np.where(upper, np.maximum(sizes, swapped), np.minimum(sizes, swapped)).reshape(signatures.shape)


def _neighbours(deviations: Floats, order: Rows, queries: int) -> Scored:
    """Pairs along `order`, if neighbours there are as a rule alike, and more so than pictures further apart."""

    def at(gap: int) -> Scored:
        pairs = np.sort(np.column_stack([order[:-gap], order[gap:]]))
        if queries < len(order):
            pairs = pairs[(pairs[:, 0] < queries) & (pairs[:, 1] >= queries)]
        return Scored(pairs, np.vecdot(*unit(deviations[pairs.T], MIN_DEVIATION)))

    if len((next_to := at(1)).links) < MIN_NEIGHBOURS:
        return Scored.of([])
    # A class that is a single clip has that clip for its mean, so correlation says little. It shows in having no cut.
    steps = np.square(np.subtract(*deviations[next_to.links.T])).sum(1)
    spread = 2 * np.square(deviations).sum(1).mean()  # the squared distance between any two
    if np.median(steps) < SMOOTH_STEP * spread and steps.max() < spread:
        return Scored(next_to.links, np.ones_like(steps))
    usual, far = np.median(next_to.similarity), at(FAR_GAP).similarity
    if usual < SEQUENCE or (len(far) and 1 - usual > MAX_DECAY * (1 - np.median(far))):
        return Scored.of([])
    return Scored.of([next_to, *map(at, range(2, FRAME_REACH + 1))])


def _close_pairs(vectors: Floats, queries: int, threshold: float, block_rows: int) -> Scored:
    """The closest pairs that connect what lies above the threshold: the first `queries` with the rest, or else all."""
    found, rng, closed = [], np.random.default_rng(0), queries == len(vectors)
    for _ in range(PARTITIONS if len(vectors) > block_rows else 1):
        for block in _blocks(vectors, np.arange(len(vectors)), block_rows, rng):
            asking, others = (block, block) if closed else (block[block < queries], block[block >= queries])
            similarity = vectors[asking] @ vectors[others].T.copy()
            left, right = np.divmod(np.flatnonzero(similarity > threshold), max(1, len(others)))
            left, right = (side[asking[left] < others[right]] for side in (left, right))
            pairs, close = np.column_stack([asking[left], others[right]]), similarity[left, right]
            if len(pairs) > len(block):  # a spanning tree connects the same with fewer
                ends = np.searchsorted(block, pairs.T).astype(np.int32)  # SciPy before 1.17.1 takes no wider ones
                tree = minimum_spanning_tree(coo_array((2 - close, ends), (len(block),) * 2)).tocoo()
                pairs, close = block[np.sort(np.column_stack(tree.coords))], 2 - tree.data.astype(np.float32)
            found.append(Scored(pairs, close))
    return Scored.of(found)


def _blocks(vectors: Floats, rows: Rows, size: int, rng: np.random.Generator) -> Iterator[Rows]:
    """Halve many pictures along the line between two of them, which seldom parts a close pair."""
    if len(rows) <= size:
        yield np.sort(rows)
        return
    first, second = vectors[rng.choice(rows, 2, replace=False)]
    for half in np.array_split(rows[np.argpartition(vectors[rows] @ (first - second), len(rows) // 2)], 2):
        yield from _blocks(vectors, half, size, rng)
