"""A picture under its heat map, as a new file."""

import io
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from archfront.data.decoding import with_longest_side
from archfront.data.pictures import natural_shape
from archfront.files import numbered_names
from archfront.model.heat import overlaid
from archfront.model.model import Model

SIDES = 256, 768  # the longer one: at least, and at most
MAX_STEM = 50  # letters, of up to four bytes each


def save_heat_map(model: Model, path: Path, target: int, folder: Path) -> Path:
    """In the picture's own proportions, and under a name that is free."""
    own = natural_shape(path)._replace(channels=model.image.channels)
    shape = with_longest_side(own, int(np.clip(max(own[:2]), *SIDES)))
    drawn = overlaid(replace(model.format, shape=shape).read(path), model.heat(model.pixels(path), target))
    drawn.save(content := io.BytesIO(), "PNG", compress_level=3)
    folder.mkdir(parents=True, exist_ok=True)
    names = numbered_names(path.stem[:MAX_STEM])
    while True:
        with suppress(FileExistsError), (drawing := folder / f"{next(names)}.png").open("xb") as file:
            file.write(content.getvalue())
            return drawing
