"""How much each row counts towards the pooled effect."""

import numpy as np

from metadid_core.model.arrays import Floats
from metadid_core.model.likelihood import Density, Shape
from metadid_core.model.population import THETA
from metadid_core.model.regression import GAP
from metadid_core.model.triangles import places
from metadid_core.results.fit import Fit

# A change in a design's share of the weight is reported if it is at least this large.
REWEIGHTED = 0.05


def study_weights(fit: Fit) -> Floats:
    """Return each row's share of the weight in the pooled effect, (K,), summing to 1.

    A weight is the derivative of the pooled effect with respect to the row's effect, in the generalised
    least squares fit of all regression coefficients, with the other parameters at their medians.
    """
    model, median = fit.model, fit.medians
    shape, locations = Shape(model, median), np.array([median[name] for name in model.locations])
    multiplier = model.regression.multiplier(median)[:, 0]
    sds = [shape.gap_sd.item() if name == GAP else prior.sd for name, prior in model.locations.items()]
    prior_root = model.prior_whitening / sds
    information, pulls = prior_root.T @ prior_root, np.zeros((len(model.studies), len(sds)))
    for batch in model.blocks.batches:
        density, rows = Density.at(batch, shape, locations), batch.rows.T
        V, effect = density.V[places(len(batch.y)), :, 0].T, batch.Z[..., THETA].T
        if shape.tails:  # under a Student-t an outlier has a wider spread of its own
            extra = density.tails.extra_variance(density.tails.weigh(density.residual(locations))[1])
            V = V + extra[..., None] * effect[:, :, None] * effect[:, None, :]
        X = batch.X.swapaxes(0, 1).copy()
        X[..., : len(model.regression.coefficients)] *= multiplier[rows, None]
        weighted = np.linalg.solve(V, X)
        information += (weighted.mT @ X).sum(axis=0)
        np.add.at(pulls, rows, weighted * (np.abs(effect) * (model.signs * multiplier)[rows])[..., None])
    weights = pulls @ np.linalg.inv(information)[0]
    return weights / weights.sum()
