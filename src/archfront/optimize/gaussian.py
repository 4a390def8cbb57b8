"""The default surrogate: a Gaussian process that is a sum of a trend and a Matérn field.

The trend has a slope and a curve for each parameter. It extrapolates, and learns from few trials where parameters act
separately. The field takes whatever they do together. The marginal likelihood shares the work between them.
"""

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotri, dtrtri
from scipy.optimize import minimize

from archfront.optimize.parameters import Floats
from archfront.optimize.posterior import Posterior
from archfront.optimize.space import Space

MAX_FITTED = 128  # trials, for the kernel's settings
FIRST_STEPS, LATER_STEPS = 8, 16  # of L-BFGS, before and after the scale is chosen
FLOORS = (1, 0.2, 0.03)  # below the lowest value, in units of the median's distance from it
FLOOR_PRICE = 2  # in log likelihood: a log scale must be clearly better
CHOICE_WEIGHT = 0.5  # in the field's distances, where a number spans 1
RIPPLES = np.array([3, 4, 5])  # half waves over a number's range, which let its curve be more than a parabola
RIPPLE_HEIGHTS = 0.6 / RIPPLES

# The priors on the logarithms of the settings. Each parameter's slope, curve and sensitivity of the field lie around
# a level that all share, so that sixty parameters need not be learned one by one.
OWN_SPREADS = np.array([1.5, 1.5, 1.2])
SHARED_MEANS = np.array([-1.5, -1.5, 1.5, 0, -5])  # those three levels, the field's variance, and the noise's
SHARED_SPREADS = np.array([2.5, 2.5, 1.2, 2, 2.5])


class GaussianProcess:
    """`unknown` points have no value, and only lower the uncertainty around them. The first trials count most."""

    def __init__(self, space: Space, points: Floats, values: Floats, unknown: Floats, effort: float = 1) -> None:
        self._space = space
        numbers = space.owners[space.numeric]
        # Which setting scales each column of the trend: a slope, or a curve.
        self._terms = np.concatenate([space.owners, np.tile(len(space) + numbers, 1 + len(RIPPLES))])
        features, trend = self._inputs(np.vstack([points, unknown]))
        count, fitted = len(points), slice(min(len(points), MAX_FITTED))

        settings = np.zeros(3 * len(space) + len(SHARED_MEANS))
        settings = self._fitted(settings, features[fitted], trend[fitted], values[fitted], round(effort * FIRST_STEPS))
        self._floor = _likeliest_floor(self._covariance(settings, features[fitted], trend[fitted])[0], values)
        levels = values if self._floor is None else np.log(values - self._floor)
        settings = self._fitted(settings, features[fitted], trend[fitted], levels[fitted], round(effort * LATER_STEPS))

        self._variances, self._sensitivities, self._field, _ = self._unpacked(settings)
        self._centre, self._scale = levels[fitted].mean(), levels[fitted].std() or 1
        self._known, self._known_trend = features * self._sensitivities**0.5, (trend * self._variances).T
        factor = dpotrf(self._covariance(settings, features, trend)[0], lower=True)[0]
        self._whitening = dtrtri(factor, lower=True)[0].T
        # A triangular factor's corner is the factor of the measured points alone.
        self._whitened = (levels - self._centre) / self._scale @ self._whitening[:count, :count]

    def predict(self, points: Floats) -> Posterior:
        features, trend = self._inputs(points)
        field = _matern(features * self._sensitivities**0.5, self._known)[0]
        whitened = (1 + trend @ self._known_trend + self._field * field) @ self._whitening
        variance = 1 + trend**2 @ self._variances + self._field - np.einsum("ij,ij->i", whitened, whitened)
        mean = whitened[:, : len(self._whitened)] @ self._whitened
        return Posterior(self._centre + self._scale * mean, self._scale * np.sqrt(variance.clip(0)), self._floor)

    def _inputs(self, points: Floats) -> tuple[Floats, Floats]:
        features, numeric = self._space.features(points), self._space.numeric
        centred = 2 * features[:, numeric] - 1
        angles = (np.pi * features[:, numeric]).astype(np.float32)  # the single-precision cosine is ten times as fast
        ripples = [height * np.cos(int(k) * angles) for k, height in zip(RIPPLES, RIPPLE_HEIGHTS, strict=True)]
        trend = np.hstack([1.7 * centred, features[:, ~numeric], 3 * centred**2 - 1, *ripples])
        return features * np.where(numeric, 1, CHOICE_WEIGHT), trend

    def _unpacked(self, settings: Floats) -> tuple[Floats, Floats, float, float]:
        """From deviations under the priors to the trend's variances, the field's sensitivities, its variance, noise."""
        count = len(self._space)
        shared = SHARED_MEANS + SHARED_SPREADS * settings[3 * count :]
        own = np.exp(shared[:3, None] + OWN_SPREADS[:, None] * settings[: 3 * count].reshape(3, -1)) / count
        return own.ravel()[self._terms], own[2, self._space.owners], np.exp(shared[3]), np.exp(shared[4]) + 1e-6

    def _covariance(self, settings: Floats, features: Floats, trend: Floats) -> tuple[Floats, Floats, Floats]:
        """Also the field's correlations, and their slope in the squared distance."""
        variances, sensitivities, field, noise = self._unpacked(settings)
        scaled = features * sensitivities**0.5
        correlations, slopes = _matern(scaled, scaled)
        covariance = 1 + (trend * variances) @ trend.T + field * correlations
        covariance.flat[:: len(covariance) + 1] += noise
        return covariance, correlations, slopes

    def _fitted(self, start: Floats, features: Floats, trend: Floats, values: Floats, steps: int) -> Floats:
        """The settings of highest posterior density, as far as `steps` get."""
        targets, count = (values - values.mean()) / (values.std() or 1), len(self._space)

        def cost(settings: Floats) -> tuple[float, Floats]:
            variances, sensitivities, field, noise = self._unpacked(settings)
            covariance, correlations, slopes = self._covariance(settings, features, trend)
            factor, failed = dpotrf(covariance, lower=True)
            if failed:
                return 1e12, settings
            inverse = dpotri(factor, lower=True)[0]
            inverse += inverse.T - np.diag(inverse.diagonal())
            weights = inverse @ targets
            pull = (inverse - np.outer(weights, weights)) / 2  # the cost's gradient in the covariance
            by_term = variances * np.einsum("ij,ij->j", pull @ trend, trend)
            by_distance = field * pull * slopes
            by_feature = 2 * (
                by_distance.sum(1) @ features**2 - np.einsum("ij,ij->j", by_distance @ features, features)
            )
            own = np.append(
                np.bincount(self._terms, by_term, 2 * count),
                np.bincount(self._space.owners, by_feature * sensitivities, count),
            ).reshape(3, -1)
            shared = np.append(own.sum(1), [field * np.vdot(pull, correlations), (noise - 1e-6) * pull.trace()])
            gradient = np.append(OWN_SPREADS[:, None] * own, SHARED_SPREADS * shared) + settings
            return (targets @ weights + settings @ settings) / 2 + np.log(factor.diagonal()).sum(), gradient

        bounds = [(-4, 4)] * len(start)
        return minimize(cost, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxfun": steps}).x


def _matern(first: Floats, second: Floats) -> tuple[Floats, Floats]:
    """The 5/2 correlation between the rows, and its slope in their squared distance."""
    squares = -10 * first @ second.T  # in place from here: fresh arrays would take most of the time
    squares += 5 * np.einsum("ij,ij->i", first, first)[:, None]
    squares += 5 * np.einsum("ij,ij->i", second, second)
    near = np.sqrt(np.abs(squares, out=squares))
    decay = np.exp(-near)
    near += 1
    near *= decay
    squares *= decay
    return squares / 3 + near, -5 / 6 * near


def _likeliest_floor(covariance: Floats, values: Floats) -> float | None:
    """Errors and times are skewed, and are modelled better by the logarithm of their excess over some floor."""
    if len(np.unique(values)) < 4 or not (reach := np.median(values) - values.min()):
        return None  # a heap of equal values looks ever likelier, the closer the floor comes to it
    fitted, precision = values[: len(covariance)], np.linalg.inv(covariance)

    def cost(floor: float | None) -> float:
        levels = fitted if floor is None else np.log(fitted - floor)
        misfit = (levels - levels.mean()) @ precision @ (levels - levels.mean())
        return len(fitted) / 2 * np.log(misfit + 1e-300) + (0 if floor is None else levels.sum() + FLOOR_PRICE)

    return min([None, *(values.min() - share * reach for share in FLOORS)], key=cost)
