"""SMS-MIP-EGO: an optimiser for expensive functions of mixed parameters with several objectives."""

from archfront.optimize.optimizer import Exhausted, Optimizer, Trial
from archfront.optimize.space import Choice, Config, Integer, Real, Space
from archfront.optimize.tuning import Tuning

__all__ = ["Choice", "Config", "Exhausted", "Integer", "Optimizer", "Real", "Space", "Trial", "Tuning"]
