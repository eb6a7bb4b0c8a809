"""The posterior of the locations b, given all the other parameters. Draws run along the last axis.

Normal blocks make it normal, by generalised least squares. Ratios and Student-t effects bend it a little, so
that this normal is then a guide, and `log_density` has the last word.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from metadid_core.model.arrays import Draws, Floats, Indices
from metadid_core.model.batches import Batch
from metadid_core.model.likelihood import MIXING_STEPS, NODES, Density, Shape
from metadid_core.model.model import Model
from metadid_core.model.population import BETA
from metadid_core.model.readings import TREND
from metadid_core.model.regression import GAP
from metadid_core.model.triangles import dot, outer, places

REWEIGHTINGS = 3
# Entries of V × draws in one pass: few enough to stay in the processor's cache, so memory does not grow with N.
PASS = 80_000


@dataclass(frozen=True, eq=False)
class LeastSquares:
    """What the regression needs of the data. Moments are [X y]ᵀ V⁻¹ [X y], so (P + 1) square."""

    model: Model

    @cached_property
    def prior(self) -> Floats:
        """The moments of the locations' priors, but for that of the gap, which depends on the spreads."""
        mean, sd = np.array([(prior.mean, prior.sd) for prior in self.model.locations.values()]).T
        rows = self.model.prior_whitening @ (np.column_stack([np.eye(len(mean)), mean]) / sd[:, None])
        rows = rows[[name != GAP for name in self.model.locations]]
        return rows.T @ rows

    @cached_property
    def divisors(self) -> Floats:
        """A first guess at each row's 1 + μβ, from the trends that were seen."""
        blocks, population = self.model.blocks, self.model.population
        pools, seen = (
            np.equal.outer(population.trend_pool, range(len(population.pools))),
            blocks.seen[:, TREND],
        )
        trends = blocks.readings[seen, TREND] @ pools[seen] / np.maximum(pools[seen].sum(axis=0), 1)
        return np.maximum(1 + pools @ trends, 0.2)

    @cached_property
    def guide_divisors(self) -> dict[Batch, Floats]:
        """That guess for each batch's ratios, and 1 for its other readings, (R, k, 1)."""
        return {
            batch: np.where(batch.divided[:, None], self.divisors[batch.rows], 1)[..., None]
            for batch in self.model.blocks.batches
        }

    @cached_property
    def jacobian(self) -> Floats:
        """Near that guess w, a ratio's Jacobian acts as a reading 2w − 1 of μβ, with standard error w."""
        blocks, w = self.model.blocks, self.divisors
        rows = np.column_stack([blocks.means[:, BETA], 2 * w - 1]) / w[:, None]
        return rows.T * blocks.divided.sum(axis=1) @ rows

    @cached_property
    def _pairs(self) -> tuple[Indices, ...]:
        """The row and the column of each entry in the moments' lower triangle."""
        return np.nonzero(np.tri(len(self.prior)))

    @cached_property
    def _products(self) -> dict[Batch, Floats]:
        """What each entry of a batch's V⁻¹ adds to each of those, (3, M, T, k): in all, and from either side of
        V's diagonal.
        """
        products, (p, q) = {}, np.array(self._pairs)[..., None]
        for batch in self.model.blocks.batches:
            table, (i, j) = np.dstack([batch.X, batch.y]).transpose(2, 0, 1), batch.pairs
            below, above = table[p, i] * table[q, j], table[p, j] * table[q, i] * (i != j)[:, None]
            products[batch] = np.array([below + above, below, above])
        return products

    def moments(self, batch: Batch, shape: Shape, precision: Floats) -> Floats:
        products, below, above = self._products[batch]
        moments = _contract(products, precision)
        if shape.multipliers is not None:  # They scale the effect's columns of X, which come first.
            both, some = np.array(self._pairs) < len(self.model.regression.coefficients)
            first, second = (shape.multipliers[batch.rows[readings]] for readings in batch.pairs)
            one, by_second = some & ~both, precision * second
            moments[one] = _contract(below[one], by_second) + _contract(above[one], precision * first)
            moments[both] = _contract(products[both], by_second * first)
        return moments[places(len(self.prior))]

    @cached_property
    def _pass_size(self) -> int:
        tails = len(MIXING_STEPS) if "nu" in self.model.shapes else 0
        width = self.prior.size + max(
            batch.S.size * (len(NODES) if batch.is_ratio else 1) + tails * len(batch.blocks)
            for batch in self.model.blocks.batches
        )
        return max(PASS // width, min(2 * PASS // width, 64), 16)  # since NumPy is slow along short rows

    def passes(self, count: int) -> list[slice]:
        """So many draws, in equal parts of about a good size."""
        size = math.ceil(count / max(round(count / self._pass_size), 1))
        return [slice(start, start + size) for start in range(0, count, size)]


class Conditional:
    """The guide is normal, with precision root rootᵀ."""

    def __init__(self, squares: LeastSquares, draws: Draws) -> None:
        model, shape = squares.model, Shape(squares.model, draws)
        self._moments = squares.prior[:, :, None].repeat(shape.root.shape[-1], axis=-1)
        self._log_determinant = np.zeros(())
        if GAP in model.locations:
            gap = list(model.locations).index(GAP)
            self._moments[gap, gap] += 1 / shape.gap_sd**2
            self._log_determinant = 2 * np.log(shape.gap_sd)

        self._bent: list[Density] = []
        for batch in model.blocks.batches:
            guide = Density(batch, shape, squares.guide_divisors[batch])
            if shape.tails or batch.is_ratio:
                self._bent.append(guide)
            else:
                self._moments += squares.moments(batch, shape, guide.precision.entries)
                self._log_determinant = self._log_determinant + guide.precision.log_determinant.sum(axis=0)

        for again in range(1 + REWEIGHTINGS if shape.tails else 1):
            moments = self._moments + squares.jacobian[:, :, None]
            for guide in self._bent:
                entries = self._outliers_discounted(guide) if again else guide.precision.entries
                moments += squares.moments(guide.batch, shape, entries)
            root = _cholesky(moments[:, :-1])
            self.root, self._whitened = root[:-1], root[-1]
        self._squared = moments[-1, -1]

    def of_sum(self, c: Floats) -> tuple[Floats, Floats]:
        """The guide's mean and SD of the sum c · b."""
        half = forward(self.root, c)
        return dot(half, self._whitened), np.sqrt(dot(half, half))

    def covariance_with(self, c: Floats) -> Floats:
        """Of each location with the sum c · b."""
        return backward(self.root, forward(self.root, c))

    def locations(self, scores: Floats | float) -> Floats:
        """Those at these standard scores of the guide. At 0 they are its centre."""
        return backward(self.root, self._whitened + scores)

    def log_evidence(self) -> Floats:
        """The log likelihood with the locations integrated out, up to a constant, as the guide has it."""
        misfit = self._squared - dot(self._whitened, self._whitened)
        bent = sum(guide.precision.log_determinant.sum(axis=0) for guide in self._bent)
        return self.log_volume - 0.5 * (misfit + self._log_determinant + bent)

    @property
    def log_volume(self) -> Floats:
        """Of the locations that a unit cube of scores covers."""
        return -np.log(np.diagonal(self.root).T).sum(axis=0)

    def log_density(self, locations: Floats) -> Floats:
        """The likelihood and the locations' priors, up to a constant."""
        weights = np.vstack([-locations, np.ones(locations.shape[1])])
        density = -0.5 * (np.einsum("pqn,pn,qn->n", self._moments, weights, weights) + self._log_determinant)
        for guide in self._bent:
            own = Density.at(guide.batch, guide.shape, locations) if guide.batch.is_ratio else guide
            density += own.log(locations).sum(axis=0)
        return density

    def _outliers_discounted(self, guide: Density) -> Floats:
        """The precision's entries, with each study's effect weighted as a Student-t weights it."""
        pull, information, nu = guide.tails.pull, guide.tails.information, guide.shape.draws["nu"]
        weight = (nu + 1) / (nu + dot(guide.residual(self.locations(0)), pull) ** 2 / information)
        return guide.precision.entries - outer(pull) * ((1 - weight) / information)


def _contract(products: Floats, precision: Floats) -> Floats:
    flat = precision.reshape(-1, precision.shape[-1])
    return products.reshape(-1, len(flat)) @ flat


# LAPACK takes one matrix at a time and stops at the first bad one. These take all N, (P, P, N), at once.


def _cholesky(matrix: Floats) -> Floats:
    """Rows below the square come out solved against the root."""
    root = np.zeros_like(matrix)
    for j in range(matrix.shape[1]):
        column = matrix[j:, j] - np.einsum("ikn,kn->in", root[j:, :j], root[j, :j])
        root[j:, j] = column / np.sqrt(column[0])
    return root


def forward(root: Floats, b: Floats) -> Floats:
    """Solve root · x = b for a lower triangular root."""
    x = np.empty(root.shape[1:])
    for i in range(len(b)):
        x[i] = (b[i] - dot(root[i, :i], x[:i])) / root[i, i]
    return x


def backward(root: Floats, b: Floats) -> Floats:
    """Solve rootᵀ · x = b, which is the same problem with the rows in reverse."""
    return forward(root.swapaxes(0, 1)[::-1, ::-1], b[::-1])[::-1]
