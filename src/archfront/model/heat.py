"""Heat maps: from the evidence at each pixel to a picture, and that evidence for a model that has no gradients."""

from collections.abc import Callable
from itertools import product

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from archfront.data.pictures import Pixels, preview, resized
from archfront.networks.layers import Shape
from archfront.task import Task

WINDOWS, BLURRED_SIDE = 11, 6  # along each side; and the pixels that are left of it in the blurred picture
SMOOTHING = 0.02  # of the longer side
# From no heat to the most: how bright the picture stays, and the colour that covers it with its opacity.
LEVELS, BRIGHTNESS = (0, 0.2, 0.6, 1), (0.55, 0.7, 1, 1)
COLOURS = np.array([[120, 20, 130, 0], [120, 20, 130, 0.2], [240, 70, 20, 0.45], [255, 235, 60, 0.6]])


def by_occlusion(
    probabilities: Callable[[Pixels], NDArray[np.float32]], task: Task, pixels: Pixels, target: int
) -> NDArray[np.float32]:
    """What the class's logit loses where a window over that place is blurred. A hard edge would be evidence itself."""
    shape = Shape(*pixels.shape)
    coarse = resized(pixels[None], Shape(BLURRED_SIDE, BLURRED_SIDE, shape.channels))
    change = resized(coarse, shape)[0] - pixels.astype(np.float32)
    windows = [np.outer(*spans) for spans in product(*map(_spans, shape[:2]))]
    images = [pixels, *((pixels + window[..., None] * change).round().astype(np.uint8) for window in windows)]
    logits = task.evidence(task.logits(probabilities(np.stack(images))), target)
    lost = np.tensordot(logits[0] - logits[1:], windows, 1) / np.sum(windows, 0)
    return lost - np.median(lost)


def _spans(side: int) -> NDArray[np.float32]:
    """Along one side: each is 1 for the length of a step, and fades over one more step at either end."""
    distances = np.abs((np.arange(side) + 0.5) * WINDOWS / side - np.arange(0.5, WINDOWS)[:, None])
    return (1.5 - distances).clip(0, 1).astype(np.float32)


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
