"""Two statistics of the pixels themselves. A blank frame or noise may have usual features, but not usual contrasts."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from archfront.data.pictures import Pixels
from archfront.model.outliers import deviations

BLOCKS, SAMPLES = 4, 32  # along a side
FLOOR = 1.0  # added to a variance, in grey levels
# Of the logarithms of the two variances: too little within blocks, too little between them, and too much within.
FAULTS = np.array([[-1, 0, 1], [0, -1, -1]], np.float32)
STRAY_DEVIATIONS = 5  # usual pictures differ widely in their contrasts
USUAL_SHARE, MARGIN = 0.994, 0.5  # a fault's limit lies so far above the scores of that share of the images


class Axis(NamedTuple):
    """Which pixels of a side are looked at."""

    step: int
    blocks: int
    length: int  # of a block, in steps

    @classmethod
    def of(cls, side: int) -> "Axis":
        step, blocks = max(1, side // SAMPLES), min(BLOCKS, side)
        return cls(step, blocks, side // step // blocks)

    @property
    def end(self) -> int:
        return self.step * self.blocks * self.length


def contrasts(images: Pixels) -> NDArray[np.float32]:
    """For each image the variance within its blocks and between them, in its middle channel."""
    rows, columns = map(Axis.of, images.shape[1:3])
    sample = images[:, : rows.end : rows.step, : columns.end : columns.step, images.shape[3] // 2]
    blocks = sample.reshape(-1, *rows[1:], *columns[1:]).astype(np.float32)
    return np.stack([blocks.var((2, 4)).mean((1, 2)), blocks.mean((2, 4)).var((1, 2))], 1)


def fault_scores(images: Pixels) -> NDArray[np.float32]:
    """A column for each of `FAULTS`."""
    return np.log(contrasts(images) + FLOOR) @ FAULTS


def strays(scores: NDArray[np.float32], targets: NDArray[np.intp]) -> NDArray[np.bool_]:
    """For one column of `fault_scores`: the images that have that fault."""
    return deviations(scores, targets) > STRAY_DEVIATIONS


def fault_limits(images: Pixels, targets: NDArray[np.intp]) -> list[float]:
    """A few blank frames among the training images must not make blank frames usual."""
    usual = (scores[~strays(scores, targets)] for scores in fault_scores(images).T)
    return [float(np.quantile(scores, USUAL_SHARE, method="higher")) + MARGIN for scores in usual]
