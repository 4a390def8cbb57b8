"""How a long command tells of its progress."""

from collections.abc import Sequence

from archfront.runs.database import Trial
from archfront.runs.run import Run
from archfront.searching.clock import Clock
from archfront.training.outcome import CurvePoint


class Observer:
    """This one stays silent."""

    def began(self, clock: Clock) -> None:
        pass

    def phase(self, name: str) -> None:
        pass

    def read(self, done: int, total: int) -> None:
        pass

    def opened(self, run: Run) -> None:
        pass

    def remark(self, text: str) -> None:
        pass

    def tried(self, trial: Trial, done: int, front: Sequence[Trial], objectives: Sequence[str]) -> None:
        pass

    def learned(self, point: CurvePoint) -> None:
        pass
