"""How far an image's figure lies above those of the others, by quantiles, which a few strays hardly move."""

import numpy as np
from numpy.typing import NDArray

MIN_DEVIATION = 0.15  # of a logarithm, for sets whose pictures are all alike


def deviations(logarithms: NDArray[np.float32], targets: NDArray[np.intp]) -> NDArray[np.float32]:
    """Above the median of all images and that of its own class, which may be a class of empty frames."""
    from scipy import ndimage  # slow to import

    median, upper = np.quantile(logarithms, [0.5, 0.841])
    classes, members = np.unique(targets, return_inverse=True)
    own = np.array(ndimage.median(logarithms, members, np.arange(len(classes))))[members]
    return (logarithms - np.maximum(median, own)) / max(upper - median, MIN_DEVIATION)
