"""A coefficient's marginal posterior as a mixture, with one conditional normal for each sampled point.

This is Rao-Blackwellisation: the mixture varies far less from seed to seed than the draws do. See "Steady
digits" in docs/model.md.
"""

from collections.abc import Mapping

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from metadid_core.engines.conditional import Conditional, LeastSquares
from metadid_core.model import THETA, Draws, Floats, Indices, Mixture, likelihood

#: The coefficients of a linear combination of coefficients. They may differ from point to point, as multipliers
#: do.
Contrast = Mapping[str, Floats | float]
# The Gauss-Hermite rules to apply in turn, each with the largest correction, in SDs, that counts as
# converged.
_RULES = [(hermegauss(3), 0.15), *5 * [(hermegauss(7), 0.4)]]
# The base size of the pilot sample, and the standard error, in SDs, that predicting the other points may
# add.
PILOT, MAX_ERROR = 32, 0.003


def conditional_normals(
    squares: LeastSquares, points: Draws, contrast: Contrast, weights: Floats, guide: Floats | None = None
) -> Floats:
    """Return the mean and SD, (2, N), of a linear combination of coefficients, given each point's other
    parameters.

    If every block is normal, they are the least squares values, which the caller may supply as `guide`.
    Otherwise quadrature corrects those values.
    """
    model, count = squares.model, len(weights)
    c = np.array([np.broadcast_to(contrast.get(name, 0.0), count) for name in model.coefficients])
    if guide is None:
        parts = squares.passes(count)
        guide = np.hstack([_conditional_at(squares, points, part).of_sum(c[:, part]) for part in parts])
    if "nu" not in model.hyperparameters and not model.is_ratio.any():
        return guide
    shift, log_stretch = _corrections(squares, points, c, weights, guide[1])
    return np.array([guide[0] + guide[1] * shift, guide[1] * np.exp(log_stretch)])


def _corrections(squares: LeastSquares, points: Draws, c: Floats, weights: Floats, sds: Floats) -> Floats:
    """Return the corrections to each least squares mean (in SDs) and log SD, (2, N).

    They vary smoothly, so they are computed for a pilot sample and predicted for the other points by
    regression, unless the regression is too inaccurate.
    """
    x = np.array([np.log(sds), *(1 / values if name == "nu" else values for name, values in points.items())])
    x -= x.mean(axis=1, keepdims=True)
    x = np.vstack([np.ones(len(sds)), x / np.sqrt(np.vecdot(x, x) / len(sds)).clip(1e-300)[:, None]]).T
    size, shares = PILOT + 4 * x.shape[1], np.cumsum(weights) / weights.sum()
    while size < len(x) / 2:
        pilot = np.unique(np.searchsorted(shares, (np.arange(size) + 0.5) / size))
        found = _quadrature(squares, points, c, pilot)
        predicted = (x @ np.linalg.lstsq(x[pilot], found.T)[0]).T
        unexplained = ((found - predicted[:, pilot]) ** 2).sum() / max(len(pilot) - x.shape[1], 1)
        if unexplained <= size * MAX_ERROR**2:
            predicted[1] += unexplained / 2  # what the shifts would have added to the spread
            return predicted.clip(-3, 3)  # since a far-out point is an extrapolation
        size = int(min(1.5 * unexplained / MAX_ERROR**2, len(x)))
    return _quadrature(squares, points, c, np.arange(len(x)))


def _conditional_at(squares: LeastSquares, points: Draws, which: slice | Indices) -> Conditional:
    """Return the coefficients' conditional posterior at the chosen points."""
    return Conditional(squares, {name: points[name][which] for name in squares.model.hyperparameters})


def _quadrature(squares: LeastSquares, points: Draws, c: Floats, chosen: Indices) -> Floats:
    """Compute the corrections, (2, chosen), by adaptive Gauss-Hermite quadrature along a line through each
    point.
    """
    coefficients = np.array([points[name][chosen] for name in squares.model.coefficients])
    (means, sds), drawn = np.outer([0.0, 1], np.ones(len(chosen))), np.empty(len(chosen))
    unsettled = np.arange(len(chosen))
    for (nodes, weights), tolerance in _RULES:
        moved = np.zeros(len(chosen))
        for part in squares.passes(len(unsettled)):
            own = unsettled[part]
            given, sum_of = _conditional_at(squares, points, chosen[own]), c[:, chosen[own]]
            center, error = given.of_sum(sum_of)
            direction = given.covariance_with(sum_of) / error
            drawn[own] = ((sum_of * coefficients[:, own]).sum(axis=0) - center) / error
            origin, mean, sd = coefficients[:, own] - direction * drawn[own], means[own], sds[own]
            with np.errstate(all="ignore"):
                shares = np.array([given.log_density(origin + direction * (mean + sd * x)) for x in nodes])
            shares = np.fmax(shares, -1e300) + (np.log(weights) + nodes**2 / 2)[:, None]
            likelihood.normalise(shares)
            shift = nodes @ shares
            stretch = np.sqrt(np.maximum(nodes**2 @ shares - shift**2, 0.1))
            means[own], sds[own], moved[own] = (
                mean + sd * shift,
                sd * stretch,
                np.hypot(shift, np.log(stretch)),
            )
        if not len(unsettled := np.flatnonzero(moved > tolerance)):
            break
    # Where quadrature did not converge, use a narrow normal at the point's own sampled value.
    means[unsettled], sds[unsettled] = drawn[unsettled], sds[unsettled] / 10
    return np.array([means, np.log(sds)])


def in_new_study(pooled: Mixture, hyper: likelihood.Hyperparameters) -> Mixture:
    """Return the predictive distribution of the true effect in a new study, over the studies' follow-up times."""
    extra, log_shares = hyper.tails or np.zeros((2, 1, 1))
    sds = np.sqrt(pooled.sds**2 + hyper.G[THETA, THETA] + hyper.model.follow_up_variance(hyper.draws) + extra)
    return Mixture(
        np.tile(pooled.means, len(sds)), sds.ravel(), (pooled.weights * np.exp(log_shares)).ravel()
    )
