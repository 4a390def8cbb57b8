"""A preset at the scale that a budget allows: smaller networks on fewer images, so that they still get past chance."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from archfront.optimize import Choice, Integer
from archfront.optimize.parameters import Parameter
from archfront.runs.remarks import listed
from archfront.runs.spec import Preset
from archfront.training.recipe import Recipe

DIVISORS = 1, 2, 4, 8
# By a setting's name without its number: the power of the divisor that it shrinks by, and where that stops.
WIDTHS = dict.fromkeys(["filters", "dense_size", "width"], (1, 32))
SIZES = WIDTHS | {"stack": (1, 1), "repeats": (1, 1), "k": (2 / 3, 3), "s": (2 / 3, 3), "image_size": (1 / 3, 16)}
MAX_RAISED_RATE = 0.05
STANDARDISING = "featurewise_center", "featurewise_std_normalization"
EPOCHS = 10  # those of the thesis's trials: longer ones are shortened before anything else is cut
ENOUGH_IMAGES, MIN_IMAGES = 20_000, 2000
TELLING_SEEN = 50_000
SMALL_BATCH, MIN_UPDATES = 32, 200
NEARLY = 0.6  # of a speed


def scaled(
    preset: Preset, recipe: Recipe, images: int, side: int | None, reach: Callable[[Preset], float], stretch: float
) -> tuple[Preset, list[str]]:
    """With what has changed, in words. `reach` gives how many images a trial has the time to see, repeats included.

    One that would learn little may take up to `stretch` times as long, which leaves fewer trials.
    """
    own_epochs, images, batch_size = preset.epochs or 0, recipe.images_of(images), recipe.batch_size
    if (seen := reach(preset)) >= own_epochs * images:
        return preset, []

    # On a GPU a step's time hardly depends on the network or the batch, and so neither is cut there.
    changes, few_epochs = [], min(own_epochs, EPOCHS)
    if _may_shrink(preset):
        reaches = {1: seen} | {divisor: reach(shrunk(preset, divisor, side)) for divisor in DIVISORS[1:]}
        wanted = min(few_epochs * min(images, ENOUGH_IMAGES), NEARLY * max(reaches.values()))
        divisor, seen = next(each for each in reaches.items() if each[1] >= wanted)
        if divisor > 1 and (smaller := shrunk(preset, divisor, side)) != preset:
            changes.append(f"the space at 1/{divisor} scale (which changes {_differences(preset, smaller)})")
            preset = smaller
    if batch_size > SMALL_BATCH and not preset.searched("batch_size"):
        small = preset.fixing(batch_size=SMALL_BATCH)
        if (in_small := reach(small)) >= NEARLY * seen:  # for more updates
            preset, seen, batch_size = small, in_small, SMALL_BATCH
            changes.append(f"batches of {SMALL_BATCH}")

    seen = max(seen, min(stretch * seen, TELLING_SEEN), MIN_UPDATES * batch_size)
    if (part := int(_rounded(max(seen / few_epochs, MIN_IMAGES)))) < images:
        preset = preset.fixing(training_images=part)
        changes.append(f"{part:,} of the {images:,} training images")
    epochs = seen / min(part, images)
    if (epochs := round(epochs) if epochs > 3 else _rounded(epochs)) < own_epochs:
        preset = _shortened(preset, epochs)
        changes.append(f"{epochs:g} of the {own_epochs:g} epochs")
    return preset, changes


def shrunk(preset: Preset, divisor: int, side: int | None) -> Preset:
    """Its ranges, and the pictures' `side` if one is given."""
    # Skippy's networks have no batch normalisation, so their training depends on their size and on their inputs' scale.
    is_bare, is_sgd = preset.family == "skippy", not preset.searched("optimizer")
    rules: dict[str, Callable[[Any], Any]] = {name: partial(_smaller, divisor, *SIZES[name]) for name in SIZES}
    if is_bare:
        # A dropout's noise goes by its odds over the width, and a short training has less need of it.
        rules |= {"dropout": lambda rate: rate / (rate + (1 - rate) * divisor**2), "l2": lambda l2: l2 / divisor}
    if is_bare and is_sgd:  # a narrow layer moves its outputs less in a step, and there are fewer steps
        rules["lr"] = lambda lr: max(lr, min(lr * divisor ** (2 / 3), MAX_RAISED_RATE))
    ranges = {name: _mapped(own, rule) for name, own in preset.parameters.items() if (rule := rules.get(_stem(name)))}
    fixed = {name: True for name in STANDARDISING if is_bare and name not in preset.fixed}
    return preset.searching(**ranges).fixing(**fixed, **{"image_size": rules["image_size"](side)} if side else {})


def _may_shrink(preset: Preset) -> bool:
    """`auto` has a first design to keep to, and a space with `training_images` has chosen its scale."""
    has_widths = any(_stem(name) in WIDTHS for name in preset.parameters)
    return has_widths and preset.family != "auto" and "training_images" not in preset.fixed


def _smaller(divisor: int, power: float, least: int, own: int) -> int:
    return max(round(own / divisor**power), min(own, least))


def _shortened(preset: Preset, epochs: float) -> Preset:
    for name in preset.searched("epochs"):
        if (own := preset.parameters[name]).nearest(0) < epochs:
            return preset.searching(**{name: _mapped(own, partial(min, epochs))})
    return preset.fixing(epochs=epochs)


def _mapped(parameter: Parameter, rule: Callable[[Any], Any]) -> Parameter:
    if isinstance(parameter, Choice):
        return replace(parameter, options=[*map(rule, parameter.options)])
    kind: Any = round if isinstance(parameter, Integer) else float
    return replace(parameter, low=kind(rule(parameter.low)), high=kind(rule(parameter.high)))


def _differences(before: Preset, after: Preset) -> str:
    old, new = (each.parameters | each.fixed for each in (before, after))
    return listed([*dict.fromkeys(_stem(name) for name in new if new[name] != old.get(name))], None)


def _stem(name: str) -> str:
    return re.sub(r"_\d+$", "", name)


def _rounded(number: float) -> float:
    return float(f"{number:.2g}")
