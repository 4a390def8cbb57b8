"""Arguments and options that several commands share."""

import re
from collections.abc import Callable
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from archfront.data.listing import Hints
from archfront.errors import InputError

DATA_PANEL, MACHINE_PANEL = "Reading the data", "The machine"

Data = Annotated[
    str, Argument(help="A folder per class, an archive, a label table, Parquet, IDX, .npz, hf://, or digits.")
]
ModelPath = Annotated[Path, Argument(metavar="MODEL", help="A run, a model folder, or an .onnx file of ours.")]
RunPath = Annotated[Path, Argument(metavar="RUN", help="The folder that search, tune, train or ensemble wrote.")]
Source = Annotated[str, Argument(metavar="RUN|NETWORK", help="A run, a network file, or a name from `presets`.")]

Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
Out = Annotated[Path | None, Option(help="A new or empty folder. By default a new one under runs/.")]
Budget = Annotated[str | None, Option(help="Time for everything, as 90s, 10m or 2h. By default 10m.")]
Trials = Annotated[int | None, Option(help="How many trials in all. Without --budget there is then no deadline.")]
Epochs = Annotated[float | None, Option(help="Fix each trial's length. Nothing is then scaled up.")]
Space = Annotated[str, Option(help="A name from `presets`, or a TOML file.")]
Objectives = Annotated[
    str | None, Option(help="Among error, balanced_error, loss, time, parameters, macs, latency and size, with commas.")
]
Limits = Annotated[list[str] | None, Option("--limit", help="Such as 'size<=300kB' or 'latency<=2ms'. Repeatable.")]
Optimizer = Annotated[str | None, Option(help="sms-ego, ego or random. By default the space's own.")]
Backbones = Annotated[
    list[str] | None,
    Option("--backbone", metavar="NAME|FOLDER", help="A timm model, in place of the built-in ones. Repeatable."),
]
NoPretrained = Annotated[bool, Option("--no-pretrained", help="From scratch only. Nothing is downloaded.")]
NoFlip = Annotated[bool, Option("--no-flip", help="Never mirror the images.")]
TrialNumber = Annotated[int | None, Option("--trial", help="Which trial of the run. By default the delivered one.")]
Member = Annotated[int | None, Option("--trial", help="This member of the run's front, in place of its model.")]
NoPictures = Annotated[bool, Option("--no-pictures", help="Leave your pictures out of the report.")]
Seed = Annotated[int, Option(help="Seeds the splits, the proposals and the training.")]

Device = Annotated[str, Option(help="cpu, cuda, cuda:N or mps.", rich_help_panel=MACHINE_PANEL)]
Workers = Annotated[
    int | None,
    Option(help="How many trials run at once; on a cluster, per Dask worker.", rich_help_panel=MACHINE_PANEL),
]

Cluster = Annotated[
    str | None, Option(metavar="ADDRESS", help="Train on this Dask scheduler's workers.", rich_help_panel=MACHINE_PANEL)
]
AllowUnencrypted = Annotated[
    bool,
    Option(
        "--allow-unencrypted",
        help="Use a scheduler on another machine without TLS. Anyone on its network can then run code on yours.",
        rich_help_panel=MACHINE_PANEL,
    ),
]

OtherData = Annotated[str | None, Option("--data", help="By default the run's own.", rich_help_panel=DATA_PANEL)]
Test = Annotated[str | None, Option(help="Other data to use as the test split.", rich_help_panel=DATA_PANEL)]
ImageSize = Annotated[str | None, Option(help="The longest side, or HEIGHTxWIDTH.", rich_help_panel=DATA_PANEL)]

READING_OPTIONS: dict[str, tuple[Any, str, str]] = {  # for each field of `Hints`: its type, metavar and help
    "include": (list[str], "PATTERN", "Read only these files, as '*.jpg'."),
    "exclude": (list[str], "PATTERN", "Leave out these files, as 'masks/*'."),
    "image_column": (str, "COLUMN", "Its name, or its number from 1."),
    "label_column": (str, "COLUMN", "Its name or number; for indicator columns all of them, with commas."),
    "split_column": (str, "COLUMN", "Its name or number, or none."),
    "group_column": (str, "COLUMN", "Images with the same value here stay in one split."),
    "encoding": (str, "NAME", "Of a label table, such as cp1251."),
    "class_level": (int, "N", "The classes are the folders this deep: 2 for animals/cat."),
    "label_by": (str, "REGEX", "The label is what this matches in a file's name."),
    "single_label": (bool, "", "Take a cell such as 'blue green' as one class, even beside 'blue' and 'green'."),
    "label_separator": (str, "TEXT", "An image may have several labels, with this between them, such as ' '."),
    "group_by": (str, "REGEX", "Images whose paths match this alike stay in one split."),
    "guess_groups": (bool, "", "Keep together the images that look related, or are named so."),
}


def with_hints(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the options for reading data, in place of its parameter `reading`, which gathers them."""
    return _expanded(command, _reading_options())


def with_request(command: Callable[..., None]) -> Callable[..., None]:
    """The same, with the options for the splits."""
    added = [_option("seed", Seed, 0), _option("test", Test), _option("image_size", ImageSize)]
    return _expanded(command, added + _reading_options())


def _reading_options() -> list[Parameter]:
    return [
        _option(
            name,
            Annotated[kind | None, Option(metavar=metavar, help=about, rich_help_panel=DATA_PANEL)],
            getattr(Hints, name) or None,
        )
        for name, (kind, metavar, about) in READING_OPTIONS.items()
    ]


def _option(name: str, annotation: Any, default: Any = None) -> Parameter:
    return Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _expanded(command: Callable[..., None], added: list[Parameter]) -> Callable[..., None]:
    own = [parameter for parameter in signature(command).parameters.values() if parameter.name != "reading"]

    @wraps(command)
    def wrapped(**arguments: Any) -> None:
        given = {each.name: value for each in added if (value := arguments.pop(each.name)) is not None}
        command(**arguments, reading=given | {name: parse_size(given[name]) for name in given.keys() & {"image_size"}})

    wrapped.__signature__ = Signature([*own, *added])  # type: ignore[attr-defined]
    wrapped.__annotations__ = {parameter.name: parameter.annotation for parameter in [*own, *added]}
    return wrapped


def parse_size(text: str) -> list[int]:
    if not re.fullmatch(r"[0-9]{1,9}(x[0-9]{1,9})?", plain := text.casefold().replace(" ", "")):
        raise InputError(f"cannot read the image size {text!r}: write it as 64, or as 48x64 for height and width")
    return [int(side) for side in plain.split("x")]
