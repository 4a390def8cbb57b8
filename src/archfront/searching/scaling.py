"""A preset at the scale that a budget allows: smaller networks on fewer images, so that they still get past chance."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from archfront.optimize import Choice
from archfront.optimize.parameters import Parameter
from archfront.runs.spec import Preset

DIVISORS = 1, 2, 4, 8
# By a setting's name without its number: the power of the divisor that it shrinks by, and where that stops.
WIDTHS = dict.fromkeys(["filters", "dense_size", "width"], (1, 32))
SHRINKING = WIDTHS | {"stack": (1, 1), "repeats": (1, 1), "k": (2 / 3, 3), "s": (2 / 3, 3), "image_size": (1 / 3, 16)}
MAX_RAISED_RATE = 0.05
EPOCHS = 10  # those of the thesis's trials: longer ones are shortened before anything else is cut
ENOUGH_IMAGES, MIN_IMAGES = 20_000, 2000
SMALL_BATCH, MIN_UPDATES = 32, 200
NEARLY = 0.6  # of a speed


def scaled(
    preset: Preset, images: int, side: int | None, batch_size: int, reach: Callable[[Preset], float]
) -> tuple[Preset, list[str]]:
    """With what has changed, in words. `reach` gives how many images a trial has the time to see, repeats included."""
    own_epochs, changes = preset.epochs or 0, []
    if reach(preset) >= own_epochs * images:
        return preset, changes

    # On a GPU a step's time hardly depends on the network or the batch, and so neither is cut there.
    reaches = {divisor: reach(shrunk(preset, divisor, side)) for divisor in DIVISORS}
    wanted = min(min(own_epochs, EPOCHS) * min(images, ENOUGH_IMAGES), NEARLY * max(reaches.values()))
    divisor, seen = next(each for each in reaches.items() if each[1] >= wanted)
    if divisor > 1:
        preset = shrunk(preset, divisor, side)
        changes.append(f"networks down to 1/{divisor} as wide and deep")
        if side and preset.fixed["image_size"] < side:
            changes.append(f"{preset.fixed['image_size']} pixels a side")
    small = preset.fixing(batch_size=SMALL_BATCH)
    if batch_size > SMALL_BATCH and (in_small := reach(small)) >= NEARLY * seen:  # for more updates
        preset, seen, batch_size = small, in_small, SMALL_BATCH
        changes.append(f"batches of {SMALL_BATCH}")

    seen = max(seen, MIN_UPDATES * batch_size)
    if (part := int(_rounded(max(seen / min(own_epochs, EPOCHS), MIN_IMAGES)))) < images:
        preset = preset.fixing(training_images=part)
        changes.append(f"{part:,} of the {images:,} training images")
    epochs = seen / min(part, images)
    if (epochs := round(epochs) if epochs > 3 else _rounded(epochs)) < own_epochs:
        preset = preset.fixing(epochs=epochs)
        changes.append(f"{epochs:g} of the {own_epochs:g} epochs")
    return preset, changes


def shrunk(preset: Preset, divisor: int, side: int | None) -> Preset:
    """Its ranges, and the pictures' `side` if one is given. A preset that searches no width stays as it is."""
    stems = {name: re.sub(r"_\d+$", "", name) for name in preset.parameters}
    if divisor == 1 or not WIDTHS.keys() & stems.values():
        return preset
    rules = {name: partial(_shrunk, stem, divisor) for name, stem in stems.items()}
    preset = preset.searching(**{name: _mapped(preset.parameters[name], rule) for name, rule in rules.items()})
    if preset.family == "skippy":  # without batch normalisation, raw pixels keep it at chance for most of a short trial
        preset = preset.fixing(featurewise_center=True, featurewise_std_normalization=True)
    return preset.fixing(image_size=_shrunk("image_size", divisor, side)) if side else preset


def _shrunk(stem: str, divisor: int, own: Any) -> Any:
    if stem in SHRINKING:
        power, least = SHRINKING[stem]
        return max(round(own / divisor**power), min(own, least))
    match stem:
        case "dropout":  # its noise goes by its odds over the width, and a short training has less need of it
            return own / (own + (1 - own) * divisor**2)
        case "lr":  # a narrow layer moves its outputs less in one step, and there are fewer steps
            return max(own, min(own * divisor ** (2 / 3), MAX_RAISED_RATE))
        case "l2":
            return own / divisor
    return own


def _mapped(parameter: Parameter, rule: Callable[[Any], Any]) -> Parameter:
    if isinstance(parameter, Choice):
        return replace(parameter, options=[*map(rule, parameter.options)])
    return replace(parameter, low=rule(parameter.low), high=rule(parameter.high))


def _rounded(number: float) -> float:
    return float(f"{number:.2g}")
