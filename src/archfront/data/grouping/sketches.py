"""What a model keeps of the images that it has seen: enough to know one again, and too little to show it."""

from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import hadamard

from archfront.data.grouping.links import Scope
from archfront.data.grouping.looks import FREQUENCIES, Floats, Looks, centred, symmetries, typical
from archfront.data.splits import Rows
from archfront.task import NONE

BITS = 256
MAX_DIFFERENT_BITS = 20  # a correlation of 0.97 is an angle that about 20 in 256 planes pass through
MIN_LENGTH = 0.999  # a shorter signature is that of a picture with nothing of its own
COMPARED_AT_ONCE = 2**22


class Sketches(NamedTuple):
    """Signs of the signature's projections, once its class's mean is taken away. Saved models rely on this rule."""

    bits: NDArray[np.uint8]
    targets: NDArray[np.int16]  # each image's row of `means`
    means: NDArray[np.float16]
    kinds: NDArray[np.int16]  # of each mean's images, or `NONE` for any

    @classmethod
    def stored(cls, arrays: Mapping[str, NDArray[Any]]) -> "Sketches":
        """Where they have no kinds, each class has one mean."""
        return cls(**{"kinds": np.arange(len(arrays["means"]), dtype=np.int16), **arrays})

    @classmethod
    def of(cls, looks: Looks, rows: Rows, targets: Rows) -> "Sketches":
        means, parts = [], []
        for part in Scope(rows, rows).by_class(targets):
            signatures = looks.signatures(part.queries)
            means.append(typical(signatures).astype(np.float16))
            vectors = centred(signatures, means[-1].astype(np.float32))
            parts.append(np.packbits(_signs(vectors[np.vecdot(vectors, vectors) > MIN_LENGTH]) > 0, axis=1))
        numbers = np.repeat(np.arange(len(parts), dtype=np.int16), [*map(len, parts)])
        return cls(np.concatenate(parts), numbers, np.array(means), np.unique(targets[rows]).astype(np.int16))

    def joined(self, other: "Sketches") -> "Sketches":
        other = other._replace(targets=other.targets + len(self.means))
        return Sketches._make(np.append(getattr(self, name), getattr(other, name), 0) for name in self._fields)

    def recognise(self, looks: Looks, rows: Rows, targets: Rows) -> NDArray[np.bool_]:
        """Which of `rows` are re-saved, resized, relit or mirrored copies of a sketched image of their class."""
        found = np.zeros(len(rows), bool)
        for target in np.unique(self.targets):
            kind = self.kinds[target]
            if not len(places := np.flatnonzero((targets[rows] == kind) | (kind == NONE))):
                continue
            seen = np.unpackbits(self.bits[self.targets == target], axis=1).T * np.float32(2) - 1
            for part in np.array_split(places, min(len(places), 1 + len(places) * seen.shape[1] // COMPARED_AT_ONCE)):
                for signatures in symmetries(looks.signatures(rows[part])):
                    agreement = _signs(centred(signatures, self.means[target].astype(np.float32))) @ seen
                    found[part] |= agreement.max(1) >= BITS - 2 * MAX_DIFFERENT_BITS
        return found


def _signs(vectors: Floats) -> Floats:
    return np.sign(vectors @ _planes())


@cache
def _planes() -> Floats:
    """Two fixed orthogonal sets, since a random generator's stream may change with numpy's version."""
    planes = hadamard(BITS // 2, np.float32)[: FREQUENCIES**2]
    scrambled = planes * np.where(np.arange(FREQUENCIES**2) ** 2 % 101 < 51, 1, -1).astype(np.float32)[:, None]
    return np.hstack([planes, scrambled])
