"""Generated data for the tests."""

import io

import numpy as np
from PIL import Image


def textures(count, shape, seed=0):
    """Smooth pictures, no two alike."""
    coarse = np.random.default_rng(seed).integers(256, size=(count, 7, 7, 3), dtype=np.uint8)
    scaled = [np.asarray(Image.fromarray(c).resize(shape[1::-1], Image.Resampling.BICUBIC)) for c in coarse]
    return np.stack(scaled)[..., : shape[2]]


def stripes(count, shape, classes=("a", "b", "c"), seed=0):
    """Textures under stripes that run across, run down, or are absent."""
    rows, columns = np.indices(shape[:2])
    patterns = np.stack([rows // 2 % 2, columns // 2 % 2, np.full(shape[:2], 0.5)])[..., None]
    targets = np.arange(count) % len(classes)
    images = (textures(count, shape, seed) * 0.5 + 120 * patterns[targets]).astype(np.uint8)
    return images, [classes[target] for target in targets]


def encoded(image, format="PNG", **options):
    if isinstance(image, np.ndarray):
        image = Image.fromarray(image[..., 0] if image.shape[2:] == (1,) else image)
    buffer = io.BytesIO()
    image.save(buffer, format, **options)
    return buffer.getvalue()


def write_files(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content if isinstance(content, bytes) else encoded(content))
    return root


def write_folders(root, images, labels):
    return write_files(
        root, {f"{label}/{n}.png": image for n, (image, label) in enumerate(zip(images, labels, strict=True))}
    )


def marked(count, shape, labels=("across", "down", "red"), seed=0):
    """Textures with any of three marks, or none. With the indicators of the first of those."""
    rows, columns, colours = np.indices(shape)
    marks = np.stack([rows // 2 % 2 * (rows < shape[0] / 2), columns // 2 % 2 * (rows >= shape[0] / 2), colours == 0])
    has = np.random.default_rng(seed).random((count, len(labels))) < 0.4
    images = textures(count, shape, seed) * 0.3 + 85 * np.tensordot(has * 1.0, marks[: len(labels)], 1)
    return images.astype(np.uint8), has
