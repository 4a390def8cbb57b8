"""The data that the page's script draws from."""

import math
from collections.abc import Sequence
from itertools import chain
from typing import Any

from archfront.networks.graph import Graph
from archfront.report import designs, formats, progress
from archfront.report.diagram import diagram
from archfront.report.findings import Findings
from archfront.report.records import Record
from archfront.runs import commands, remarks
from archfront.runs.trial import Trial

Json = dict[str, Any]

# For all trials together. Both keep the page of a very long search small enough to mail.
MAX_DRAWN_NODES, MAX_CURVE_POINTS = 120_000, 60_000
CURVE_POINTS = 100  # at most, of one curve


def overlaid(findings: Sequence[Findings]) -> Json:
    """The fronts, progress and final curves of one record or several, in the measures that all of them have."""
    records = [each.record for each in findings]
    first = records[0]
    shared = [name for name in first.measures if all(name in record.measures for record in records)]
    quality = next((record.quality for record in records if record.quality in shared), first.objectives[0])
    return {
        "objectives": first.objectives,
        "quality": quality,
        "axes": {name: {**formats.axis(first, name)._asdict(), "sign": first.sign(name)} for name in shared},
        "series": [_series(each, quality) for each in findings],
    }


def _series(findings: Findings, quality: str) -> Json:
    record = findings.record
    return {
        "name": record.name,
        "numbers": [trial.number for trial in record.complete],
        "values": {name: [_short(t.values[name]) for t in record.complete] for name in record.measures},
        "front": [trial.number for trial in record.front],
        "outside": [trial.number for trial in record.complete if not record.allows(trial)],
        "steps": progress.steps(record, findings.reference, quality),
        "finalCurve": _final_curve(record),
    }


def details(record: Record) -> Json:
    """What the page shows of a chosen trial, or of the final model."""
    built, room = designs.builder(record), MAX_DRAWN_NODES
    points = min(CURVE_POINTS, 2 + MAX_CURVE_POINTS // (len(record.complete) or 1))
    shown: Json = {}
    for trial in chain(record.front, record.ranked):  # the networks that matter most are drawn first
        if str(trial.number) not in shown:
            graph = built(trial.config) if room > 0 else None
            room -= len(graph.nodes) if graph else 0
            shown[str(trial.number)] = _detail(
                record, _settings(trial), trial.values, _thinned(trial.curve, points) * _is_trained(trial), graph
            ) | {
                "words": record.run and remarks.in_words(trial),
                "note": trial.reason,
                "undrawn": room <= 0 and not graph,
                "command": record.run and commands.on_run("train", record.run, "--trial", str(trial.number)),
            }
    if record.run and (model := record.run.model) and "role" not in model:  # in run format 1 it is no trial
        values = {name: model[name] for name in ("parameters", "macs", "latency")} | {"time": model["seconds"]}
        config = model.get("config", {})
        shown["final"] = _detail(record, config, values, _final_curve(record), built(config))
    return shown


def _settings(trial: Trial) -> Json:
    """A combination's members have pages of their own."""
    parents = {"members": f"trials {', '.join(map(str, trial.parents))}"} if trial.kind == "combine" else {}
    return trial.config | parents


def _is_trained(trial: Trial) -> bool:
    return trial.kind not in ("probe", "combine", "quantise")


def _detail(record: Record, config: Json, values: Json, curve: list[list[Any]], graph: Graph | None) -> Json:
    names = [name for name in dict.fromkeys([*record.measures, "latency", "size"]) if name in values]
    return {
        "config": {name: formats.setting(value) for name, value in config.items()},
        "values": [[formats.axis(record, n).label, formats.measured(record, n, values[n])] for n in names],
        "curve": curve,
        "diagram": graph and diagram(graph),
    }


def _final_curve(record: Record) -> list[list[Any]]:
    """In run format 1 the model may be no trial, and have a curve of its own."""
    if not record.run or not (model := record.run.model):
        return []
    own = (trial.curve for trial in record.complete if trial.number == model["trial"])
    return _thinned(record.run.database.fact("final_curve") or next(own, []))


def _thinned(curve: list[list[Any]], most: int = CURVE_POINTS) -> list[list[Any]]:
    """Rows of epochs, training loss and validation error. The last point is always kept."""
    kept = curve[:: -1 - len(curve) // (most + 1)][::-1]
    return [[value and _short(value, 4) for value in point[1:4]] for point in kept]


def _short(value: float, digits: int = 7) -> float | None:
    return float(f"{value:.{digits}g}") if math.isfinite(value) else None
