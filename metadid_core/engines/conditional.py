"""The posterior of the locations b, given all the other parameters. Draws run along the last axis.

Normal blocks make it normal, by generalised least squares. Ratios and Student-t effects bend it a little, so
that this normal is then a guide, and `log_density` has the last word.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from metadid_core.model.arrays import Draws, Floats
from metadid_core.model.blocks import Batch
from metadid_core.model.likelihood import Precision, Shape, batch_log_likelihood, covariance, dot, expected
from metadid_core.model.model import Model
from metadid_core.model.population import BETA, THETA
from metadid_core.model.readings import TREND

REWEIGHTINGS = 3
# Readings × draws in one pass: few enough to stay in the processor's cache, so memory does not grow with N.
PASS = 65_000


@dataclass(frozen=True, eq=False)
class LeastSquares:
    """What the regression needs of the data. Moments are [X y]ᵀ V⁻¹ [X y], so (P + 1) square."""

    model: Model

    @cached_property
    def prior(self) -> Floats:
        """The moments of the locations' priors."""
        mean, sd = np.array([(prior.mean, prior.sd) for prior in self.model.locations.values()]).T
        rows = np.column_stack([np.eye(len(mean)), mean]) / sd[:, None]
        return rows.T @ rows

    @cached_property
    def divisors(self) -> Floats:
        """A first guess at each study's 1 + μβ, from the trends that were seen."""
        blocks = self.model.blocks
        pools, seen = blocks.means[:, BETA], blocks.seen[:, TREND]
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
        products = self.products[batch]
        if shape.multipliers is None:
            return _contract(products, precision)
        count, m = len(self.model.regression.coefficients), shape.multipliers[batch.studies]
        moments = _contract(products, precision)
        moments[:count, :count] = _contract(products[:count, :count], precision * m**2)
        moments[:count, count:] = _contract(products[:count, count:], precision * m)
        moments[count:, :count] = moments[:count, count:].swapaxes(0, 1)
        return moments

    def passes(self, count: int) -> list[slice]:
        """So many draws, in parts of a good size."""
        width = self.model.blocks.seen.sum() * (4 if "nu" in self.model.shapes else 1) + self.prior.size
        size = max(PASS // int(width), 16)
        return [slice(start, start + size) for start in range(0, count, size)]


class Conditional:
    """The guide is Normal(center, (root rootᵀ)⁻¹)."""

    def __init__(self, squares: LeastSquares, draws: Draws) -> None:
        self._shape = shape = Shape(squares.model, draws)
        self._moments, self._log_determinant = squares.prior[:, :, None], np.zeros(())
        self._bent: dict[Batch, Precision] = {}
        for batch in squares.model.blocks.batches:
            precision = Precision(covariance(batch, shape, squares.divisors[batch.studies, None]))
            if shape.tails or batch.is_ratio:
                self._bent[batch] = precision
            else:
                self._moments = self._moments + squares.moments(batch, shape, precision.entries)
                self._log_determinant = self._log_determinant + precision.log_determinant.sum(axis=0)

        for again in range(1 + REWEIGHTINGS if shape.tails else 1):
            moments = self._moments + squares.jacobian[:, :, None]
            for batch, precision in self._bent.items():
                entries = self._outliers_discounted(batch, precision) if again else precision.entries
                moments = moments + squares.moments(batch, shape, entries)
            root = _cholesky(moments[:, :-1])
            self.root = root[:-1]
            self.center = backward(self.root, root[-1])

    def log_density(self, locations: Floats) -> Floats:
        """The likelihood and the locations' priors, up to a constant."""
        weights = np.vstack([-locations, np.ones(locations.shape[1])])
        density = -0.5 * (
            ((self._moments * weights).sum(axis=1) * weights).sum(axis=0) + self._log_determinant
        )
        for batch in self._bent:
            density += batch_log_likelihood(batch, self._shape, locations).sum(axis=0)
        return density

    def _outliers_discounted(self, batch: Batch, precision: Precision) -> Floats:
        """The precision's entries, with each study's effect weighted as a Student-t weights it."""
        effect, nu = batch.Z[:, :, THETA, None], self._shape.draws["nu"]
        pull = np.array(precision.times(effect))
        information = dot(effect, pull)
        score = dot(batch.y[:, :, None] - expected(batch, self._shape, self.center), pull)
        weight = (nu + 1) / (nu + score**2 / information)
        return precision.entries - pull[batch.pairs[0]] * pull[batch.pairs[1]] * ((1 - weight) / information)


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
