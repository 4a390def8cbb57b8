"""A preset: a space, a recipe and an optimiser, in a TOML file."""

import difflib
import json
import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, TypeAdapter, ValidationError, create_model

from archfront.data.request import VALIDATION_IMAGES
from archfront.errors import InputError
from archfront.networks.families import FAMILIES, FamilyName
from archfront.networks.files import first_fault, named_file, shipped
from archfront.optimize import Choice, Integer, Real, Tuning
from archfront.optimize.optimizer import METHODS
from archfront.optimize.parameters import Parameter
from archfront.runs.measures import measure_named
from archfront.runs.spec import Preset
from archfront.training.recipe import ALIASES, FIELDS, Recipe, recipe_settings

SPACES = Path(__file__).parent / "spaces"
NUMBERED = re.compile(r"(\w+_)(\d{1,3})\.\.(\d{1,3})")
RECIPES = TypeAdapter(Recipe)


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class Range(Strict):
    low: int | float
    high: int | float
    log: bool = False


_TUNING: dict[str, Any] = {field.name: (field.type, field.default) for field in fields(Tuning)}
_TUNING["method"] = Literal[METHODS], METHODS[0]
OptimizerTable = create_model("OptimizerTable", __base__=Strict, **_TUNING)


class PresetFile(Strict):
    about: str = ""
    family: FamilyName | None = None  # without one, the preset tunes a network that is given
    objectives: list[str] = Field(default=["error", "time"], min_length=1)
    trials: PositiveInt | None = None
    validation_images: PositiveInt = VALIDATION_IMAGES
    optimizer: dict[str, Any] = {}
    fixed: dict[str, Any] = {}
    parameters: dict[str, Any] = {}

    @property
    def method(self) -> str:
        return self.optimizer.get("method", METHODS[0])


def load_preset(name: str | Path, network: tuple[str, Mapping[str, Any]] | None = None) -> tuple[Preset, PresetFile]:
    """`network` is the family and configuration of the network that a preset without a family tunes."""
    file, parameters = read_preset(name)
    with _faults_of(name):
        if network is None and file.family is None:
            raise ValueError("family: it is missing. A preset without one is for `archfront tune`")
        family, inherited = network or (str(file.family), {})
        for section in ("fixed", "parameters"):
            check_names(family, section, getattr(file, section))
        preset = Preset(str(name), family, dict(inherited), {}, _tuning(file.optimizer))
        preset = preset.fixing(**file.fixed).searching(**parameters)
        if not parameters:
            raise ValueError("parameters: there is nothing to search")
        if family != "auto" and preset.epochs is None:
            raise ValueError("fixed.epochs: it is missing")
        for config in _probes(preset):
            check_config(family, config)
    return preset, file


def read_preset(name: str | Path) -> tuple[PresetFile, dict[str, Parameter]]:
    """The file and its parameters, not yet checked against a family."""
    with _faults_of(name):
        file = PresetFile.model_validate(_content(name))
        file.objectives = [measure_named(objective, "objective") for objective in file.objectives]
        return file, {key: _parameter(key, written) for key, written in file.parameters.items()}


@contextmanager
def _faults_of(name: str | Path) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        raise InputError(f"{name}: {first_fault(error)}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(str(error) if str(name) in str(error) else f"{name}: {error}") from None


def check_names(family: str, section: str, settings: Mapping[str, Any]) -> None:
    known = {*FAMILIES[family].settings.model_fields, *FIELDS, *ALIASES, "image_size", "mirror_average"} - {"seconds"}
    for key in settings.keys() - known:
        close = "".join(f". Did you mean {match}?" for match in difflib.get_close_matches(key, known, 1))
        raise ValueError(f"{section}.{key}: the family {family} has no such setting{close}")


def check_config(family: str, config: Mapping[str, Any]) -> None:
    # Strict validation of JSON lets a list stand for a tuple, and no text for a number.
    FAMILIES[family].settings.model_validate_json(json.dumps(config, default=str), strict=True)
    RECIPES.validate_json(json.dumps(recipe_settings(config), default=str), strict=True)
    if type(size := config.get("image_size", 1)) is not int or size < 1:
        raise ValueError(f"image_size: give a number of pixels, not {size!r}")


def _content(name: str | Path) -> dict[str, Any]:
    """The file's tables with `stack_0..6` written out, laid over those of the preset that it extends."""
    content = tomllib.loads(named_file(name, SPACES, "space").decode("utf-8-sig"))
    parent = content.pop("extends", None)
    file = PresetFile.model_validate(content)
    for section in ("fixed", "parameters"):
        content[section] = {each: value for key, value in getattr(file, section).items() for each in _written_out(key)}
    if both := content["fixed"].keys() & content["parameters"].keys():
        raise ValueError(f"{min(both)}: it stands in both [fixed] and [parameters]. Delete one")
    if parent is None:
        return content
    if not isinstance(parent, str) or parent not in shipped(SPACES):
        raise ValueError(f"extends: choose from {', '.join(shipped(SPACES))}")
    base = _content(shipped(SPACES)[parent])
    own = content["fixed"].keys() | content["parameters"].keys()
    for section in ("optimizer", "fixed", "parameters"):
        kept = {key: value for key, value in base.get(section, {}).items() if section == "optimizer" or key not in own}
        content[section] = kept | content.get(section, {})
    return base | content


def _tuning(table: dict[str, Any]) -> Tuning:
    try:
        return Tuning(**OptimizerTable.model_validate(table).model_dump(exclude={"method"}))
    except ValueError as error:
        raise ValueError(f"optimizer.{first_fault(error) if isinstance(error, ValidationError) else error}") from None


def _written_out(key: str) -> list[str]:
    if not (match := NUMBERED.fullmatch(key)) or int(match[2]) > int(match[3]):
        return [key]
    return [f"{match[1]}{index}" for index in range(int(match[2]), int(match[3]) + 1)]


def _parameter(key: str, written: Any) -> Parameter:
    try:
        if isinstance(written, list):
            return Choice(written)
        if not isinstance(written, dict):
            raise ValueError("write a list of options or { low = ..., high = ... }, or move it to [fixed]")
        low, high, log = vars(Range.model_validate(written)).values()
        return Integer(low, high, log) if isinstance(low, int) and isinstance(high, int) else Real(low, high, log)
    except ValidationError as error:
        raise ValueError(f"parameters.{key}.{first_fault(error)}") from None
    except ValueError as error:
        raise ValueError(f"parameters.{key}: {error}") from None


def _probes(preset: Preset) -> Iterator[dict[str, Any]]:
    """Configurations that between them hold every option and every bound."""
    values = {
        name: p.options if isinstance(p, Choice) else [p.nearest(p.low), p.nearest(p.high)]
        for name, p in preset.parameters.items()
    }
    for index in range(max(map(len, values.values()))):
        yield preset.fixed | {name: options[index % len(options)] for name, options in values.items()}
