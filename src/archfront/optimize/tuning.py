"""The optimiser's own settings."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tuning:
    initial: int | None = None  # the size of the Latin hypercube; by default it follows the space and the trials
    trees: int = 24
    max_features: float = 0.7  # the share of features that a split may choose from
    trend: bool = True  # fit the forests to what a linear and quadratic trend leaves; alone they cannot extrapolate
    evaluations_per_parameter: int = 50  # of the infill criterion, by MIES
    epsilon_dominance: bool = False  # the thesis's rule that a small gain counts as none
