"""A location's posterior as one normal for each sampled point, given that point's other parameters.

Their mixture varies far less from seed to seed than the draws themselves.
"""

from collections.abc import Mapping

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from metadid_core.engines.conditional import Conditional, LeastSquares, backward, forward
from metadid_core.model.arrays import Draws, Floats
from metadid_core.model.likelihood import Shape, normalise
from metadid_core.model.mixture import Mixture
from metadid_core.model.population import THETA

#: The weights of a sum of locations. They may differ from point to point, as multipliers do.
Contrast = Mapping[str, Floats | float]
# Gauss-Hermite rules, each with how far it may move a normal, in SDs, and still be trusted.
_RULES = [(hermegauss(3), 0.15), *5 * [(hermegauss(7), 0.4)]]


def conditional_normals(squares: LeastSquares, points: Draws, contrast: Contrast) -> Floats:
    """The mean and SD, (2, N), of a weighted sum of locations, on the line through each point along which the
    locations follow that sum.

    Where every block is normal, they are the guide's own. Otherwise quadrature adapts those until they settle.
    """
    model = squares.model
    locations = np.array([points[name] for name in model.locations])
    count = locations.shape[1]
    c = np.array([np.broadcast_to(contrast.get(name, 0.0), count) for name in model.locations])
    normals, scores = (
        np.empty((2, count)),
        np.array([np.zeros(count), np.ones(count)]),
    )  # in the guide's units
    unsettled = np.arange(count)
    for (nodes, weights), tolerance in _RULES:
        moved = np.zeros(count)
        for part in squares.passes(len(unsettled)):
            own = unsettled[part]
            given = Conditional(squares, {name: points[name][own] for name in model.shapes})
            half = forward(given.root, c[:, own])
            center, error = (c[:, own] * given.center).sum(axis=0), np.sqrt((half**2).sum(axis=0))
            direction = backward(given.root, half / error)
            drawn = (c[:, own] * locations[:, own]).sum(axis=0)
            origin = locations[:, own] - direction * (drawn - center) / error

            mean, sd = scores[:, own]
            with np.errstate(all="ignore"):
                shares = np.array([given.log_density(origin + direction * (mean + sd * x)) for x in nodes])
            shares = np.fmax(shares, -1e300) + (np.log(weights) + nodes**2 / 2)[:, None]
            normalise(shares)
            shift = nodes @ shares
            stretch = np.sqrt(np.maximum(nodes**2 @ shares - shift**2, 0.1))
            scores[:, own] = mean, sd = mean + sd * shift, sd * stretch
            normals[:, own] = center + error * mean, error * sd
            moved[own] = np.hypot(shift, np.log(stretch))
        if not len(unsettled := np.flatnonzero(moved > tolerance)):
            break
    # Far from the guide there may be no normal to find. There the point's own value stands, barely smoothed.
    normals[:, unsettled] = (c * locations).sum(axis=0)[unsettled], normals[1, unsettled] / 10
    return normals


def in_new_study(pooled: Mixture, shape: Shape) -> Mixture:
    """The effect in a new study like those that the pooled effect describes."""
    extra, log_shares = shape.tails or np.zeros((2, 1, 1))
    sds = np.sqrt(pooled.sds**2 + shape.G[THETA, THETA] + extra)
    return Mixture(
        np.tile(pooled.means, len(sds)), sds.ravel(), (pooled.weights * np.exp(log_shares)).ravel()
    )
