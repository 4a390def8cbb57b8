"""An optimiser for expensive functions of mixed parameters, with one objective or several."""

from archfront.optimize.loop import minimize
from archfront.optimize.optimizer import Exhausted, Optimizer, Trial
from archfront.optimize.parameters import Choice, Integer, Real
from archfront.optimize.space import Config, Space
from archfront.optimize.tuning import Tuning

__all__ = ["Choice", "Config", "Exhausted", "Integer", "Optimizer", "Real", "Space", "Trial", "Tuning", "minimize"]
