"""Each study as a block, y ~ Normal(X b, S + Z G Zᵀ). Here designs and options become numbers.

b holds the locations: the coefficients of the mean effect, then the pools' means. G is the covariance of a
study's own values about their means.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from metadid_core.model.arrays import Flags, Floats, Indices
from metadid_core.model.borrowing import Borrowing
from metadid_core.model.first_release import links_both_directions
from metadid_core.model.population import BETA, NO_POOL, THETA, Population
from metadid_core.model.readings import EFFECT, Readings
from metadid_core.model.regression import Regression
from metadid_core.model.settings import Settings
from metadid_core.studies.study import Design, Study

_CONTROLLED = ((1, 0, 0, 0), (0, 1, 0, 0), (0, 0, 1, 0))
#: What the effect, trend and start readings estimate, in terms of θ, β, γ and the baseline.
LOADINGS: dict[Design, tuple[tuple[int, ...], ...]] = {
    "did": _CONTROLLED,
    "did_change": _CONTROLLED,
    "rct": ((1, 0, 1, 0), (0, 0, 0, 0), (0, 0, 0, 0)),
    "pp": ((1, 1, 0, 0), (0, 0, 0, 0), (0, 0, 0, 1)),
}


@dataclass(frozen=True, eq=False)
class Batch:
    """Blocks of one shape, without their padding and with readings first, so that they are computed together."""

    studies: Indices  # (k,)
    y: Floats  # (R, k)
    X: Floats  # (R, k, P)
    Z: Floats  # (R, k, L)
    S: Floats  # (T, k): the lower triangle, in the order of `pairs`
    pairs: tuple[Indices, Indices]  # the row and column of each of those T entries
    divided: Flags  # (R,)
    trend_X: Floats  # (k, P): each study's mean trend in terms of b

    @cached_property
    def is_ratio(self) -> bool:
        return bool(self.divided.any())

    @cached_property
    def ZZ(self) -> Floats:
        """The matrix that turns the entries of G into those of Z G Zᵀ, (T·k, L²)."""
        rows, columns = self.pairs
        return (self.Z[rows, :, :, None] * self.Z[columns, :, None, :]).reshape(self.S.size, -1)


@dataclass(frozen=True, eq=False)
class Blocks:
    """Padded to one length: a reading that is not seen is 0, has variance 1 and loads on nothing.

    A study's own values are `means` b + `shifts` + `departures` ∘ u, where u ~ Normal(0, G).
    """

    readings: Floats  # (K, R)
    seen: Flags  # (K, R)
    S: Floats  # (K, R, R)
    loadings: Floats  # (K, R, L): of each reading on the study's own values
    divided: Flags  # (K, R): the ratios, which are divided by 1 + β
    means: Floats  # (K, L, P)
    shifts: Floats  # (K, L)
    departures: Floats  # (K, L): 0 for a value that the study does not have

    @cached_property
    def y(self) -> Floats:
        return self.readings - np.matvec(self.loadings, self.shifts)

    @cached_property
    def X(self) -> Floats:
        return self.loadings @ self.means

    @cached_property
    def Z(self) -> Floats:
        return self.loadings * self.departures[:, None]

    @cached_property
    def batches(self) -> list[Batch]:
        alike: dict[bytes, list[int]] = {}
        for study, shape in enumerate(np.hstack([self.seen, self.divided])):
            alike.setdefault(shape.tobytes(), []).append(study)
        return [self._batch(np.array(studies)) for studies in alike.values()]

    def _batch(self, studies: Indices) -> Batch:
        seen = np.flatnonzero(self.seen[studies[0]])[:, None]
        rows, columns = np.nonzero(np.tri(len(seen)))
        y, X, Z = (values[studies, seen] for values in (self.y, self.X, self.Z))
        S, divided = self.S[studies, seen[rows], seen[columns]], self.divided[studies[0], seen[:, 0]]
        return Batch(studies, y, X, Z, S, (rows, columns), divided, self.means[studies, BETA])


def build_blocks(
    studies: Sequence[Study],
    settings: Settings,
    readings: Readings,
    regression: Regression,
    population: Population,
    signs: Floats,
    rho: float,
) -> Blocks:
    designs = np.array([study.design for study in studies])
    has = population.pool_of != NO_POOL
    has[:, THETA] = True
    loadings = np.array([LOADINGS[study.design] for study in studies], float)
    loadings *= readings.seen[:, :, None] & has[:, None]

    # y = (θ + γ)/(1 + β) + e is y = θ + γ − yβ + e·(1 + β).
    divided = np.zeros_like(readings.seen)
    divided[:, EFFECT] = ratio = (designs == "rct") & has[:, BETA]
    loadings[ratio, EFFECT, BETA] = -readings.values[ratio, EFFECT]

    count = len(regression.coefficients)
    means = np.zeros((*has.shape, count + len(population.pools)))
    means[:, THETA, :count] = signs[:, None] * regression.design
    means[:, :, count:] = population.pool_of[:, :, None] == np.arange(len(population.pools))

    shifts = np.zeros(has.shape)
    shifts[:, BETA] = settings.pp_trend_shift * signs * ((designs == "pp") & has[:, BETA])

    departures = has.astype(float)
    if settings.first_release_model and links_both_directions(Borrowing(studies, settings)):
        departures[:, THETA] = signs  # which reverses the correlation where lower is better

    S = readings.covariance(rho)
    return Blocks(readings.values, readings.seen, S, loadings, divided, means, shifts, departures)
