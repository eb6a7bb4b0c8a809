"""Each row's unadjusted effect, and its weight in the pooled effect."""

import numpy as np

from metadid_core.model.arrays import Floats
from metadid_core.model.contrasts import EFFECT, compute_contrasts
from metadid_core.model.likelihood import BlockDensity, Hyperparameters
from metadid_core.model.packed_matrices import places
from metadid_core.model.random_effects import THETA
from metadid_core.model.regression import GAP
from metadid_core.results.fit import Fit

# A change in a design's share of the weight is reported if it is at least this large.
REWEIGHTED = 0.05


def unadjusted_effects(fit: Fit) -> tuple[Floats, Floats]:
    """Return each row's unadjusted effect and its standard error in the model, both (K,).

    The effects follow the sign convention of the pooled effect.
    """
    values, errors = observed_contrast(fit, EFFECT)
    return fit.model.signs * values, errors


def independent_estimates(fit: Fit) -> tuple[Floats, Floats]:
    """Return each row's unadjusted effect with a standard error computed from that row alone, both (K,)."""
    model = fit.model
    readings = compute_contrasts(model.studies, model.settings, model.grouping, alone=True)
    return unadjusted_effects(fit)[0], np.sqrt(readings.covariance(model.blocks.rho)[:, EFFECT, EFFECT])


def observed_contrast(fit: Fit, reading: int) -> tuple[Floats, Floats]:
    """Return one observed contrast (such as the effect or trend) of each row and its standard error, both (K,)."""
    blocks = fit.model.blocks
    return blocks.observed[:, reading], np.sqrt(blocks.S[:, reading, reading])


def study_weights(fit: Fit) -> Floats:
    """Return each row's share of the weight in the pooled effect, (K,), summing to 1.

    A weight is the derivative of the pooled effect with respect to the row's effect, in the generalised
    least squares fit of all regression coefficients, with the other parameters at their medians.
    """
    model, median = fit.model, fit.medians
    hyper, coefficients = (
        Hyperparameters(model, median),
        np.array([median[name] for name in model.coefficients]),
    )
    multiplier = model.regression.multiplier(median)[:, 0]
    sds = [hyper.gap_sd.item() if name == GAP else prior.sd for name, prior in model.coefficients.items()]
    prior_root = model.prior_whitening / sds
    information, pulls = prior_root.T @ prior_root, np.zeros((len(model.studies), len(sds)))
    for batch in model.blocks.batches:
        density, rows = BlockDensity.at(batch, hyper, coefficients), batch.rows.T
        V, effect = density.V[places(len(batch.y)), :, 0].T, batch.Z[..., THETA].T
        if hyper.tails:  # under a Student-t an outlier has a wider spread of its own
            extra = density.tails.extra_variance(density.tails.weigh(density.residual(coefficients))[1])
            V = V + extra[..., None] * effect[:, :, None] * effect[:, None, :]
        X = batch.X.swapaxes(0, 1).copy()
        X[..., : len(model.regression.coefficients)] *= multiplier[rows, None]
        weighted = np.linalg.solve(V, X)
        information += (weighted.mT @ X).sum(axis=0)
        np.add.at(pulls, rows, weighted * (np.abs(effect) * (model.signs * multiplier)[rows])[..., None])
    weights = pulls @ np.linalg.inv(information)[0]
    return weights / weights.sum()
