"""The budget: as people type it, and as it runs down."""

import math
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from archfront.errors import InputError

UNITS = {
    **dict.fromkeys(["s", "sec", "secs", "second", "seconds"], 1),
    **dict.fromkeys(["m", "min", "mins", "minute", "minutes"], 60),
    **dict.fromkeys(["h", "hr", "hrs", "hour", "hours"], 3600),
    **dict.fromkeys(["d", "day", "days"], 86400),
}
PART = re.compile(r"\s*(\d+(?:\.\d+)?|\.\d+)\s*([a-z]+)\s*")
DEFAULT_BUDGET = 600.0

Budget = str | float | timedelta


class Clock:
    def __init__(self, budget: float, started: float | None = None, spent: float = 0) -> None:
        """`started` is on `time.monotonic`, and `spent` is what the run took before it was resumed."""
        self.budget = budget
        self._zero = (time.monotonic() if started is None else started) - spent
        self._stopped_at: float | None = None

    @property
    def elapsed(self) -> float:
        return (self._stopped_at or time.monotonic()) - self._zero

    @property
    def left(self) -> float:
        return self.budget - self.elapsed

    @contextmanager
    def stopped(self) -> Iterator[None]:
        self._stopped_at = time.monotonic()
        try:
            yield
        finally:
            self._zero += time.monotonic() - self._stopped_at
            self._stopped_at = None


class NeedsTime(Exception):
    """The time left would not give a model."""

    def __init__(self, seconds: float, cause: str, other_way: str = "") -> None:
        self.seconds, self.cause, self.other_way = seconds, cause, other_way  # the seconds are those that are missing


def parse_budget(budget: Budget) -> float:
    """Seconds. A number counts as seconds; text needs its unit, since a bare 10 could as well be minutes."""
    if isinstance(budget, str):
        parts = PART.findall(text := budget.casefold()) if len(budget) < 100 else []
        seconds = sum(float(number) * UNITS.get(unit, math.nan) for number, unit in parts)
        if not parts or PART.sub("", text):
            seconds = math.nan
    else:
        seconds = budget.total_seconds() if isinstance(budget, timedelta) else float(budget)
    if not 0 < seconds < math.inf:
        raise InputError(f"cannot read the budget {budget!r}: give a time with its unit, such as 90s, 10m, 2h or 1h30m")
    return seconds


def budget_seconds(budget: Budget | None, counted: bool) -> float:
    """Work that is `counted` in trials or epochs has no deadline unless one is given."""
    if budget is None:
        return math.inf if counted else DEFAULT_BUDGET
    return parse_budget(budget)


def rounded_up(seconds: float) -> str:
    """A round budget of at least `seconds`."""
    if seconds <= 110:
        return f"{10 * math.ceil(seconds / 10)}s"
    return f"{math.ceil(seconds / 60)}m" if seconds <= 7200 else f"{math.ceil(seconds / 3600)}h"


def too_small(budget: float, needed: float, cause: str, other_way: str = "") -> InputError:
    # The margin covers a machine that is busier at the next try.
    enough = rounded_up(1.5 * max(needed, budget))
    return InputError(f"a budget of {budget:g}s is too small for this data: {cause}. Try --budget {enough}{other_way}")
