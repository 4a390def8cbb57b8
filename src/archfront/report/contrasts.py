"""Good trials against bad ones, feature by feature (Lamers 2019, section 7.1)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from archfront.errors import InputError
from archfront.report.features import Feature
from archfront.report.records import Floats, Record

Mask = NDArray[np.bool_]

DEFAULT_GOOD_SHARE = 0.25
ROUNDING = 1e-12  # 1 - 0.07 is a hair under 0.93
WHISKER = 1.5


class Box(NamedTuple):
    low: float
    lower_quartile: float
    median: float
    upper_quartile: float
    high: float


def good_trials(record: Record, accuracy: float | None = None) -> Mask:
    """Which of the complete trials reach this accuracy. By default, which are the best quarter."""
    if accuracy is None:
        costs = record.costs(record.complete, [record.quality])[:, 0]
        return costs <= (np.quantile(costs, DEFAULT_GOOD_SHARE, method="lower") if len(costs) else 0)
    if record.accuracies is None:
        raise InputError(
            f"--good is an accuracy, and {record.name} tells none: that takes an objective named loss, "
            "or one from 0 to 1 named error or accuracy. Without --good, the best quarter of the trials is good"
        )
    return record.accuracies >= accuracy - ROUNDING


def box(values: Floats) -> Box | None:
    """The whiskers end at the last values within 1.5 times the box's length."""
    if not len(values := values[~np.isnan(values)]):
        return None
    lower, median, upper = np.quantile(values, [0.25, 0.5, 0.75])
    reach = WHISKER * (upper - lower)
    near = values[(values >= lower - reach) & (values <= upper + reach)]
    return Box(*map(float, (min(near.min(), lower), lower, median, upper, max(near.max(), upper))))


def option_shares(choice: Feature, among: Mask) -> list[float]:
    codes = choice.values[among]
    counts = np.bincount(codes[~np.isnan(codes)].astype(int), minlength=len(choice.options or ()))
    return (counts / max(len(codes), 1)).tolist()
