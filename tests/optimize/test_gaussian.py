import numpy as np
from threadpoolctl import threadpool_limits

from archfront.optimize import Choice, Real, Space
from archfront.optimize.gaussian import GaussianProcess

SPACE = Space({f"x{n}": Real(0, 1) for n in range(8)} | {"c": Choice(list("abc"))})
KNOWN, FRESH = SPACE.sample(50, np.random.default_rng(0)), SPACE.sample(200, np.random.default_rng(1))


@threadpool_limits.wrap(1)
def fitted(function, unknown=KNOWN[:0]):
    return GaussianProcess(SPACE, KNOWN, function(KNOWN), unknown)


def test_it_learns_separate_and_joint_effects_and_knows_how_far_it_is_off():
    def function(x):
        return (x[:, :8] ** 2).sum(1) + np.sin(4 * x[:, 0] * x[:, 1]) + (x[:, 8] == 1)

    posterior, truth = fitted(function).predict(FRESH), function(FRESH)
    assert np.std(posterior.value() - truth) < 0.2 * truth.std()
    assert np.mean((posterior.value(-2) < truth) & (truth < posterior.value(2))) > 0.7


def test_a_skewed_measure_is_modelled_on_a_log_scale():
    def function(x):
        return np.exp(6 * x[:, 0] + 2 * x[:, 1])

    posterior = fitted(function).predict(FRESH)
    assert np.median(np.abs(posterior.value() / function(FRESH) - 1)) < 0.05


def test_noise_is_smoothed_away():
    noise = 0.2 * np.random.default_rng(2).standard_normal(len(KNOWN))
    assert np.std(fitted(lambda x: 2 * x[:, 0] + noise).predict(KNOWN).value() - 2 * KNOWN[:, 0]) < 0.7 * noise.std()


def test_a_pending_point_lowers_the_spread_there_and_leaves_the_mean():
    def function(x):
        return np.sin(5 * x[:, :4].sum(1))

    before, after = (fitted(function, unknown).predict(FRESH[:3]) for unknown in (FRESH[:0], FRESH[:3]))
    np.testing.assert_allclose(after.mean, before.mean, atol=1e-6)
    assert (after.spread < 0.9 * before.spread).all()
