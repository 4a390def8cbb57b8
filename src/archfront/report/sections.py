"""The analyses, cut to what the page's sections show."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from archfront.report import contrasts, formats, influence
from archfront.report.features import Feature
from archfront.report.findings import Findings
from archfront.report.records import Record
from archfront.runs import remarks

MAX_CORRELATED = 12
MAX_OPTIONS = 9
PHASES = ("reading", "searching", "training", "testing")
MIN_PHASE_SECONDS = 0.05


class Panel(NamedTuple):
    """One feature in the good trials and in the bad ones."""

    name: str
    options: list[tuple[str, float, float]]  # of a choice, with their shares in each group
    boxes: list[tuple[contrasts.Box, contrasts.Box] | None]  # of a number: as it is, and as places from 0 to 100
    ends: tuple[float, float] = (0, 1)
    logarithmic: bool = False


class Cell(NamedTuple):
    text: str
    is_best: bool = False


def compared_columns(compared: Sequence[Findings]) -> dict[str, list[Cell]]:
    """The deciding ones first. A column that no search has is left out."""

    def column(
        values: list[Any], write: Callable[[Any], str], best: Callable[[set[Any]], Any] | None = None
    ) -> list[Cell]:
        known = [value for value in values if value is not None]
        mark = write(best({*known})) if best and len({*map(write, known)}) > 1 else None
        return (
            [Cell("unknown") if value is None else Cell(write(value), write(value) == mark) for value in values]
            if known
            else []
        )

    records = [each.record for each in compared]
    models = [(record.run and record.run.model) or {} for record in records]
    tests = [(model and remarks.headline(model)) or {} for model in models]
    columns = {
        "test accuracy": column([test.get("accuracy") for test in tests], formats.percent, max),
        "95% interval": column(
            [test.get("interval") for test in tests], lambda ends: " to ".join(map(formats.percent, ends))
        ),
        **{
            name: column([m.get(name) for m in models], formats.WRITERS[name], min)
            for name in ("latency", "size", "parameters")
        },
        "best accuracy": column([each.best_accuracy for each in compared], formats.percent, max),
        "hypervolume": column([each.hypervolume for each in compared], formats.number, max),
        "on the front": column([len(record.front) for record in records], "{:,}".format),
        "trials": column([len(record.trials) for record in records], "{:,}".format),
        "failed": column([len(record.failed) / (len(record.trials) or 1) for record in records], formats.percent),
    }
    return {name: cells for name, cells in columns.items() if cells}


def phases(record: Record) -> dict[str, float]:
    """Where the time went, in seconds."""
    seconds = (record.run and record.run.facts.phases) or {}
    return {name: seconds[name] for name in PHASES if seconds.get(name, 0) > MIN_PHASE_SECONDS}


def by_relevance(findings: Findings) -> list[Feature]:
    """The parameters that vary: those with a rule first, then by their importance."""
    record, ruled = (
        findings.record,
        {rule.feature for rule in findings.rules if rule.measure == findings.record.quality},
    )
    shares = findings.importance.get(record.quality) or max(findings.importance.values(), key=len)
    varying = [feature for feature in findings.parameters if feature.varies]
    return sorted(varying, key=lambda feature: (feature.name not in ruled, -shares.get(feature.name, 0)))


def panel(feature: Feature, good: contrasts.Mask) -> Panel:
    if feature.options:
        shares = zip(feature.options, *(contrasts.option_shares(feature, side) for side in (good, ~good)), strict=True)
        return Panel(feature.name, sorted(shares, key=lambda row: -row[1] - row[2])[:MAX_OPTIONS], [])
    low, high = float(np.nanmin(feature.values)), float(np.nanmax(feature.values))
    # Only where an even scale would press most trials into its first tenth.
    logarithmic = bool(0 < low < high / 30 and np.nanmedian(feature.values) < high / 10)
    scale: Any = np.log if logarithmic else np.asarray

    def placed(box: contrasts.Box) -> contrasts.Box:
        return contrasts.Box(*np.interp(scale(box), scale([low, high]), [0, 100]).round(1).tolist())

    boxes = (contrasts.box(feature.values[side]) for side in (good, ~good))
    return Panel(feature.name, [], [box and (box, placed(box)) for box in boxes], (low, high), logarithmic)


def correlation_matrix(findings: Findings) -> dict[str, Any] | None:
    """Of the results, and the numeric features that go with the quality measure most closely."""
    record = findings.studied
    names = dict.fromkeys([record.quality, *record.objectives])
    results = [Feature(name, np.array([t.values[name] for t in record.complete], float)) for name in names]
    results = [result for result in results if result.varies]
    numeric = [feature for feature in findings.parameters + findings.derived if feature.varies and not feature.options]
    if len(record.complete) < influence.MIN_TRIALS or not results or not numeric:
        return None
    everything = results + numeric
    matrix = influence.correlations(everything)
    closest = len(results) + np.argsort(-np.abs(matrix[0, len(results) :]), kind="stable")[:MAX_CORRELATED]
    shown = [*range(len(results)), *closest]
    return {"names": [everything[n].name for n in shown], "matrix": matrix[np.ix_(shown, shown)].round(2).tolist()}


def searched_range(parameter: dict[str, Any]) -> str:
    if "options" in parameter:
        return ", ".join(map(str, parameter["options"]))
    return f"{parameter['low']:.4g} to {parameter['high']:.4g}" + (", logarithmic" if parameter.get("log") else "")
