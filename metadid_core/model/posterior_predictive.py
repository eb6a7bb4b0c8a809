"""Simulation from the fitted model: replicated studies, and each row's true values. Arrays are (N, K, ...)."""

import numpy as np

from metadid_core.model.arrays import Draws, Floats, Indices
from metadid_core.model.contrasts import BASELINE_DIFFERENCE, EFFECT
from metadid_core.model.likelihood import BlockDensity, Hyperparameters, RatioDensity, student_mixture
from metadid_core.model.model import Model
from metadid_core.model.packed_matrices import places, precision_of
from metadid_core.model.random_effects import BETA, GAMMA, OVERDISPERSION, THETA


def thinned(draws: Draws, count: int) -> dict[str, Floats]:
    """Keep at most `count` evenly spaced draws."""
    total = len(draws["treatment_effect_mean"])
    kept = np.linspace(0, total - 1, min(count, total)).astype(int)
    return {name: values[kept] for name, values in draws.items()}


def mean_values(model: Model, draws: Draws) -> Floats:
    """The expected θ, β, γ and baseline of each row, (N, K, L)."""
    means = (model.blocks.means @ _locations(model, draws)).transpose(2, 0, 1)
    means[..., THETA] *= model.regression.multiplier(draws).T
    return means + model.blocks.shifts


def effect_evidence(model: Model, medians: Draws, *, as_pooled: bool = False) -> tuple[Floats, Floats]:
    """Return each row's effect at face value less its biases, and the variance of that around its mean, each (K,).

    A row that needs no correction keeps its face value. A bias that the row does not measure is taken at its mean.
    With `as_pooled`, the effect is also adjusted by the row's other contrasts, as it is when the model pools it.
    """
    blocks, (means,) = model.blocks, mean_values(model, medians)
    divisors = np.where(blocks.divided, 1 + means[:, BETA, None], 1)
    V = blocks.S * divisors[:, :, None] * divisors[:, None, :]
    V += blocks.Z @ Hyperparameters(model, medians).G[..., 0] @ blocks.Z.mT
    if blocks.overdispersed:
        V += medians[OVERDISPERSION] ** 2 * model.contrasts.overdispersion(np.c_[: len(V)])
    # Regression to the mean is corrected by the row's own baseline difference, if it has one.
    weights, on_imbalance = np.eye(3)[[EFFECT] * len(V)], blocks.loadings[..., GAMMA]
    weights[:, BASELINE_DIFFERENCE] = -on_imbalance[:, EFFECT] * on_imbalance[:, BASELINE_DIFFERENCE]
    if as_pooled:
        pull = np.linalg.solve(V, blocks.loadings[..., THETA, None])[..., 0]
        weights = pull / np.vecdot(pull, blocks.loadings[..., THETA])[:, None]
    means[:, THETA] = 0
    corrected = blocks.observed - blocks.offsets - np.matvec(blocks.loadings, means)
    return np.vecdot(weights, corrected), np.vecdot(weights, np.matvec(V, weights))


def replicate(model: Model, draws: Draws, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Simulate new studies with the same designs, sizes and covariates. Returns their true values and their
    contrasts.
    """
    blocks, block, means = model.blocks, model.grouping.block, mean_values(model, draws)
    inflation = np.ones((len(means), len(model.grouping.members)))
    if "nu" in draws:
        inflation = draws["nu"][:, None] / rng.chisquare(draws["nu"][:, None], inflation.shape)
    sources = _Sources(model, Hyperparameters(model, draws), inflation)
    values = means + sources.draw(rng)
    for _ in range(20):  # a ratio exists only where its divisor is positive
        if not (impossible := blocks.divided.any(axis=1) & (values[..., BETA] <= -1)).any():
            break
        again = _totals(impossible * 1.0, block) > 0
        values[again] = (means + sources.draw(rng))[again]
    contrasts, trend = np.matvec(blocks.loadings, values) + blocks.offsets, values[..., BETA, None]
    contrasts = np.where(
        blocks.divided, (contrasts - blocks.loadings[..., BETA] * trend) / (1 + trend), contrasts
    )
    if blocks.overdispersed:
        cells = model.contrasts.cells
        extra = rng.standard_normal((len(means), cells.means.size))[:, cells.originals] * ~np.isnan(
            cells.counts[0]
        )
        contrasts += np.matvec(model.contrasts.slopes, extra) * draws[OVERDISPERSION][:, None, None]
    return values, (contrasts + _sampling_errors(model, len(means), rng)) * blocks.seen


def draw_study_values(model: Model, draws: Draws, rng: np.random.Generator) -> Floats:
    """Draw each row's true θ, β and γ from their posterior, (N, K, L). A value that the row lacks is 0.

    Values are simulated from the population, then corrected by regression on the gap between the simulated and
    the observed contrasts.
    """
    hyper, coefficients = Hyperparameters(model, draws), _locations(model, draws)
    means = mean_values(model, draws)
    densities = [BlockDensity.at(batch, hyper, coefficients) for batch in model.blocks.batches]
    inflation = np.ones((len(means), len(model.grouping.members)))
    for density in densities if hyper.tails else ():
        inflation[:, density.batch.blocks] = _draw_inflation(density, coefficients, rng)
    sources = _Sources(model, hyper, inflation)

    simulated, pulls = sources.draw(rng), np.zeros(means.shape[1::-1] + means.shape[2:])
    for density in densities:
        batch, V, (i, j) = density.batch, density.V, density.batch.pairs
        root = np.linalg.cholesky(batch.S.T[:, places(len(batch.y))])
        errors = (root @ rng.standard_normal((*root.shape[:2], len(means)))).swapaxes(0, 1) * density.divisors
        if batch.DD is not None:
            extra = _correlated_normals(batch.DD.T[:, places(len(batch.y))], len(means), rng)
            errors += extra.T * draws[OVERDISPERSION]
        own = np.einsum(
            "rkl,nrkl->rkn", batch.Z, simulated[:, batch.rows] * model.blocks.departures[batch.rows]
        )
        added = hyper.root[THETA, THETA] ** 2 * hyper.shares[THETA] * (inflation[:, batch.blocks].T - 1)
        V = V + added * (batch.Z[i, :, THETA] * batch.Z[j, :, THETA])[..., None]
        precision, residual = precision_of(V), density.residual(coefficients)
        pull = precision.times(residual - own - errors)
        if batch.is_ratio:  # every value moves with the ratios' trend, which the normal block puts too low
            ratios = RatioDensity(density, residual, V, precision)
            pull -= ratios.tilt * ratios.gains
            np.add.at(
                pulls[..., BETA], batch.rows[batch.divided], ratios.tilt / ratios.spread / batch.divided.sum()
            )
        np.add.at(pulls, batch.rows, pull[..., None] * batch.Z[:, :, None])
    return means + simulated + sources.covariance_times(pulls.swapaxes(0, 1))


class _Sources:
    """The independent normal variables behind the rows' random effects, which are `Hyperparameters.root` times these.

    Each has a part common to the study and a part common to the rows that share that value. `inflation`, (N, B),
    widens the study's part of the effect under a Student-t.
    """

    def __init__(self, model: Model, hyper: Hyperparameters, inflation: Floats) -> None:
        grouping = model.grouping
        self._root, self._departures = hyper.root.transpose(2, 0, 1), model.blocks.departures
        self._block = grouping.block
        self._owners = [np.arange(len(grouping.block)), grouping.trend, grouping.start, grouping.start]
        self._own = 1 - hyper.shares.T[:, None]
        self._common = np.repeat(hyper.shares.T[:, None], len(grouping.block), axis=1)
        self._common[..., THETA] *= inflation[:, grouping.block]

    def draw(self, rng: np.random.Generator) -> Floats:
        """Simulate every row's random effects, (N, K, L)."""
        common, own = rng.standard_normal((2, *self._common.shape))
        own = np.dstack([own[:, owner, value] for value, owner in enumerate(self._owners)])
        sources = np.sqrt(self._common) * common[:, self._block] + np.sqrt(self._own) * own
        return sources @ self._root.mT * self._departures

    def covariance_times(self, pulls: Floats) -> Floats:
        """Multiply `pulls` by the covariance G of all the rows of each study."""
        pulls = pulls @ self._root
        own = np.dstack([_totals(pulls[..., value], owner) for value, owner in enumerate(self._owners)])
        return (
            (self._common * _totals(pulls, self._block) + self._own * own) @ self._root.mT * self._departures
        )


def _draw_inflation(density: BlockDensity, coefficients: Floats, rng: np.random.Generator) -> Floats:
    """Draw which normal of the Student-t mixture each study's effect came from, and return its variance factor, (N,
    k).
    """
    below = density.tails.weigh(density.residual(coefficients))[1].cumsum(axis=0)
    chosen = (below[:-1] < below[-1] * rng.random(below.shape[1:])).sum(axis=0)
    return np.take_along_axis(student_mixture(density.hyper.draws["nu"])[0], chosen, 0).T


def _sampling_errors(model: Model, count: int, rng: np.random.Generator) -> Floats:
    """Simulate the contrasts' sampling errors, (N, K, 3)."""
    errors, members = np.empty((count, *model.blocks.seen.shape)), model.grouping.members
    for size in sorted(set(map(len, members))):
        rows = np.array([own for own in members if len(own) == size])
        covariance = model.contrasts.joint_covariance(rows, model.blocks.rho)
        errors[:, rows] = _correlated_normals(covariance, count, rng).reshape(count, *rows.shape, 3)
    return errors


def _correlated_normals(covariance: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Draw normals, (count, k, R), with these covariances, (k, R, R). Eigenvalues allow for singular ones."""
    variances, axes = np.linalg.eigh(covariance)
    return np.matvec(axes, np.sqrt(np.maximum(variances, 0)) * rng.standard_normal((count, *variances.shape)))


def _totals(values: Floats, labels: Indices) -> Floats:
    """For each row, the sum of `values` over the rows with the same label."""
    totals = np.zeros_like(values)
    np.add.at(totals.swapaxes(0, 1), labels, values.swapaxes(0, 1))
    return totals[:, labels]


def _locations(model: Model, draws: Draws) -> Floats:
    """The draws of the coefficients as one array, (P, N)."""
    return np.array([draws[name] for name in model.coefficients])
