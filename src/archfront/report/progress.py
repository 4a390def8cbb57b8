"""How a search got on: its hypervolume and its best trial as the trials came in, and why some failed."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from archfront.optimize.fronts import front_rows, hypervolume
from archfront.report.records import Floats, Record

MARGIN = 0.1  # of the range, so that the ends of a front count too
MAX_STEPS = 200
MAX_WORK, MAX_STEP_WORK = 1e12, 1e9  # by `_work`: about two seconds, and a hundredth of one


class Step(NamedTuple):
    trials: int  # that had ended
    seconds: float | None
    hypervolume: float | None
    best: float  # in the quality measure


class Cause(NamedTuple):
    reason: str
    trials: list[int]


def default_reference(records: Sequence[Record]) -> list[float] | None:
    """A little beyond the worst value of each objective in all the records."""
    costs = np.vstack([record.costs(record.complete, record.objectives) for record in records])
    if not len(costs):
        return None
    span = np.ptp(costs, axis=0)
    beyond = costs.max(0) + MARGIN * np.where(span > 0, span, 1)
    return (beyond * _signs(records[0])).tolist()


def front_hypervolume(record: Record, reference: Sequence[float] | None) -> float | None:
    """None for a front too large for its number of objectives."""
    if not record.front or reference is None:
        return 0.0
    costs = record.costs(record.front, record.objectives)
    return hypervolume(costs, _signs(record) * reference) if _work(costs) <= MAX_WORK else None


def steps(record: Record, reference: Sequence[float] | None, quality: str) -> list[Step]:
    """The state after each trial within the limits, thinned in a long search, and at the end."""
    ended = [trial for trial in record.trials if trial.state in ("complete", "failed")]
    seconds: list[float | None] = [None] * len(ended)
    if all(trial.finished is not None for trial in ended):
        ended.sort(key=lambda trial: trial.finished or 0)
        seconds = [trial.finished for trial in ended]
    elif "time" in record.measures:  # a table has no clock
        seconds = list(accumulate(trial.values.get("time", 0) for trial in ended))
    places = [place for place, trial in enumerate(ended) if trial.state == "complete" and record.allows(trial)]
    if not places or reference is None:
        return []
    counted = [ended[place] for place in places]
    costs = record.costs(counted, record.objectives)
    best = np.minimum.accumulate(record.costs(counted, [quality])[:, 0]) * record.sign(quality)

    found: list[Step] = []
    front, start = costs[:0], 0
    # Every trial gets its turn in a short search, and the early ones in a long one, where most of the change is.
    for end in np.unique(np.ceil(np.linspace(0, 1, MAX_STEPS + 1)[1:] ** 1.5 * len(counted)).astype(int)):
        front = np.vstack([front, costs[start:end]])
        front, start, place = front[front_rows(front)], end, places[end - 1]
        affordable = _work(front) <= MAX_STEP_WORK
        volume = hypervolume(front, _signs(record) * reference) if affordable else None
        found.append(Step(place + 1, seconds[place], volume, float(best[end - 1])))
    return [*found, found[-1]._replace(trials=len(ended), seconds=seconds[-1])]


def failure_causes(record: Record) -> list[Cause]:
    """Most frequent first. Each is in the words of its first trial."""
    alike = defaultdict(list)
    for trial in record.failed:
        alike[trial.cause].append(trial)
    causes = (Cause(same[0].reason or "no cause recorded", [t.number for t in same]) for same in alike.values())
    return sorted(causes, key=lambda cause: -len(cause.trials))


def _signs(record: Record) -> Floats:
    return np.array([record.sign(name) for name in record.objectives], float)


def _work(front: Floats) -> float:
    """An exact hypervolume takes about this many steps at worst. Up to four objectives it is always quick."""
    points, objectives = front.shape
    return float(points) ** (objectives - 2) if objectives > 4 else 0
