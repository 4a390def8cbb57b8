"""The optimiser's own settings."""

from dataclasses import dataclass
from typing import Literal

MAX_TREES = 10_000


@dataclass(frozen=True)
class Tuning:
    initial: int | None = None  # trials before the surrogate takes over; by default it follows the space
    # "forest" is the thesis's way throughout: random forests, the optimistic S-metric, and MIES alone.
    surrogate: Literal["gaussian", "forest"] = "gaussian"
    trees: int = 10
    evaluations_per_parameter: int | None = None  # of the infill criterion, by MIES
    epsilon_dominance: bool = False  # for "forest": the thesis's rule that a small gain counts as none
    log_objectives: bool = False  # halving an objective is worth the same anywhere on the front

    def __post_init__(self) -> None:
        if self.surrogate not in ("gaussian", "forest"):
            raise ValueError(f"unknown surrogate {self.surrogate!r}: choose gaussian or forest")
        for name, least in {"initial": 1, "trees": 2, "evaluations_per_parameter": 1}.items():
            if (value := getattr(self, name)) is not None and value < least:
                raise ValueError(f"{name} must be at least {least}, not {value}")
        if self.trees > MAX_TREES:
            raise ValueError(f"trees must be at most {MAX_TREES:,}, not {self.trees}")
