"""Labelled images and a time budget in; a front of trained classifiers out, each ready to ship."""

from typing import TYPE_CHECKING, Any

import archfront.report  # noqa: F401 (first, or its first use would displace the function of that name)
from archfront.api.exporting import export
from archfront.api.inspection import audit, describe, inspect, presets, show
from archfront.api.predicting import evaluate, explain, load, predict
from archfront.api.reporting import report
from archfront.api.training import ensemble, resume, search, train, tune
from archfront.errors import InputError, SearchError

if TYPE_CHECKING:
    from archfront.api.estimator import ImageClassifier

__all__ = [
    "ImageClassifier",
    "InputError",
    "SearchError",
    "audit",
    "describe",
    "ensemble",
    "evaluate",
    "explain",
    "export",
    "inspect",
    "load",
    "predict",
    "presets",
    "report",
    "resume",
    "search",
    "show",
    "train",
    "tune",
]


def __getattr__(name: str) -> Any:
    if name != "ImageClassifier":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from archfront.api.estimator import ImageClassifier  # scikit-learn is slow to import

    return ImageClassifier
