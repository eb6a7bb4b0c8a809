"""The posterior of the locations b, given all the other parameters. Draws run along the last axis.

Normal blocks make it normal, by generalised least squares. Ratios and Student-t effects bend it a little, so
that this normal is then a guide, and `log_density` has the last word.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from metadid_core.model.arrays import Draws, Floats
from metadid_core.model.batches import Batch
from metadid_core.model.likelihood import MIXING_STEPS, NODES, Density, Shape
from metadid_core.model.model import Model
from metadid_core.model.population import BETA
from metadid_core.model.readings import TREND
from metadid_core.model.regression import GAP
from metadid_core.model.triangles import dot, places

REWEIGHTINGS = 3
# Entries of V × draws in one pass: few enough to stay in the processor's cache, so memory does not grow with N.
PASS = 120_000


@dataclass(frozen=True, eq=False)
class LeastSquares:
    """What the regression needs of the data. Moments are [X y]ᵀ V⁻¹ [X y], so (P + 1) square."""

    model: Model

    @cached_property
    def prior(self) -> Floats:
        """The moments of the locations' priors, but for that of the gap, which depends on the spreads."""
        mean, sd = np.array([(prior.mean, prior.sd) for prior in self.model.locations.values()]).T
        rows = np.column_stack([np.eye(len(mean)), mean]) / sd[:, None]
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
    def jacobian(self) -> Floats:
        """Near that guess w, a ratio's Jacobian acts as a reading 2w − 1 of μβ, with standard error w."""
        blocks, w = self.model.blocks, self.divisors
        rows = np.column_stack([blocks.means[:, BETA], 2 * w - 1]) / w[:, None]
        return rows.T * blocks.divided.sum(axis=1) @ rows

    @cached_property
    def products(self) -> dict[Batch, Floats]:
        """The matrices that turn the entries of each batch's V⁻¹ into its moments, (P + 1, P + 1, T, k)."""
        products = {}
        for batch in self.model.blocks.batches:
            table, (i, j) = np.dstack([batch.X, batch.y]).transpose(2, 0, 1), batch.pairs
            half = table[:, None, i] * table[None, :, j] / (1 + (i == j))[:, None]
            products[batch] = np.ascontiguousarray(half + half.swapaxes(0, 1))
        return products

    def moments(self, batch: Batch, shape: Shape, precision: Floats) -> Floats:
        if shape.multipliers is None:
            return _contract(self.products[batch], precision)
        table = (
            np.dstack([batch.X, batch.y]).transpose(2, 0, 1)[..., None].repeat(precision.shape[-1], axis=-1)
        )
        table[: len(self.model.regression.coefficients)] *= shape.multipliers[batch.rows]
        pulled = np.einsum("ijkn,pjkn->pikn", precision[places(len(batch.y))], table)
        return np.einsum("pikn,qikn->pqn", table, pulled)

    @cached_property
    def _pass_size(self) -> int:
        tails = len(MIXING_STEPS) if "nu" in self.model.shapes else 0
        widths = (
            batch.S.size * (len(NODES) if batch.is_ratio else 1) + tails * len(batch.blocks)
            for batch in self.model.blocks.batches
        )
        return max(PASS // (max(widths) + self.prior.size), 16)

    def passes(self, count: int) -> list[slice]:
        """So many draws, in parts of a good size."""
        return [slice(start, start + self._pass_size) for start in range(0, count, self._pass_size)]


class Conditional:
    """The guide is Normal(center, (root rootᵀ)⁻¹)."""

    def __init__(self, squares: LeastSquares, draws: Draws) -> None:
        model, shape = squares.model, Shape(squares.model, draws)
        self._moments, self._log_determinant = squares.prior[:, :, None], np.zeros(())
        if GAP in model.locations:
            gap = np.diag([name == GAP for name in (*model.locations, None)])
            self._moments = self._moments + gap[:, :, None] / shape.gap_sd**2
            self._log_determinant = 2 * np.log(shape.gap_sd)

        self._bent: list[Density] = []
        for batch in model.blocks.batches:
            guide = Density(
                batch, shape, np.where(batch.divided[:, None], squares.divisors[batch.rows], 1)[..., None]
            )
            if shape.tails or batch.is_ratio:
                self._bent.append(guide)
            else:
                self._moments = self._moments + squares.moments(batch, shape, guide.precision.entries)
                self._log_determinant = self._log_determinant + guide.precision.log_determinant.sum(axis=0)

        for again in range(1 + REWEIGHTINGS if shape.tails else 1):
            moments = self._moments + squares.jacobian[:, :, None]
            for guide in self._bent:
                entries = self._outliers_discounted(guide) if again else guide.precision.entries
                moments = moments + squares.moments(guide.batch, shape, entries)
            root = _cholesky(moments[:, :-1])
            self.root = root[:-1]
            self.center = backward(self.root, root[-1])

    def along(self, c: Floats) -> tuple[Floats, Floats, Floats]:
        """The guide's mean and SD of the sum c · b, and the way that the locations move with one SD of it."""
        half = forward(self.root, c)
        sd = np.sqrt((half**2).sum(axis=0))
        return (c * self.center).sum(axis=0), sd, backward(self.root, half / sd)

    def log_density(self, locations: Floats) -> Floats:
        """The likelihood and the locations' priors, up to a constant."""
        weights = np.vstack([-locations, np.ones(locations.shape[1])])
        density = -0.5 * (
            ((self._moments * weights).sum(axis=1) * weights).sum(axis=0) + self._log_determinant
        )
        for guide in self._bent:
            own = Density.at(guide.batch, guide.shape, locations) if guide.batch.is_ratio else guide
            density += own.log(locations).sum(axis=0)
        return density

    def _outliers_discounted(self, guide: Density) -> Floats:
        """The precision's entries, with each study's effect weighted as a Student-t weights it."""
        pull, information, nu = guide.tails.pull, guide.tails.information, guide.shape.draws["nu"]
        weight = (nu + 1) / (nu + dot(guide.residual(self.center), pull) ** 2 / information)
        i, j = guide.batch.pairs
        return guide.precision.entries - pull[i] * pull[j] * ((1 - weight) / information)


def _contract(products: Floats, precision: Floats) -> Floats:
    flat = precision.reshape(-1, precision.shape[-1])
    return (products.reshape(-1, len(flat)) @ flat).reshape(*products.shape[:2], -1)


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
        x[i] = (b[i] - (root[i, :i] * x[:i]).sum(axis=0)) / root[i, i]
    return x


def backward(root: Floats, b: Floats) -> Floats:
    """Solve rootᵀ · x = b, which is the same problem with the rows in reverse."""
    return forward(root.swapaxes(0, 1)[::-1, ::-1], b[::-1])[::-1]
