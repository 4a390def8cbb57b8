"""Heat maps: from the evidence at each pixel to a picture, and that evidence for a model that has no gradients."""

from collections.abc import Callable
from itertools import product

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from archfront.data.pictures import Pixels, preview, resized
from archfront.model.calibration import log_probabilities
from archfront.networks.layers import Shape

STRIDES = 12  # along each side; a window is two of them wide
SMOOTHING = 0.02  # of the longer side
# From no heat to the most: how bright the picture stays, and the colour that covers it with its opacity.
LEVELS, BRIGHTNESS = (0, 0.2, 0.6, 1), (0.55, 0.7, 1, 1)
COLOURS = np.array([[120, 20, 130, 0], [120, 20, 130, 0.2], [240, 70, 20, 0.45], [255, 235, 60, 0.6]])


def by_occlusion(
    probabilities: Callable[[Pixels], NDArray[np.float32]], pixels: Pixels, target: int
) -> NDArray[np.float32]:
    """What the class's logit loses where a window over that place is blurred."""
    shape = Shape(*pixels.shape)
    blurred = resized(resized(pixels[None], Shape(3, 3, shape.channels)), shape)[0]
    edges = (np.unique(np.linspace(0, side, STRIDES + 1).round().astype(int)) for side in shape[:2])
    spans = ([*map(slice, own[:-2], own[2:])] or [slice(None)] for own in edges)
    windows = [*product(*spans)]
    images = np.repeat(pixels[None], 1 + len(windows), 0)
    for image, window in zip(images[1:], windows, strict=True):
        image[window] = blurred[window]
    logs = log_probabilities(probabilities(images))
    whole, *occluded = logs[:, target] - logs.mean(1)
    lost, covers = np.zeros((2, *shape[:2]), np.float32)
    for logit, window in zip(occluded, windows, strict=True):
        lost[window] += whole - logit
        covers[window] += 1
    return lost / covers - np.median(lost / covers)


def heat_of(evidence: NDArray[np.float32]) -> NDArray[np.float32]:
    """From 0, where a place adds nothing to the class, to 1 where it adds most."""
    from scipy.ndimage import gaussian_filter  # slow to import

    # It fades towards the edges, where a network's padding leaves marks.
    heat = gaussian_filter(evidence, SMOOTHING * max(evidence.shape), mode="constant").clip(0)
    return heat / max(heat.max(), 1e-12)


def overlaid(pixels: Pixels, heat: NDArray[np.float32]) -> Image.Image:
    picture = preview(pixels).convert("RGB")
    heat = np.asarray(Image.fromarray(heat).resize(picture.size, Image.Resampling.BICUBIC))
    *colour, opacity, brightness = (np.interp(heat, LEVELS, each)[..., None] for each in (*COLOURS.T, BRIGHTNESS))
    mixed = (1 - opacity) * brightness * np.asarray(picture) + opacity * np.concatenate(colour, 2)
    return Image.fromarray(mixed.round().astype(np.uint8))
