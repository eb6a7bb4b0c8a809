"""Normal working values for counts of events, found by expectation propagation.

Both engines fit normal blocks. For a count, the usual estimate and its variance make a poor normal likelihood when
events are rare, and none at all when there are no events. So each cell gets the normal likelihood under which its
posterior has the same mean and variance as under the exact binomial or Poisson one.
See "Rare events" in docs/model.md.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.polynomial.legendre import leggauss

from metadid_core.engines import live
from metadid_core.engines.conditional import LeastSquares, evaluate, shape_density
from metadid_core.engines.proposals import find_modes
from metadid_core.model import (
    Analysis,
    Contrasts,
    EventScale,
    Floats,
    Indices,
    Model,
    build_model,
    likelihood,
    random_effects,
)

# The variance parameters' mode is found ROUNDS times, and each time the working values are updated STEPS times.
ROUNDS, STEPS, DAMPING = 2, 6, 0.7
# Gauss-Legendre quadrature covers this many posterior SDs on each side, or stops where a risk reaches 1.
(NODES, NODE_WEIGHTS), REACH = np.array(leggauss(32))[..., None], 7
# A count whose expected value is almost zero says almost nothing, but its working value must stay finite.
LEAST_PRECISION = 1e-4


def prepared_model(analysis: Analysis) -> Model:
    """Build the model of an analysis, with working values for any counts of events. It is then ready to fit."""
    model, mode = build_model(analysis), None
    for _ in range(ROUNDS if any(study.has_events for study in model.studies) else 0):
        squares = LeastSquares(model)
        if mode is None:
            mode = live.posterior_modes(squares)[0]
        else:  # The result depends on this one, so it is found closely.
            mode = find_modes(partial(shape_density, squares), mode.center[:, None], min_gain=0.01)[0]
        point = np.append(mode.center, np.zeros(len(model.coefficients)))
        hyper = likelihood.Hyperparameters(model, evaluate(squares, point[:, None])[0])
        model = replace(model, working=_working_contrasts(model, hyper))
    return model


@dataclass(frozen=True)
class _LinearModel:
    """k blocks of one size, in which D·(true cell values) ~ Normal(X b + shifts, `between`)."""

    cells: Indices  # (k, C): the flat index of each column of D
    D: Floats  # (k, R, C)
    X: Floats  # (k, R, P)
    shifts: Floats  # (k, R)
    between: Floats  # (k, R, R)

    @classmethod
    def of(cls, rows: Indices, hyper: likelihood.Hyperparameters) -> "_LinearModel":
        """Assemble the blocks that have these `rows`, (k, m). A repeated contrast is zeroed and given variance 1."""
        model, (k, m) = hyper.model, rows.shape
        blocks, contrasts, grouping = model.blocks, model.contrasts, model.grouping
        kept = np.array([contrasts.distinct(own) for own in rows.tolist()]).reshape(k, 3 * m, 1)

        X = blocks.X[rows]
        X[..., : len(model.regression.coefficients)] *= model.regression.multiplier(hyper.draws)[rows, None]
        trend, start, Z = grouping.trend[rows], grouping.start[rows], blocks.Z[rows]
        relation = (trend[:, :, None] == trend[:, None]) + 2 * (start[:, :, None] == start[:, None])
        G = hyper.between_rows[relation - 4, :, :, 0]  # counted from the end, where one row's own G is
        between = (Z[:, :, None] @ G @ Z[:, None].mT).swapaxes(2, 3).reshape(k, 3 * m, 3 * m)
        if blocks.overdispersed:
            between += hyper.draws[random_effects.OVERDISPERSION] ** 2 * contrasts.overdispersion(rows)
        return cls(
            cells=(4 * rows[..., None] + np.arange(4)).reshape(k, -1),
            D=contrasts.cell_matrix(rows) * kept,
            X=X.reshape(k, 3 * m, -1) * kept,
            shifts=(blocks.observed - blocks.y)[rows].reshape(k, -1) * kept[..., 0],
            between=between * kept * kept.mT + np.eye(3 * m) * ~kept,
        )


def _working_contrasts(model: Model, hyper: likelihood.Hyperparameters) -> Contrasts:
    """Update the working value and precision of every count, given the variance parameters."""
    scale, cells = model.settings.analysis_scale, (model.working or model.contrasts).cells
    assert isinstance(scale, EventScale)
    members, originals = model.grouping.members, model.contrasts.cells.originals
    groups = [
        _LinearModel.of(np.array([rows for rows in members if len(rows) == size]), hyper)
        for size in set(map(len, members))
    ]
    counted = np.unique(originals[~np.isnan(cells.counts[0])])
    events, totals = cells.counts.reshape(2, -1)[:, counted]
    values, variances = cells.means.flatten(), cells.errors.flatten() ** 2
    for _ in range(STEPS):
        mean, variance = _cell_posteriors(groups, hyper, values, variances)[:, counted]
        y, w = values[counted], 1 / variances[counted]

        # The exact posterior is the normal one, with the exact likelihood in place of the working one.
        reach = REACH * np.sqrt(variance)
        low, high = (
            np.minimum(mean, scale.largest_value) - reach,
            np.minimum(mean + reach, scale.largest_value),
        )
        x = (low + high) / 2 + NODES * (high - low) / 2
        shares = scale.log_likelihood(x, events, totals) + (w * (x - y) ** 2 - (x - mean) ** 2 / variance) / 2
        shares += np.log(NODE_WEIGHTS)
        likelihood.normalise(shares)
        exact_mean = (shares * x).sum(axis=0)
        exact_variance = (shares * (x - exact_mean) ** 2).sum(axis=0)

        new_w = np.maximum(w + DAMPING * (1 / exact_variance - 1 / variance), LEAST_PRECISION)
        pull = w * (y - exact_mean) + DAMPING * (exact_mean - mean) / variance
        values[counted], variances[counted] = exact_mean + pull / new_w, 1 / new_w
    return model.contrasts.with_cells(values[originals], np.sqrt(variances)[originals])


def _cell_posteriors(
    groups: list[_LinearModel], hyper: likelihood.Hyperparameters, values: Floats, variances: Floats
) -> Floats:
    """Return the normal posterior mean and variance, (2, 4K), of each cell's true value.

    Each study's level has a flat prior, and the coefficients are integrated out by generalised least squares.
    """
    model = hyper.model
    information = hyper.prior_precision.copy()
    score = information @ [prior.mean for prior in model.coefficients.values()]
    solved = []
    for group in groups:
        D, X = group.D, group.X
        W = np.linalg.inv(group.between + D * variances[group.cells][:, None] @ D.mT)
        y, WX = np.matvec(D, values[group.cells]) - group.shifts, W @ X
        information += (X.mT @ WX).sum(axis=0)
        score += np.matvec(WX.mT, y).sum(axis=0)
        solved.append((y, D.mT @ W))
    covariance, posteriors = np.linalg.inv(information), np.empty((2, len(values)))
    for group, (y, DW) in zip(groups, solved, strict=True):
        noise, through_b = variances[group.cells], DW @ group.X
        precision = np.vecdot(DW, group.D.mT) - np.vecdot(through_b @ covariance, through_b)
        posteriors[0, group.cells] = values[group.cells] - noise * np.matvec(
            DW, y - group.X @ (covariance @ score)
        )
        posteriors[1, group.cells] = noise - noise**2 * precision
    return posteriors
