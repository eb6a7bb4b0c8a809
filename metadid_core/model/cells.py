"""The four means of each row, c0, c1, t0 and t1, and how the sampling errors of a study's means correlate."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from metadid_core.model.arrays import Flags, Floats, Indices
from metadid_core.model.correlations import arm_rho
from metadid_core.model.settings import Settings
from metadid_core.model.ties import Ties
from metadid_core.studies.study import Arm, Study, Time

C0, C1, T0, T1 = range(4)
GROUP_OF, IS_AFTER = np.array([0, 0, 1, 1]), np.array([False, True, False, True])
_TIMES: tuple[Time, ...] = ("pre", "post")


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
    ties: Ties
    measure_correlation: float

    def covariance(self, rows: Indices, missing_rho: float) -> Floats:
        """The sampling covariance, (k, 4m, 4m), of all the cells of each block's `rows`, (k, m).

        Each correlation is the product of those across times, measures and groups, as in "Several rows of one
        study" in docs/model.md. It is smaller where one cell has only some of the other's participants.
        """

        def each(values: NDArray[Any]) -> NDArray[Any]:
            """Expand a value for each cell, or one for all four cells of a row, to (k, 4m, 1)."""
            return values[rows].repeat(4 // values.shape[1], axis=-1).reshape(len(rows), -1, 1)

        def products(values: Floats) -> Floats:
            column = each(values)
            return column * column.mT

        def same(labels: Indices) -> Flags:
            column = each(labels)
            return column == column.mT

        rho = np.where(np.isnan(self.rho), missing_rho, self.rho)
        baseline, later, own = self._time_loadings(rho)
        across_times = products(baseline) + products(later) + products(own) * same(self.ties.time[:, None])
        across_measures = np.where(same(self.ties.measure[:, None]), 1, self.measure_correlation)
        crossing = self.crossover * np.maximum(rho, 0)
        same_people = same(self.ties.people[:, GROUP_OF])
        across_groups = products(np.sqrt(crossing)) + products(np.sqrt(1 - crossing)) * same_people
        errors = products(self.errors * self.ties.turned[:, None])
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


def take_cells(studies: Sequence[Study], settings: Settings, ties: Ties, divisors: Floats) -> Cells:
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
        ties,
        settings.measure_correlation,
    )


def design_effect(study: Study, arm: Arm, settings: Settings, time: Time = "post") -> float:
    """The design effect 1 + (m − 1)·ICC, by which a clustered group's n at this time is divided."""
    if settings.match_r or not (size := arm.size(time) / arm.clusters) > 1:
        return 1.0
    return 1 + (size - 1) * (settings.assumed_icc if study.icc is None else study.icc)


def _effective_size(study: Study, arm: Arm, settings: Settings, time: Time) -> float:
    """A group's n at this time, divided by its design effect."""
    return arm.size(time) / design_effect(study, arm, settings, time)


def gives_trend(study: Study) -> bool:
    """Whether a row that reports an effect also reports its control group's change."""
    return study.traits.has_control_change and study.reported is not None and study.reported.trend_se > 0


def _cells(study: Study, settings: Settings) -> list[tuple[float, float]]:
    """The estimate and standard error of each of the row's four cells."""
    cells = [(0.0, 0.0)] * 4
    if reported := study.reported:
        # Two arms that give this effect and this trend. If no trend is given, they share the error evenly.
        even = reported.effect_se / math.sqrt(2) if study.traits.has_control else 0.0
        trend, trend_se = (reported.trend, reported.trend_se) if gives_trend(study) else (0.0, even)
        control, treated = (design_effect(study, arm, settings) for arm in (study.control, study.treatment))
        cells[C1] = (trend, trend_se * math.sqrt(control))
        cells[T1] = (reported.effect + trend, math.sqrt((reported.effect_se**2 - trend_se**2) * treated))
        return cells
    for group, time in study.traits.cells:
        arm = getattr(study, group)
        cell, n = getattr(arm, time), _effective_size(study, arm, settings, time)
        cells[2 * (group == "treatment") + (time != "pre")] = settings.analysis_scale.cell_estimate(cell, n)
    return cells
