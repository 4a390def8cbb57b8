"""Optuna's own tests of a sampler, whole. `SingleOnlySamplerTestCase` is for those that refuse several objectives.

pytest benchmarks/optimizer/test_optuna.py
"""

import pytest
from optuna.testing import pytest_samplers as cases

from archfront.optimize import Tuning
from archfront.optimize.optuna import Sampler


class TestSampler(cases.BasicSamplerTestCase, cases.RelativeSamplerTestCase, cases.MultiObjectiveSamplerTestCase):
    # Their studies are so short that by default the surrogate would seldom take over.
    @pytest.fixture(params=[None, 1], ids=["default", "no-hypercube"])
    def sampler(self, request):
        return lambda: Sampler(0, Tuning(initial=request.param))
