"""The optimiser as a sampler for Optuna."""

from importlib.util import find_spec

if not find_spec("optuna"):
    raise ImportError("the sampler needs Optuna: pip install 'archfront[optuna]'")

from archfront.optimize.optuna.sampler import Sampler

__all__ = ["Sampler"]
