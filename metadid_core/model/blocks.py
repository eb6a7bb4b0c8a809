"""Each study as a block, y ~ Normal(X b, S + Z G Zᵀ), as in "One likelihood" in docs/model.md.

This is where designs and options become numbers. b holds the coefficients: those of the mean effect, the mean
trends and imbalances, and the slopes of the mean trend. G is the covariance of the rows' random effects.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from metadid_core.model.arrays import Flags, Floats, Indices
from metadid_core.model.borrowing import Borrowing
from metadid_core.model.contrasts import EFFECT, Contrasts
from metadid_core.model.grouping import RowGrouping
from metadid_core.model.packed_matrices import pairs
from metadid_core.model.random_effects import BETA, GAMMA, NO_POOL, THETA, RandomEffects
from metadid_core.model.regression import Regression
from metadid_core.model.settings import Settings
from metadid_core.studies import Comparison

#: What two rows of a study can have in common: only the study, the trend, the baseline imbalance, or both of these.
ROW_RELATIONS = ((False, False), (True, False), (False, True), (True, True))


@dataclass(frozen=True, eq=False)
class Batch:
    """k blocks that each have R contrasts. A symmetric matrix is stored as its lower triangle of T entries, row by
    row.
    """

    blocks: Indices  # (k,)
    rows: Indices  # (R, k): the row that each contrast comes from
    y: Floats  # (R, k)
    X: Floats  # (R, k, P)
    Z: Floats  # (R, k, L)
    S: Floats  # (T, k)
    DD: Floats | None  # (T, k): what an overdispersion of variance 1 adds to S, if the model has any
    trend: Indices  # (R, k): equal where contrasts come from rows with one trend
    start: Indices  # (R, k): likewise, with one start
    divided: Flags  # (R,)
    divisor_signs: Floats  # (R, k): how a ratio's divisor moves with the study's trend; 0 for other contrasts
    divisor_X: Floats  # (R, k, P): a ratio's mean divisor is 1 + this · b

    @property
    def pairs(self) -> Indices:
        """The row index and the column index of each entry of the lower triangle."""
        return pairs(len(self.y))

    @cached_property
    def is_ratio(self) -> bool:
        """Whether any contrast is a post-only percentage, and so is divided by 1 + β."""
        return bool(self.divided.any())

    @cached_property
    def same_trend(self) -> Floats:
        """For each contrast, the share of its block's ratios that have the same time trend, (R, k, 1)."""
        return np.mean(self.trend[:, None] == self.trend[self.divided], axis=1)[..., None]

    def over_ratios(self, values: Floats) -> Floats:
        """Average `values`, (R, ...), over the contrasts of each block that are ratios."""
        return values[0] if len(values) == 1 else values[self.divided].mean(axis=0)

    @cached_property
    def ZZ(self) -> tuple[Floats, Indices]:
        """The matrix, (T·k, C), that turns C entries of G into the entries of Z G Zᵀ, and the indices of those C
        entries.
        """
        (i, j), size = self.pairs, self.Z.shape[-1] ** 2
        products = (self.Z[i, :, :, None] * self.Z[j, :, None, :]).reshape(-1, size)
        kinship = ((self.trend[i] == self.trend[j]) + 2 * (self.start[i] == self.start[j])).ravel()
        matrix = (np.eye(len(ROW_RELATIONS))[kinship, :, None] * products[:, None]).reshape(len(products), -1)
        used = np.flatnonzero(matrix.any(axis=0))
        return matrix[:, used], used - matrix.shape[1]  # counted from the end, where one row's own G is


def condition_on_uninformative(y: Floats, S: Floats, idle: Flags) -> tuple[Floats, Floats]:
    """Condition the contrasts `y`, (k, R), and their covariance `S` on the contrasts that estimate no parameter.

    A randomised trial's baseline difference is pure sampling error, so it only corrects the contrasts that share
    that error.
    """
    others = S[:, ~idle]
    gain = np.linalg.solve(S[:, idle][:, :, idle], others[:, :, idle].mT).mT
    return y[:, ~idle] - np.matvec(gain, y[:, idle]), others[:, :, ~idle] - gain @ others[:, :, idle].mT


@dataclass(frozen=True, eq=False)
class Blocks:
    """The arrays of the likelihood for every row. A contrast that a row lacks is 0, has variance 1 and loads on
    nothing.

    A row's true θ, β and γ are `means` b + `shifts` + `departures` ∘ u, where u ~ Normal(0, G).
    """

    contrasts: Contrasts
    rho: float  # stands in for the missing correlations
    grouping: RowGrouping
    loadings: Floats  # (K, 3, L): of each contrast on the row's own values
    divided: Flags  # (K, 3): the ratios, which are divided by 1 + β
    means: Floats  # (K, L, P)
    shifts: Floats  # (K, L)
    offsets: Floats  # (K, 3): what each contrast includes besides the row's own values
    departures: Floats  # (K, L): 0 for a value that the row does not have
    working: Contrasts | None = None  # if set, the likelihood uses these in place of `contrasts`
    overdispersed: bool = False

    @property
    def observed(self) -> Floats:
        """The observed contrasts, (K, 3)."""
        return self.contrasts.values

    @property
    def seen(self) -> Flags:
        """Which contrasts each row has, (K, 3)."""
        return self.contrasts.seen

    @cached_property
    def S(self) -> Floats:
        """The sampling covariance of each row's own contrasts, (K, 3, 3)."""
        return self.contrasts.covariance(self.rho)

    @cached_property
    def y(self) -> Floats:
        """The observed contrasts less any fixed shifts, (K, 3)."""
        return self.observed - self.offsets - np.matvec(self.loadings, self.shifts)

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
        if self.working:
            return replace(self, contrasts=self.working, working=None).batches
        # With overdispersion, even a contrast that has no loadings estimates a parameter.
        idle = (np.abs(self.loadings).sum(axis=2) == 0) & (not self.overdispersed)
        kinds = [flags.tobytes() for flags in np.hstack([self.seen, idle, self.divided])]
        alike: dict[tuple[bytes, ...], list[int]] = {}
        for block, rows in enumerate(self.grouping.members):
            repeats = self.contrasts.distinct(rows).tobytes() if len(rows) > 1 else b""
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
        members = np.array([self.grouping.members[block] for block in blocks])
        kept = np.flatnonzero(self.contrasts.distinct(members[0].tolist()))
        rows, contrast = members[:, kept // 3], kept % 3
        S = (
            self.S[members[:, 0]]
            if members.shape[1] == 1
            else self.contrasts.joint_covariance(members, self.rho)
        )
        y, S = self.y[rows, contrast], S[:, kept[:, None], kept]
        if (unused := idle[rows[0], contrast]).any() and not self.divided[members[0]].any():
            (y, S), rows, contrast = (
                condition_on_uninformative(y, S, unused),
                rows[:, ~unused],
                contrast[~unused],
            )

        rows, contrast = rows.T, contrast[:, None]
        divided, (i, j) = self.divided[rows[:, 0], contrast[:, 0]], pairs(len(rows))
        return Batch(
            blocks=blocks,
            rows=rows,
            y=y.T.copy(),
            X=self.X[rows, contrast],
            Z=self.Z[rows, contrast],
            S=S[:, i, j].T.copy(),
            DD=self.contrasts.overdispersion(members)[:, kept[i], kept[j]].T if self.overdispersed else None,
            trend=self.grouping.trend[rows],
            start=self.grouping.start[rows],
            divided=divided,
            divisor_signs=self.departures[rows, BETA] * divided[:, None],
            divisor_X=self.means[rows, BETA] * divided[:, None, None],
        )


def build_blocks(
    studies: Sequence[Comparison],
    settings: Settings,
    contrasts: Contrasts,
    regression: Regression,
    random_effects: RandomEffects,
    trend: Regression,
    signs: Floats,
    rho: float,
) -> Blocks:
    """Build the loadings of every row's contrasts from its design and the settings.

    `signs` is −1 for rows whose effect is reversed so that higher is better. `rho` stands in for missing
    correlations.
    """
    post_only, controlled = np.array([(s.traits.is_post_only, s.traits.has_control) for s in studies]).T
    has = random_effects.pool_of != NO_POOL
    has[:, THETA] = True
    loadings = np.array([study.traits.loadings for study in studies], float)
    # Where trends are not parallel, the treated mean after gains s − λγ, and so does the effect contrast.
    regresses = np.array(list(map(Borrowing(studies, settings).regresses, studies)))
    loadings[regresses, EFFECT, GAMMA] -= settings.regression_to_mean
    offsets = np.zeros(contrasts.seen.shape)
    offsets[:, EFFECT] = settings.treated_trend_shift * signs * [not study.randomised for study in studies]
    loadings *= contrasts.seen[:, :, None] & has[:, None]

    # y = (θ + γ)/(1 + β) + e is y = θ + γ − yβ + e·(1 + β).
    divided = np.zeros_like(contrasts.seen)
    divided[:, EFFECT] = ratio = post_only & has[:, BETA]
    loadings[ratio, EFFECT, BETA] = -contrasts.values[ratio, EFFECT]

    def of(value: int, design: Floats) -> Floats:
        """Place a regression's columns on one of θ, β and γ, reversing the rows where lower is better."""
        return np.eye(has.shape[1])[value, :, None] * (design * (signs * has[:, value])[:, None])[:, None]

    pools = random_effects.pool_of[:, :, None] == np.arange(len(random_effects.pools))
    means = np.dstack([of(THETA, regression.design), pools, of(BETA, trend.design)])

    shifts = np.zeros(has.shape)
    shifts[:, BETA] = settings.pp_trend_shift * signs * (~controlled & has[:, BETA])

    departures = has * contrasts.cells.grouping.orientation[:, None]
    grouping = contrasts.cells.grouping
    return Blocks(contrasts, rho, grouping, loadings, divided, means, shifts, offsets, departures)
