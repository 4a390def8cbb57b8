"""The file of the space that a search suggests for the next one."""

import json
import re
import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import asdict, replace
from itertools import groupby
from typing import Any, NamedTuple

from archfront.errors import InputError
from archfront.optimize import Choice, Real
from archfront.optimize.parameters import Parameter
from archfront.report.findings import Findings
from archfront.report.narrowing import Change, lies_outside, narrowed
from archfront.report.significance import MIN_TRIALS
from archfront.runs.spec import SearchSpec
from archfront.runs.tables import printable
from archfront.searching.presets import PresetFile, load_preset, read_preset

INDEXED = re.compile(r"(\w+_)(0|[1-9]\d{0,2})")
WIDTH = 118  # of a comment's text


class NextSpace(NamedTuple):
    text: str
    reasons: dict[str, str]  # by the parameter that changed
    remarks: list[str]


def next_space(findings: Findings, space: str | None) -> NextSpace:
    """`space` is the preset or the file that a table's trials came from."""
    record = findings.record
    if record.run and space is not None:
        raise InputError(f"--space is for a table of trials: {record.name} knows its own, so leave it out")
    if record.run:
        spec = record.run.spec
        if spec.preset.epochs and not spec.epochs:  # the rules hold at the scale that the budget chose
            spec = replace(spec, preset=record.run.setup.preset)
        file, parameters, remarks = _file_of(spec), spec.preset.parameters, []
    elif space is None:
        raise InputError(f"a table does not say what was searched: add --space, with the space of {record.name}")
    else:
        file, parameters = read_preset(space)
        if file.family:  # without one, it can only be checked against the network that it tunes
            load_preset(space)
        remarks = _mismatches(findings, parameters, space)
    if not parameters:
        raise InputError(f"{record.name} searched no space: --next-space takes a run of `search` or `tune`")

    changes, trials = narrowed(findings, parameters), len(findings.exploring_rows)
    if trials < MIN_TRIALS:
        remarks.append(f"Nothing is narrowed: that takes {MIN_TRIALS} complete trials of the space, not {trials}.")
    elif not changes:
        remarks.append("Nothing is narrowed: no part of the space is both clearly worse and without a best trial.")
    file = file.model_copy(update={"about": printable(f"The space after the {trials:,} trials of {record.name}.")})
    lines = [*(line for remark in remarks for line in _comment(remark)), *_lines(file, parameters, changes)]
    return NextSpace("\n".join(lines) + "\n", {name: change.reason for name, change in changes.items()}, remarks)


def _file_of(spec: SearchSpec) -> PresetFile:
    """As it was given, and not as the run fitted it to its data and its budget."""
    return PresetFile.model_validate(
        {
            "family": spec.preset.family,
            "objectives": spec.objectives,
            "trials": spec.trials,
            "validation_images": spec.request.validation_images,
            "optimizer": {"method": spec.method, **asdict(spec.preset.tuning)},
            "fixed": spec.preset.fixed,
        }
    )


def _mismatches(findings: Findings, parameters: Mapping[str, Parameter], space: str) -> list[str]:
    table, columns = findings.record.name, {feature.name.casefold(): feature for feature in findings.parameters}
    shared = [name for name in parameters if name in columns]
    if columns and not shared:
        raise InputError(f"no column of {table} is a parameter of {space}: give the --space that its trials came from")
    names = {
        f"Columns that are no parameters of {space}": [c.name for key, c in columns.items() if key not in parameters],
        f"Parameters that {table} lacks": [name for name in parameters if columns and name not in columns],
        f"Trials lie outside {space} in": [name for name in shared if lies_outside(columns[name], parameters[name])],
    }
    return [printable(f"{what}: {', '.join(some)}.") for what, some in names.items() if some]


def _lines(file: PresetFile, parameters: Mapping[str, Parameter], changes: Mapping[str, Change]) -> Iterator[str]:
    yield from _settings(file.model_dump(exclude={"optimizer", "fixed", "parameters"}))
    for table in ("optimizer", "fixed"):
        yield from ("", f"[{table}]", *_settings(getattr(file, table)))
    yield from ("", "[parameters]")
    for name, change in changes.items():
        yield from _comment(f"Was {_written(parameters[name])}. {change.reason}")
        yield from (f"{_key(name)} = {_written(change.parameter)}", "")
    yield from _joined({name: _written(parameter) for name, parameter in parameters.items() if name not in changes})


def _settings(settings: Mapping[str, Any]) -> Iterator[str]:
    return _joined({name: _value(value) for name, value in settings.items() if value is not None})  # TOML has no null


def _joined(written: Mapping[str, str]) -> Iterator[str]:
    """Names that count up and have one value share a line, as `"k_0..13"`."""

    def series(placed: tuple[int, str]) -> tuple[object, ...]:
        place, name = placed
        return (match[1], int(match[2]) - place, written[name]) if (match := INDEXED.fullmatch(name)) else (name,)

    for _, group in groupby(enumerate(written), series):
        first, *others = (name for _, name in group)
        yield f"{_key(first + '..' + others[-1].rpartition('_')[2] if others else first)} = {written[first]}"


def _written(parameter: Parameter) -> str:
    if isinstance(parameter, Choice):
        return _value(parameter.options)
    kind = float if isinstance(parameter, Real) else int  # which is how a file tells them apart
    return f"{{ low = {kind(parameter.low)}, high = {kind(parameter.high)}{', log = true' * parameter.log} }}"


def _key(name: str) -> str:
    return name if re.fullmatch(r"\w+", name, re.ASCII) else _value(name)


def _value(value: Any) -> str:
    """Numbers, truths, text and lists of them are written in TOML as in JSON."""
    return json.dumps(value, ensure_ascii=False, default=str)


def _comment(text: str) -> list[str]:
    """A name from a table may hold a line break, which would end the comment."""
    return [f"# {line}" for line in textwrap.wrap(printable(text), WIDTH, break_on_hyphens=False)]
