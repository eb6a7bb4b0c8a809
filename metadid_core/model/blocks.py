"""Each study as a block, y ~ Normal(X b, S + Z G Zᵀ), as in "One likelihood" in docs/model.md.

This is where designs and options become numbers. b holds the coefficients: those of the mean effect, the mean
trends and imbalances, and the slopes of the mean trend. G is the covariance of the rows' random effects.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from metadid_core.model.arrays import Flags, Floats, Indices
from metadid_core.model.batches import Batch, given_idle
from metadid_core.model.population import BETA, NO_POOL, THETA, Population
from metadid_core.model.readings import EFFECT, Readings
from metadid_core.model.regression import Regression
from metadid_core.model.settings import Settings
from metadid_core.model.ties import Ties
from metadid_core.studies.study import Study


@dataclass(frozen=True, eq=False)
class Blocks:
    """The arrays of the likelihood for every row. A contrast that a row lacks is 0, has variance 1 and loads on
    nothing.

    A row's true θ, β and γ are `means` b + `shifts` + `departures` ∘ u, where u ~ Normal(0, G).
    """

    taken: Readings
    rho: float  # stands in for the missing correlations
    ties: Ties
    loadings: Floats  # (K, 3, L): of each reading on the row's own values
    divided: Flags  # (K, 3): the ratios, which are divided by 1 + β
    means: Floats  # (K, L, P)
    shifts: Floats  # (K, L)
    departures: Floats  # (K, L): 0 for a value that the row does not have

    @property
    def readings(self) -> Floats:
        """The observed contrasts, (K, 3)."""
        return self.taken.values

    @property
    def seen(self) -> Flags:
        """Which contrasts each row has, (K, 3)."""
        return self.taken.seen

    @cached_property
    def S(self) -> Floats:
        """The sampling covariance of each row's own contrasts, (K, 3, 3)."""
        return self.taken.covariance(self.rho)

    @cached_property
    def y(self) -> Floats:
        """The observed contrasts less any fixed shifts, (K, 3)."""
        return self.readings - np.matvec(self.loadings, self.shifts)

    @cached_property
    def X(self) -> Floats:
        """The loadings of the contrasts on the coefficients, (K, 3, P)."""
        return self.loadings @ self.means

    @cached_property
    def Z(self) -> Floats:
        """The loadings of the contrasts on the row's random effects, (K, 3, L)."""
        return self.loadings * self.departures[:, None]

    @cached_property
    def batches(self) -> list[Batch]:
        """The rows joined into blocks, and the blocks grouped by shape so that NumPy can compute each group at
        once.
        """
        idle = np.abs(self.loadings).sum(axis=2) == 0
        kinds = [flags.tobytes() for flags in np.hstack([self.seen, idle, self.divided])]
        alike: dict[tuple[bytes, ...], list[int]] = {}
        for block, rows in enumerate(self.ties.members):
            repeats = self.taken.distinct(rows).tobytes() if len(rows) > 1 else b""
            alike.setdefault((repeats, *(kinds[row] for row in rows)), []).append(block)
        return [self._batch(np.array(blocks), idle) for blocks in alike.values()]

    @cached_property
    def trend_loading(self) -> tuple[float, float]:
        """The mean and the mean square, over rows, of the loading of the effect contrast on the time trend."""
        loadings = self.Z[:, EFFECT, THETA] * self.Z[:, EFFECT, BETA]
        return float(loadings.mean()), float(np.mean(loadings**2))

    def _batch(self, blocks: Indices, idle: Flags) -> Batch:
        """Assemble the arrays of these blocks, which have one shape, without their repeated or uninformative
        contrasts.
        """
        members = np.array([self.ties.members[block] for block in blocks])
        kept = np.flatnonzero(self.taken.distinct(members[0].tolist()))
        rows, reading = members[:, kept // 3], kept % 3
        S = self.S[members[:, 0]] if members.shape[1] == 1 else self.taken.joint_covariance(members, self.rho)
        y, S = self.y[rows, reading], S[:, kept[:, None], kept]
        if (unused := idle[rows[0], reading]).any() and not self.divided[members[0]].any():
            (y, S), rows, reading = given_idle(y, S, unused), rows[:, ~unused], reading[~unused]

        rows, reading = rows.T, reading[:, None]
        divided = self.divided[rows[:, 0], reading[:, 0]]
        return Batch(
            blocks=blocks,
            rows=rows,
            y=y.T.copy(),
            X=self.X[rows, reading],
            Z=self.Z[rows, reading],
            S=S[:, np.tri(len(rows), dtype=bool)].T.copy(),
            trend=self.ties.trend[rows],
            start=self.ties.start[rows],
            divided=divided,
            divisor_signs=self.departures[rows, BETA] * divided[:, None],
            divisor_X=self.means[rows, BETA] * divided[:, None, None],
        )


def build_blocks(
    studies: Sequence[Study],
    settings: Settings,
    readings: Readings,
    regression: Regression,
    population: Population,
    trend: Regression,
    signs: Floats,
    rho: float,
) -> Blocks:
    """Build the loadings of every row's contrasts from its design and the settings.

    `signs` is −1 for rows whose effect is reversed so that higher is better. `rho` stands in for missing
    correlations.
    """
    post_only, controlled = np.array([(s.traits.is_post_only, s.traits.has_control) for s in studies]).T
    has = population.pool_of != NO_POOL
    has[:, THETA] = True
    loadings = np.array([study.traits.loadings for study in studies], float)
    loadings *= readings.seen[:, :, None] & has[:, None]

    # y = (θ + γ)/(1 + β) + e is y = θ + γ − yβ + e·(1 + β).
    divided = np.zeros_like(readings.seen)
    divided[:, EFFECT] = ratio = post_only & has[:, BETA]
    loadings[ratio, EFFECT, BETA] = -readings.values[ratio, EFFECT]

    def of(value: int, design: Floats) -> Floats:
        """Place a regression's columns on one of θ, β and γ, reversing the rows where lower is better."""
        return np.eye(has.shape[1])[value, :, None] * (design * (signs * has[:, value])[:, None])[:, None]

    pools = population.pool_of[:, :, None] == np.arange(len(population.pools))
    means = np.dstack([of(THETA, regression.design), pools, of(BETA, trend.design)])

    shifts = np.zeros(has.shape)
    shifts[:, BETA] = settings.pp_trend_shift * signs * (~controlled & has[:, BETA])

    departures = has * readings.cells.ties.turned[:, None]
    return Blocks(readings, rho, readings.cells.ties, loadings, divided, means, shifts, departures)
