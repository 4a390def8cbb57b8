"""What differs between the complete trials, as columns of numbers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from archfront.data.listing import natural_order
from archfront.report.designs import derived_features
from archfront.report.records import Floats, Record


@dataclass(frozen=True, eq=False)
class Feature:
    name: str
    values: Floats  # NaN where a trial has none
    options: list[str] | None = None  # of a choice, whose values count into this list
    derived: bool = False

    @property
    def varies(self) -> bool:
        return len(np.unique(self.values[~np.isnan(self.values)])) > 1


def parameters(record: Record) -> list[Feature]:
    return _columns([trial.config for trial in record.complete])


def derived(record: Record) -> list[Feature]:
    return [replace(feature, derived=True) for feature in _columns(derived_features(record))]


def _columns(rows: Sequence[Mapping[str, Any]]) -> list[Feature]:
    names = dict.fromkeys(name for row in rows for name in row)
    return [_column(name, [row.get(name) for row in rows]) for name in names]


def _column(name: str, values: list[Any]) -> Feature:
    if all(value is None or type(value) in (int, float) for value in values):
        return Feature(name, np.array(values, float))
    texts = [None if value is None else str(value) for value in values]
    options = sorted(set(filter(None, texts)), key=lambda text: (natural_order(text.casefold()), text))
    codes: dict[str | None, int] = {option: code for code, option in enumerate(options)}
    return Feature(name, np.array([codes.get(text) for text in texts], float), options)
