"""What an ONNX file says of itself. docs/deploying.md explains each key."""

import json
from typing import Any

from archfront.data.pictures import PictureFormat
from archfront.data.pictures.resizing import MODES
from archfront.model.saved import SavedModel
from archfront.networks.layers import Shape
from archfront.task import THRESHOLD_DIGITS

ORIGIN = "trial", "kind", "role", "parents", "description"
SCORES_BYTES = 280  # padded to this, so that a file's size is known before it is tested
WHOLE_RANGE = 0, 65535


def metadata(model: SavedModel) -> dict[str, str]:
    about, test = model.about, model.about.get("test") or {}
    scores = {name: about.get(name) for name in ("validation_accuracy", "test_accuracy", "latency")}
    scores |= {f"test_{name}": test.get(name) for name in ("balanced_accuracy", "interval", "images")}
    values = {
        "classes": model.classes,
        "preparation": _preparation(model.format, model.graph.image),
        "backbones": model.graph.licences,
        "origin": {name: about.get(name) for name in ORIGIN} | {"int8": bool(model.int8)},
    }
    texts = {key: json.dumps(value) for key, value in values.items()}
    if model.graph.task.several:  # at a fixed length too
        thresholds = model.thresholds or [0.5] * len(model.classes)
        texts["thresholds"] = f"[{','.join(f'{each:.{THRESHOLD_DIGITS}f}' for each in thresholds)}]"
    return texts | {"scores": json.dumps(scores).ljust(SCORES_BYTES)}


def format_of(preparation: dict[str, Any], image: Shape) -> PictureFormat:
    """The files of model formats 1 and 2 have no `version`."""
    width, height = preparation["resize"][0]
    levels = preparation["levels"] if preparation.get("own_levels", (*preparation["levels"],) != WHOLE_RANGE) else None
    shape = Shape(height, width, image.channels)
    return PictureFormat(shape, levels, preparation.get("version", 1), preparation.get("band_levels"))


def _preparation(format: PictureFormat, image: Shape) -> dict[str, Any]:
    return {
        "mode": MODES.get(image.channels),
        "bands": image.channels,
        "exif_transpose": True,
        "background": "white",
        "color_profile": "sRGB" if format.version > 1 and image.channels in MODES else None,
        "resize": list(dict.fromkeys((step.width, step.height) for step in (format.shape, image))),
        "resample": "bilinear",
        "levels": format.levels or WHOLE_RANGE,
        "own_levels": bool(format.levels),
        "band_levels": format.band_levels,
        "version": format.version,
    }
