"""What is measured of a trial, and limits on it."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from archfront.errors import InputError
from archfront.task import Floats, Targets, task_of

MEASURES = ("error", "balanced_error", "loss", "time", "parameters", "macs", "latency", "size")
ERRORS = ("error", "balanced_error", "loss")
CROSS_VALIDATED_LOSS = "cross_validated_loss"  # of a probe, on all the images that it has
INT8_SIZE = "int8_size"  # under a limit on size: what a trial in floats is expected to take in 8 bits
COUNT_UNITS = {"": 1, "k": 1e3, "m": 1e6, "g": 1e9, "b": 1e9}
UNITS: dict[str, Mapping[str, float]] = {
    "error": {"": 1, "%": 0.01},
    "balanced_error": {"": 1, "%": 0.01},
    "loss": {"": 1},
    "time": {"": 1, "s": 1, "m": 60, "h": 3600},
    "parameters": COUNT_UNITS,
    "macs": COUNT_UNITS,
    "latency": {"": 1, "ms": 1, "s": 1e3, "us": 1e-3},
    "size": {
        "": 1,
        "b": 1,
        "k": 1e3,
        "kb": 1e3,
        "m": 1e6,
        "mb": 1e6,
        "gb": 1e9,
        "kib": 2**10,
        "mib": 2**20,
        "gib": 2**30,
    },
}
LIMIT = re.compile(r"\s*(\w+)\s*(?:<=|<|≤)\s*((?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*([a-z%]*)\s*")


class Limit(NamedTuple):
    measure: str
    most: float

    def __str__(self) -> str:
        return f"{self.measure}<={self.most:.12g}"


def measure_named(name: str, role: str) -> str:
    if (plain := name.strip().casefold().replace("-", "_")) not in MEASURES:
        raise InputError(f"unknown {role} {name!r}: choose from {', '.join(MEASURES)}")
    return plain


def parse_limit(text: str) -> Limit:
    if match := LIMIT.fullmatch(text.casefold()):
        measure = measure_named(match[1], "limit")
        if 0 < (most := float(match[2]) * UNITS[measure].get(match[3], 0)) < math.inf:
            return Limit(measure, most)
    raise InputError(f"cannot read the limit {text!r}: write it as 'size<=300kB', 'parameters<=200k' or 'latency<=2ms'")


def validation_measures(probabilities: Floats, decided: Targets, targets: Targets) -> dict[str, float]:
    task = task_of(targets)
    error = float(task.errors(decided, targets).mean())
    return {
        "error": error,
        "balanced_error": float(task.balanced_errors(decided, targets).mean()),
        "loss": abs(math.log(max(1 - error, 0.5 / len(targets)))),
        "cross_entropy": float(task.losses(probabilities, targets).mean()),
    }


def quality_measure(objectives: Sequence[str]) -> str:
    return "balanced_error" if "balanced_error" in objectives else "error"
