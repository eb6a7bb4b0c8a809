"""Each row as up to three contrasts of its cell means, from which the study's own level cancels.

contrast  did                did_change              rct       pp
EFFECT    (t1−t0)−(c1−c0)    difference of changes   t1−c1     t1−t0
TREND     c1−c0              control change
START     t0−c0              t0−c0, if it regresses            t0, under the bivariate likelihood
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from metadid_core.model.arrays import Flags, Floats, Indices
from metadid_core.model.borrowing import adds_baselines
from metadid_core.model.correlations import arm_rho
from metadid_core.model.grouping import RowGrouping
from metadid_core.model.normalisation import Standardiser
from metadid_core.model.scales import EventScale
from metadid_core.model.settings import Settings
from metadid_core.studies import DESIGNS, NO_WEIGHTS, Arm, Comparison, Design, Direction, Group, Time, Weights

C0, C1, T0, T1 = range(4)
GROUP_OF, IS_AFTER = np.array([0, 0, 1, 1]), np.array([False, True, False, True])
_TIMES: tuple[Time, ...] = ("pre", "post")
EFFECT, TREND, BASELINE_DIFFERENCE = range(3)


@dataclass(frozen=True, eq=False)
class Cells:
    """The estimate and standard error of every row's four cells, with what is needed to correlate their errors.

    Change scores are stored in the post-treatment slot. A cell that a row lacks is an exact 0.
    """

    means: Floats  # (K, 4)
    errors: Floats  # (K, 4)
    sizes: Floats  # (K, 4): the number of people over the design effect, or NaN
    rho: Floats  # (K, 4): of the cell's arm, or NaN
    is_change: Flags  # (K, 1)
    crossover: Flags  # (K, 1)
    exact_baseline: Flags  # (K, 4): the cell's arm is taken as given its baseline
    grouping: RowGrouping
    measure_correlation: float
    # (2, K, 4): the events and their denominators, both over the design effect. NaN for a cell without events.
    counts: Floats

    @cached_property
    def originals(self) -> Indices:
        """For each cell, (K, 4), the flat index of the first cell with the same people, measure, time and events.

        A cell without events is its own original.
        """
        grouping, own = self.grouping, np.arange(self.means.size).reshape(-1, 4)
        if len(grouping.members) == len(self.means):
            return own
        when = np.where(IS_AFTER, grouping.time[:, None], -1)
        counts = np.where(np.isnan(self.counts), -1 - own, self.counts)
        names = np.broadcast_arrays(grouping.people[:, GROUP_OF], grouping.measure[:, None], when, *counts)
        _, first, which = np.unique(
            np.reshape(names, (5, -1)), axis=1, return_index=True, return_inverse=True
        )
        return first[which].reshape(-1, 4)

    def covariance(self, rows: Indices, missing_rho: float) -> Floats:
        """The sampling covariance, (k, 4m, 4m), of all the cells of each block's `rows`, (k, m).

        Each correlation is the product of those across times, measures and groups, as in "Several rows of one
        study" in docs/model.md. It is smaller where one cell has only some of the other's participants.
        """

        def each(values: NDArray[Any]) -> NDArray[Any]:
            """Expand a value for each cell, or one for all four cells of a row, to (k, 4m, 1)."""
            return values[rows].repeat(4 // values.shape[1], axis=-1).reshape(len(rows), -1, 1)

        def products(values: Floats) -> Floats:
            """Return the product of the values for each pair of cells in a block."""
            column = each(values)
            return column * column.mT

        def same(labels: Indices) -> Flags:
            """Return whether each pair of cells in a block has the same label."""
            column = each(labels)
            return column == column.mT

        rho = np.where(np.isnan(self.rho), missing_rho, self.rho)
        baseline, later, own = self._time_loadings(rho)
        across_times = (
            products(baseline) + products(later) + products(own) * same(self.grouping.time[:, None])
        )
        across_measures = np.where(same(self.grouping.measure[:, None]), 1, self.measure_correlation)
        crossing = self.crossover * np.maximum(rho, 0)
        same_people = same(self.grouping.people[:, GROUP_OF])
        across_groups = products(np.sqrt(crossing)) + products(np.sqrt(1 - crossing)) * same_people
        errors = products(self.errors * self.grouping.orientation[:, None])
        return errors * across_times * across_measures * across_groups * self._overlap(rows)

    def _overlap(self, rows: Indices) -> Floats | float:
        """√(smaller n / larger n) for each pair of cells, so that two means covary by ρ·SD₀·SD₁ / max(n₀, n₁).

        Where every row of a block gives one n for each group, its cells are taken to have the same participants.
        """
        sizes = self.sizes[rows]
        uneven = (abs(sizes[..., ::2] - sizes[..., 1::2]) > 0).any(axis=(1, 2), keepdims=True)
        if not uneven.any():
            return 1.0
        sizes = sizes.reshape(len(rows), -1, 1)
        # A reported effect may give no n, and is then taken to be of everyone.
        sizes = np.where(np.isnan(sizes), np.fmax.reduce(sizes, axis=1, keepdims=True), sizes)
        shares = np.minimum(sizes, sizes.mT) / np.maximum(sizes, sizes.mT)
        return np.where(uneven, np.sqrt(shares), 1)

    def _time_loadings(self, rho: Floats) -> Floats:
        """Write each cell's error in terms of three independent errors, so that any two times correlate by ρ.

        The three are the baseline's error, one that all follow-ups share, and that of the cell's own follow-up.
        """
        shared = np.maximum(rho, 0) * (1 - rho)
        after = np.array([rho, np.sqrt(shared), np.sqrt(1 - rho**2 - shared)])
        before = np.reshape([1, 0, 0], (3, 1, 1))
        after = np.where(self.is_change, (after - before) / np.sqrt(2 * (1 - rho)), after)
        loadings = np.where(IS_AFTER, after, before)
        loadings[0] *= ~self.exact_baseline
        return loadings


def compute_cells(
    studies: Sequence[Comparison], settings: Settings, grouping: RowGrouping, divisors: Floats
) -> Cells:
    """Compute every row's cell estimates and standard errors on the analysis's scale, after dividing by `divisors`."""
    means, errors = (
        np.array([_cells(study, settings) for study in studies]).T.swapaxes(1, 2) / divisors[:, None]
    )
    rho = [[arm_rho(arm, derive=not settings.match_r) for arm in (s.control, s.treatment)] for s in studies]
    sizes = [
        [_effective_size(s, arm, settings, time) for arm in (s.control, s.treatment) for time in _TIMES]
        for s in studies
    ]

    exact_baseline = np.zeros(means.shape, bool)
    if settings.match_r and settings.analysis_scale.divides_by_baseline:
        # R conditions on the mean that it divides by.
        errors[[s.traits.is_post_only and not s.reported for s in studies], C1] = 0
        bivariate = settings.pp_likelihood == "bivariate"
        exact = np.array([(s.traits.has_all_cells, bivariate and not s.traits.has_control) for s in studies])
        exact_baseline = exact[:, GROUP_OF] & [[not s.reported] for s in studies]

    is_change = [[not s.traits.is_post_only if s.reported else s.traits.has_change_scores] for s in studies]
    crossover = [[study.crosses_arms and not settings.match_r] for study in studies]
    return Cells(
        means,
        errors,
        np.array(sizes),
        np.array(rho)[:, GROUP_OF],
        np.array(is_change),
        np.array(crossover),
        exact_baseline,
        grouping,
        settings.measure_correlation,
        _counts(studies, settings),
    )


def _counts(studies: Sequence[Comparison], settings: Settings) -> Floats:
    """The events and denominator of every cell, (2, K, 4), divided by the design effect. NaN where there are none."""
    scale, counts = settings.analysis_scale, np.full((len(studies), 4, 2), np.nan)
    for row, study in enumerate(studies):
        if isinstance(scale, EventScale) and study.has_events:
            for (group, time), (events, total) in zip(study.traits.cells, scale.counts(study), strict=True):
                inflation = design_effect(study, study.group(group), settings, time)
                counts[row, _place(group, time)] = events / inflation, total / inflation
    return np.moveaxis(counts, -1, 0)


def _place(group: Group, time: Time) -> int:
    """The index of a cell among a row's four."""
    return 2 * (group == "treatment") + (time != "pre")


def design_effect(study: Comparison, arm: Arm, settings: Settings, time: Time = "post") -> float:
    """The design effect 1 + (m − 1)·ICC, by which a clustered group's n at this time is divided."""
    if settings.match_r or not (size := arm.size(time) / arm.clusters) > 1:
        return 1.0
    return 1 + (size - 1) * (settings.assumed_icc if study.icc is None else study.icc)


def _effective_size(study: Comparison, arm: Arm, settings: Settings, time: Time) -> float:
    """A group's n at this time, divided by its design effect."""
    return arm.size(time) / design_effect(study, arm, settings, time)


def gives_trend(study: Comparison) -> bool:
    """Whether a row that reports an effect also reports its control group's change."""
    return study.traits.has_control_change and study.reported is not None and study.reported.trend_se > 0


def _cells(study: Comparison, settings: Settings) -> list[tuple[float, float]]:
    """The estimate and standard error of each of the row's four cells."""
    cells = [(0.0, 0.0)] * 4
    if reported := study.reported:
        # Two arms that give this effect and this trend. If no trend is given, they share the error evenly.
        even = reported.effect_se / math.sqrt(2) if study.traits.has_control else 0.0
        trend, trend_se = (reported.trend, reported.trend_se) if gives_trend(study) else (0.0, even)
        control, treated = (design_effect(study, arm, settings) for arm in (study.control, study.treatment))
        cells[C1] = (trend, trend_se * math.sqrt(control))
        cells[T1] = (reported.effect + trend, math.sqrt((reported.effect_se**2 - trend_se**2) * treated))
        if reported.imbalance_se > 0:
            half = reported.imbalance_se / math.sqrt(2)
            cells[C0], cells[T0] = (
                (0.0, half * math.sqrt(control)),
                (reported.imbalance, half * math.sqrt(treated)),
            )
        return cells
    baselines = DESIGNS["did"].cells[::2] if adds_baselines(study, settings) else ()
    for group, time in (*study.traits.cells, *baselines):
        arm = study.group(group)
        inflation = design_effect(study, arm, settings, time)
        cells[_place(group, time)] = settings.analysis_scale.cell_estimate(study, arm, time, inflation)
    return cells


@dataclass(frozen=True, eq=False)
class Contrasts:
    """Every row's contrasts and their sampling errors.

    A contrast that a row lacks is 0, with variance 1 and no covariance, so that all rows have one shape.
    """

    values: Floats  # (K, 3)
    seen: Flags  # (K, 3)
    divisors: Floats  # (K,)
    cells: Cells
    weights: Floats  # (K, 3, 4): of each cell in each contrast
    slopes: Floats  # (K, 3, 4): how each contrast moves with each cell, also through a mean that divides it
    sd_errors: Floats  # (K, 3): the error that it takes from an SD that divides it

    def covariance(self, rho: float) -> Floats:
        """Each row's own sampling covariance, (K, 3, 3), if every missing correlation is `rho`."""
        return self.joint_covariance(np.arange(len(self.values))[:, None], rho)

    @property
    def rough_variances(self) -> Floats:
        """The contrasts' approximate variances, (K, 3), taking every pre-post correlation to be 0.5."""
        terms = self.slopes * self.cells.errors[:, None]
        return (terms**2).sum(axis=2) + np.vecdot(terms[..., ::2], terms[..., 1::2])

    def joint_covariance(self, rows: Indices, rho: float) -> Floats:
        """The sampling covariance, (k, 3m, 3m), of all the contrasts of each block's `rows`, (k, m)."""
        (k, m), slopes = rows.shape, self.slopes[rows]
        cells = self.cells.covariance(rows, rho).reshape(k, m, 4, m, 4).swapaxes(2, 3)
        pairs = slopes[:, :, None] @ cells @ slopes[:, None].mT

        # Two SDs correlate as the square of their measures' correlation.
        measure, errors = self.cells.grouping.measure[rows], self.sd_errors[rows]
        alike = np.where(measure[:, :, None] == measure[:, None], 1, self.cells.measure_correlation**2)
        pairs += alike[..., None, None] * errors[:, :, None, :, None] * errors[:, None, :, None, :]
        unseen = np.eye(3 * m) * ~self.seen[rows].reshape(k, 1, -1)
        return pairs.swapaxes(2, 3).reshape(k, 3 * m, 3 * m) + unseen

    def cell_matrix(self, rows: Indices) -> Floats:
        """The matrix D, (k, 3m, 4m), that takes the cells of each block's `rows`, (k, m), to its contrasts.

        A count that several rows share has all its weight in the column of its original.
        """
        (k, m), cells = rows.shape, (4 * rows[..., None] + np.arange(4)).reshape(len(rows), 1, 1, -1)
        return (self.slopes[rows] @ (self.cells.originals[rows][..., None] == cells)).reshape(k, 3 * m, 4 * m)

    def overdispersion(self, rows: Indices) -> Floats:
        """D Dᵀ, (k, 3m, 3m): the covariance of a block's contrasts if each count has an extra error of variance 1."""
        D = self.cell_matrix(rows) * ~np.isnan(self.cells.counts[0, rows]).reshape(len(rows), 1, -1)
        return D @ D.mT

    def with_cells(self, means: Floats, errors: Floats) -> "Contrasts":
        """The same contrasts of other cell values, on a scale that has no divisor."""
        cells = replace(self.cells, means=means, errors=errors)
        return replace(self, values=np.matvec(self.slopes, means), cells=cells)

    def distinct(self, rows: Sequence[int]) -> Flags:
        """Mark the contrasts of one block's rows, (m, 3), that are not linear combinations of its other contrasts.

        Two arms that share a control group, for example, repeat that group's change.
        """
        if len(rows) == 1:
            return self.seen[rows]
        grouping = self.cells.grouping
        when = np.where(IS_AFTER, grouping.time[rows, None], -1)
        names = np.broadcast_arrays(grouping.people[rows][:, GROUP_OF], grouping.measure[rows, None], when)
        first: dict[tuple[int, ...], int] = {}
        cells = [first.setdefault(name, len(first)) for name in zip(*(x.flat for x in names), strict=True)]
        return _independent(tuple(cells), self.weights[rows].tobytes())


def keeps_baseline(study: Comparison, settings: Settings) -> bool:
    """Whether an uncontrolled study's baseline enters the likelihood, as it does under the bivariate option."""
    bivariate = settings.pp_likelihood == "bivariate" and settings.analysis_scale.has_unit
    return bivariate and not study.traits.has_control and not study.reported


def compute_contrasts(
    studies: Sequence[Comparison], settings: Settings, grouping: RowGrouping, *, alone: bool = False
) -> Contrasts:
    """Compute every row's contrasts, and carry the error of its divisor by the delta method.

    With `alone`, the derivative is taken at the row's own estimate, as it is when a study is reported by itself.
    """
    divisor = np.array(settings.analysis_scale.divisors(studies, settings))
    cells = compute_cells(studies, settings, grouping, divisor)
    weights = np.array([_cell_weights(study, settings) for study in studies], dtype=float)
    # A change already has its baseline subtracted, so a baseline beside it enters only the baseline difference.
    applied = weights * ~(
        cells.is_change[..., None] & ~IS_AFTER & (np.arange(3) != BASELINE_DIFFERENCE)[:, None]
    )
    values = np.matvec(applied, cells.means)

    # The divisor is an estimate too; the delta method carries its error.
    typical = values if alone else _typical_contrasts(studies, values, cells.errors) * weights.any(axis=2)
    slopes, sd_errors = applied, np.zeros_like(values)
    if settings.analysis_scale.divides_by_baseline and not settings.match_r:
        picks = np.array([[_divisor_cell(s) == cell for cell in range(4)] for s in studies])
        slopes = applied - typical[:, :, None] * picks[:, None, :]
    elif settings.analysis_scale.standardises:
        standardiser = Standardiser(studies, settings)
        df = np.array([np.inf if study.reported else standardiser.df(study) for study in studies])
        sd_errors = typical / np.sqrt(2 * df[:, None])
    return Contrasts(values, np.asarray(weights.any(axis=2)), divisor, cells, weights, slopes, sd_errors)


def _cell_weights(study: Comparison, settings: Settings) -> list[Weights]:
    """The weights of the cells in the row's three contrasts. They are zero for a contrast that is not used."""
    traits = study.traits
    uses_trend = gives_trend(study) if study.reported else traits.has_all_cells or not settings.match_r
    uses_start = study.gives_baselines if traits.has_control else keeps_baseline(study, settings)
    used = zip(
        traits.contrasts, (True, uses_trend, uses_start or adds_baselines(study, settings)), strict=True
    )
    return [weights if is_used else NO_WEIGHTS for weights, is_used in used]


def _divisor_cell(study: Comparison) -> int | None:
    """The cell whose mean divides the others on the relative scale. A change-score study's counts as exact."""
    if study.traits.has_change_scores:
        return None
    return C1 if study.traits.is_post_only else C0 if study.traits.has_control else T0


def _typical_contrasts(studies: Sequence[Comparison], values: Floats, errors: Floats) -> Floats:
    """The weighted mean contrasts of the studies of each row's design and direction.

    The delta method uses these. A study's own estimate would correlate weights with errors and bias the pooled
    effect.
    """
    mixed = {"higher", "lower"} <= {study.direction for study in studies}  # else a blank is like the rest
    kinds: dict[tuple[Design, Direction | None], list[int]] = {}
    for row, study in enumerate(studies):
        if not study.reported:
            kinds.setdefault((study.design, study.direction if mixed else None), []).append(row)
    weights, typical = 1 / (errors**2).sum(axis=1), np.zeros_like(values)
    for alike in map(np.array, kinds.values()):
        typical[alike] = weights[alike] @ values[alike] / weights[alike].sum()
    return typical


@lru_cache(maxsize=256)
def _independent(cells: tuple[int, ...], contrasts: bytes) -> Flags:
    """Mark a linearly independent set of contrasts, by Gram-Schmidt with the effects first.

    The result is cached because most studies have one of a few patterns.
    """
    own = np.frombuffer(contrasts).reshape(-1, 3, 4)
    rest = (own @ np.eye(max(cells) + 1)[np.reshape(cells, (-1, 4))]).swapaxes(0, 1).reshape(3 * len(own), -1)
    kept = np.zeros(len(rest), bool)
    for i, contrast in enumerate(rest):
        if (size := contrast @ contrast) > 1e-9:
            kept[i] = True
            rest[i + 1 :] -= np.outer(rest[i + 1 :] @ contrast / size, contrast)
    return kept.reshape(3, -1).T
