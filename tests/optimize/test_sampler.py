import math
import pickle
from itertools import combinations

import numpy as np
import optuna
import pytest
from optuna.testing import pytest_samplers as cases
from optuna.trial import TrialState

from archfront.optimize.optuna import Sampler

optuna.logging.set_verbosity(optuna.logging.ERROR)


class TestOptunaContract(cases.BasicSamplerTestCase, cases.MultiObjectiveSamplerTestCase):
    """The quick ones. benchmarks/optimizer/test_optuna.py has all."""

    test_combination_of_different_distributions_objective = test_dynamic_range_objective = None
    test_sample_relative_mixed = cases.RelativeSamplerTestCase.test_sample_relative_mixed
    test_sample_relative_categorical = cases.RelativeSamplerTestCase.test_sample_relative_categorical

    @pytest.fixture
    def sampler(self):
        return lambda: Sampler(0)


def studied(objective, trials, **options):
    study = optuna.create_study(sampler=Sampler(0), **options)
    study.optimize(objective, trials, catch=[ArithmeticError])
    return study


def point(trial, count=3):
    return np.array([trial.suggest_float(f"x{n}", 0, 1) for n in range(count)])


def bowl(trial):
    return float(np.square(point(trial) - 0.3).sum())


def test_each_kind_of_parameter_is_maximised():
    def objective(trial):
        misses = [
            math.log10(trial.suggest_float("rate", 1e-5, 1, log=True) / 1e-3) / 3,
            trial.suggest_float("share", -1, 1, step=0.1) - 0.4,
            (trial.suggest_int("width", 16, 256, step=16) - 64) / 128,
            math.log2(trial.suggest_int("batch", 1, 1024, log=True) / 32) / 5,
            trial.suggest_categorical("act", [None, "elu", 2.5]) is not None,
        ]
        trial.suggest_int("seed", 0, 2**62)
        return -float(np.square(misses).sum())

    assert studied(objective, 25, direction="maximize").best_value > -0.02  # at random, -0.5


def test_objectives_in_both_directions_get_their_front():
    def objective(trial):
        x = point(trial)
        return x[0], x[0] - np.square(x[1:] - 0.3).sum()

    found = np.array([trial.values for trial in studied(objective, 22, directions=["minimize", "maximize"]).trials])
    on_front = found[found[:, 0] - found[:, 1] < 0.01, 0]
    assert len(on_front) >= 8
    assert np.ptp(on_front) > 0.7


def test_conditional_parameters_are_optimised_too():
    def objective(trial):
        if trial.suggest_categorical("solver", ["adam", "sgd"]) == "adam":
            return 0.5 + trial.suggest_float("beta", 0, 1)
        layers = trial.suggest_int("layers", 1, 3)
        return (3 - layers) / 4 + np.square(point(trial, layers) - 0.3).sum()

    study = studied(objective, 30)
    assert study.best_value < 0.002  # at random, 0.16
    asked = study.ask()
    objective(asked)
    assert asked.relative_params.keys() == asked.params.keys()


@pytest.mark.parametrize("ending", [ArithmeticError, optuna.TrialPruned, math.inf])
def test_trials_without_a_result_teach_where_to_stay_away(ending):
    def objective(trial):
        if (x := point(trial, 2))[0] < 0.5:
            if ending is math.inf:
                return ending
            trial.report(-1, 0)
            raise ending
        return np.square(x - 0.7).sum()

    study = studied(objective, 20)
    assert sum(trial.params["x0"] < 0.5 for trial in study.trials[8:]) <= 2
    assert study.best_value < 0.002


def test_a_constraint_is_met_at_its_edge():
    def objective(trial):
        x = point(trial, 2)
        trial.set_constraint("least", 0.6 - x[0])
        return x.sum()

    assert 0.6 <= studied(objective, 15).best_value < 0.65


def test_pending_trials_differ_even_before_the_first_has_its_parameters():
    def pending(order):
        study = studied(bowl, 6)
        trials = [study.ask() for _ in range(3)]
        return {trials[n].number: point(trials[n]) for n in order}

    in_turn, at_once = pending([0, 1, 2]), pending([2])
    assert min(np.abs(a - b).max() for a, b in combinations(in_turn.values(), 2)) > 0.01
    np.testing.assert_allclose(at_once[8], in_turn[8], atol=1e-3)


def test_threads_share_out_a_small_space_and_go_on_when_it_is_used_up():
    study = studied(objective := lambda trial: trial.suggest_int("n", 1, 9), 1)
    study.optimize(objective, 8, n_jobs=3)
    assert len({trial.value for trial in study.trials}) >= 8  # a result that lands between two proposals may cost one
    study.optimize(objective, 3)
    assert [trial.state for trial in study.trials] == 12 * [TrialState.COMPLETE]


def test_a_stored_study_goes_on_as_an_unbroken_one(tmp_path):
    stored = {"storage": f"sqlite:///{tmp_path / 'study.db'}", "study_name": "bowl"}
    sampler = pickle.loads(pickle.dumps(studied(bowl, 6, **stored).sampler))
    (resumed := optuna.load_study(sampler=sampler, **stored)).optimize(bowl, 3)
    assert [trial.params for trial in resumed.trials] == [trial.params for trial in studied(bowl, 9).trials]


def test_a_range_that_moves_for_good_is_searched_where_it_is():
    study = studied(lambda trial: trial.suggest_float("x", 0, 1), 5)
    study.optimize(lambda trial: (trial.suggest_float("x", 20, 30) - 23) ** 2, 16)
    assert min(trial.value for trial in study.trials[5:]) < 1e-3


def test_too_many_objectives_are_refused():
    with pytest.raises(ValueError, match="up to 4 objectives, not 5"):
        studied(lambda trial: [*point(trial, 5)], 1, directions=5 * ["minimize"])
