"""The report: one HTML file that holds its own style, script and data, and asks the network for nothing."""

import base64
import gzip
import json
from collections.abc import Sequence
from importlib.metadata import distribution, version
from pathlib import Path
from typing import Any

import jinja2

from archfront.files import write_whole
from archfront.model.calibration import reliability
from archfront.model.scores import label_pairs
from archfront.report import charts, formats, influence, mistakes, progress, sections, significance
from archfront.report.components import block_components
from archfront.report.findings import Findings, analysed
from archfront.report.records import of_run
from archfront.runs import commands, remarks
from archfront.runs.run import Run
from archfront.task import NO_LABEL, ONE_LABEL

REPORT_FILE = "report.html"
ASSETS = Path(__file__).parent / "assets"
PLOTLY = "plotly/package_data/plotly.min.js"  # read as a file: importing plotly for it would take longer


def write_report(run: Run, path: Path, pictures: bool = True) -> None:
    write_whole(path, page(analysed([of_run(run)]), pictures))


def page(findings: Sequence[Findings], pictures: bool = True) -> bytes:
    """The report on one record, or the comparison of several."""
    return _comparison(findings) if len(findings) > 1 else _report(findings[0], pictures)


def _comparison(compared: Sequence[Findings]) -> bytes:
    runs = [each.record.run for each in compared if each.record.run]
    splits = {(data.get("fingerprint"), run.spec.request.seed) for run in runs if (data := run.facts.data)}
    return _rendered("comparison.html", charts.overlaid(compared), compared=compared, different_data=len(splits) > 1)


def _report(findings: Findings, pictures: bool) -> bytes:
    record = findings.record
    run = record.run
    facts = {
        name: run and getattr(run.facts, name) for name in ("data", "model", "test_predictions", "mistakes", "audit")
    }
    predictions = facts["test_predictions"] or []
    hits, confidences = (
        [each.label == each.predicted for each in predictions],
        [each.confidence for each in predictions],
    )
    calibration, audit = reliability(hits, confidences) if predictions else None, facts["audit"]
    task = run.setup.task if run else ONE_LABEL
    pairs = label_pairs([each.label for each in predictions], [each.predicted for each in predictions], task)
    drawn = charts.overlaid([findings]) | {
        "details": charts.details(record),
        "chosen": record.ranked[0].number if record.ranked else None,
        "delivered": model["trial"] if run and (model := run.model) and "role" in model else None,
        "confusion": mistakes.confusion(pairs)._asdict() if pairs else None,
        "reliability": calibration and calibration["reliability"],
        "components": block_components(record),
        "correlations": sections.correlation_matrix(findings),
    }
    return _rendered(
        "report.html",
        drawn,
        findings=findings,
        record=record,
        run=run,
        data=facts["data"],
        model=facts["model"],
        exportable={trial.number for trial in record.front} & {trial.number for trial in run.front} if run else set(),
        pictures=(facts["mistakes"] or []) if pictures else [],
        suspects=[*zip(audit.evident, audit.thumbnails, strict=False)] if audit and pictures else [],
        withheld=not pictures,
        audit=audit,
        calibration=calibration,
        pairs=mistakes.confused_pairs(pairs),
        wrong=hits.count(False),
        task=task,
        is_update=bool(run and run.facts.inheritance),
        causes=progress.failure_causes(record),
    )


def _rendered(template: str, drawn: dict[str, Any], **context: Any) -> bytes:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(ASSETS),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {f.__name__: f for f in (formats.number, formats.count, formats.percent, formats.duration)}
    environment.filters |= {"setting": formats.setting, "thousands": "{:,}".format}
    environment.globals |= {"commands": commands, "formats": formats, "remarks": remarks, "sections": sections}
    environment.globals["no_label"] = NO_LABEL
    # Packed, the trials take a fraction of the room, and no text in them can end the script that holds them.
    packed = gzip.compress(json.dumps(drawn, separators=(",", ":"), default=float).encode(), 4, mtime=0)
    plotted = drawn.get("confusion") or any(each["numbers"] or each["finalCurve"] for each in drawn["series"])
    text = environment.get_template(template).render(
        context,
        drawn=drawn,
        packed=base64.b64encode(packed).decode(),
        plotly=plotted and Path(str(distribution("plotly").locate_file(PLOTLY))).read_text("utf-8"),
        version=version("archfront"),
        least_for_rules=significance.MIN_TRIALS,
        least_for_importance=influence.MIN_TRIALS,
    )
    return text.encode(errors="backslashreplace")  # a file's name need not be valid text
