"""What several functions take alike."""

import os
from collections.abc import Callable, Sequence
from dataclasses import fields
from difflib import get_close_matches
from functools import wraps
from inspect import Parameter, signature
from pathlib import Path
from typing import TYPE_CHECKING, Any, ParamSpec, TypedDict, TypeVar

from archfront.data.listing import Hints

if TYPE_CHECKING:
    from archfront.data.request import Request

Place = str | os.PathLike[str]
Size = int | Sequence[int]  # the longest side, or height and width
Column = str | int
P = ParamSpec("P")
T = TypeVar("T")


class Reading(TypedDict, total=False):
    """The options for reading data, as in docs/data.md."""

    include: Sequence[str]
    exclude: Sequence[str]
    image_column: Column | None
    label_column: Column | Sequence[Column] | None
    group_column: Column | None
    group_by: str | None
    split_column: Column | None
    encoding: str | None
    class_level: int | None
    label_by: str | None
    single_label: bool
    label_separator: str | None
    guess_groups: bool


def with_reading(function: Callable[P, T]) -> Callable[P, T]:
    """Spells out a function's `**reading` in its signature, and refuses any other keyword in the function's name."""
    whole = signature(function)
    own = [each for each in whole.parameters.values() if each.kind != Parameter.VAR_KEYWORD]
    for each in fields(Hints):
        annotation = Reading.__annotations__[each.name]
        own.append(Parameter(each.name, Parameter.KEYWORD_ONLY, default=each.default, annotation=annotation))
    names = [each.name for each in own]

    @wraps(function)
    def checked(*args: P.args, **kwargs: P.kwargs) -> T:
        for name in kwargs.keys() - set(names):
            near = "".join(f". Did you mean {other!r}?" for other in get_close_matches(name, names, 1))
            raise TypeError(f"{function.__name__}() got an unexpected keyword argument {name!r}{near}")
        return function(*args, **kwargs)

    checked.__signature__ = whole.replace(parameters=own)  # type: ignore[attr-defined]
    return checked


def hints_of(reading: Reading) -> Hints:
    given: dict[str, Any] = dict(reading)
    for name, value in given.items():
        if name.endswith("_column") and value is not None:
            given[name] = ",".join(map(str, [value] if isinstance(value, Column) else value))
    return Hints(**given)


def request_of(data: Any, test: Any, image_size: Size | None, seed: int, reading: Reading) -> "Request":
    from archfront.data.request import Request

    return Request(data, test, hints_of(reading), [image_size] if isinstance(image_size, int) else image_size, seed)


def as_path(place: Place) -> Path:
    return Path(place).expanduser()


def as_paths(places: Place | Sequence[Place]) -> list[Path]:
    return [*map(as_path, [places] if isinstance(places, str | os.PathLike) else places)]
