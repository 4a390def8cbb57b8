"""Numbers as the page writes them."""

from collections.abc import Callable
from typing import Any, NamedTuple

from archfront.report.records import Record
from archfront.runs.tables import FORMATS


def number(value: float) -> str:
    """Three significant digits, and no exponent for a size that people read without one."""
    return f"{value:,.0f}" if 999.5 <= abs(value) < 1e12 else f"{value:.3g}"


def count(value: float) -> str:
    for size, unit in ((1e9, " G"), (1e6, " M"), (1e3, " k")):
        if value >= 0.9995 * size:
            return number(value / size) + unit
    return number(value)


def percent(share: float) -> str:
    return f"{share:.2%}" if 0.999 < share < 1 else f"{share:.1%}"


def duration(seconds: float) -> str:
    if seconds < 99.95:
        return f"{seconds:.3g} s"
    minutes, rest = divmod(round(seconds), 60)
    parts = {"min": minutes, "s": rest} if minutes < 60 else {"h": minutes // 60, "min": minutes % 60}
    return " ".join(f"{amount} {unit}" for unit, amount in parts.items() if amount)


def setting(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else "" if value is None else str(value)


class Axis(NamedTuple):
    label: str
    unit: str = ""
    ticks: str = ""  # a d3 format


AXES = {
    "error": Axis("validation error", ticks=".3~%"),
    "balanced_error": Axis("balanced error", ticks=".3~%"),
    "loss": Axis("loss", "-ln accuracy"),
    "time": Axis("training time", "s"),
    "parameters": Axis("parameters", ticks="~s"),
    "macs": Axis("multiply-adds", ticks="~s"),
    "latency": Axis("latency", "ms"),
    "size": Axis("file size", "bytes", "~s"),
}
WRITERS: dict[str, Callable[[float], str]] = {
    "error": "{:.2%}".format,
    "balanced_error": "{:.2%}".format,
    "time": duration,
    "parameters": count,
    "macs": count,
    "latency": "{:.3g} ms".format,
    "size": FORMATS["size"],
}


def axis(record: Record, measure: str) -> Axis:
    """A table does not say what its units are."""
    if measure == "balanced_error" and record.run and record.run.setup.several_labels:
        return AXES[measure]._replace(label="1 - macro F1")
    return AXES[measure] if record.run else Axis(measure)


def measured(record: Record, measure: str, value: float) -> str:
    if record.run and measure in WRITERS:
        return WRITERS[measure](value)
    return number(value) if abs(value) >= 999.5 else f"{value:.4g}"
