"""Pre-post correlations: reported, derived from an arm's three SDs, or learned from the other studies."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from metadid_core.model.arrays import Floats
from metadid_core.model.borrowing import adds_baselines
from metadid_core.model.distributions import Normal
from metadid_core.model.grouping import rows_by_block
from metadid_core.studies import Arm, Comparison, by_study

if TYPE_CHECKING:
    from metadid_core.model.settings import Settings


SD = TypeVar("SD", float, Floats)
_GRID = 128
_NODES, _WEIGHTS = hermegauss(15)


def paired_arms(study: Comparison) -> tuple[Arm, ...]:
    """The row's groups whose two correlated means both enter the likelihood: before and after, or two crossover
    periods.
    """
    return arms_of(study) if study.crosses_arms or study.gives_baselines else ()


def arms_of(study: Comparison) -> tuple[Arm, ...]:
    return (study.control, study.treatment) if study.traits.has_control else (study.treatment,)


def correlation(sd_pre: SD, sd_post: SD, sd_change: SD) -> SD:
    """The correlation implied by var(change) = var(pre) + var(post) − 2ρ·sd(pre)·sd(post).

    It lies outside (−1, 1) if the three SDs are inconsistent.
    """
    return (sd_pre * sd_pre + sd_post * sd_post - sd_change * sd_change) / (2 * sd_pre * sd_post)


def arm_rho(arm: Arm, derive: bool) -> float:
    """The group's pre-post correlation: as reported or, if `derive`, as its three SDs imply. NaN if it is unknown."""
    if not derive or not math.isnan(arm.rho):
        return arm.rho
    rho = (
        correlation(arm.pre.sd, arm.post.sd, arm.change.sd)
        if arm.pre.sd > 0 and arm.post.sd > 0
        else math.nan
    )
    return rho if abs(rho) < 1 - 1e-9 else math.nan  # rounding can carry an exact 1 just inside


def lacking_rho(studies: Sequence[Comparison], settings: "Settings") -> list[Comparison]:
    """The rows that need a correlation between times which they do not give."""
    lacking = []
    for rows in rows_by_block(studies, settings):
        times = {(row.follow_up, row.traits.is_post_only, row.traits.has_change_scores) for row in rows}
        for row in rows:
            arms = arms_of(row) if len(times) > 1 or adds_baselines(row, settings) else paired_arms(row)
            if any(math.isnan(arm_rho(arm, derive=not settings.match_r)) for arm in arms):
                lacking.append(row)
    return lacking


def pooled_rho(study: Comparison, derive: bool, bivariate: bool) -> tuple[float, float] | None:
    """The row's evidence about the population of correlations: Fisher's z and its variance, or None."""
    if not study.same_people:
        return None  # its correlation of 0 follows from the design, and says nothing about the outcome
    if study.individual and not study.traits.has_control and not bivariate:
        return None  # differencing keeps only each person's change
    return fisher_z(paired_arms(study), derive)


def rho_reports(studies: Sequence[Comparison], settings: "Settings") -> Iterator[tuple[float, float]]:
    """Yield Fisher's z and its variance once for each study that gives a correlation."""
    derive, bivariate = not settings.match_r, settings.pp_likelihood == "bivariate"
    for rows in by_study(studies).values():
        if reports := [report for row in rows if (report := pooled_rho(row, derive, bivariate))]:
            z, variances = zip(*reports, strict=True)
            yield fmean(z), fmean(variances)


def learns_rho(studies: Sequence[Comparison], settings: "Settings") -> bool:
    """Whether missing correlations are taken from a population that is learned from the reported ones."""
    return (
        settings.hierarchical_rho
        and any(rho_reports(studies, settings))
        and bool(lacking_rho(studies, settings))
    )


def fisher_z(arms: Sequence[Arm], derive: bool) -> tuple[float, float] | None:
    """The mean correlation of these arms as Fisher's z, and its sampling variance. None if they give none."""
    known = [rho for arm in arms if not math.isnan(rho := arm_rho(arm, derive))]
    if not known:
        return None
    pairs = sum(min(arm.n, arm.size("pre")) for arm in arms if arm.n > 0)
    return math.atanh(fmean(known)), 1 / max(pairs - 3, 1)


@dataclass(frozen=True, eq=False)
class LearnedRho:
    """The posterior of the population of correlations: a grid of its SD, and the normal posterior of its mean at
    each.
    """

    sds: Floats
    probabilities: Floats
    centers: Floats
    errors: Floats

    @cached_property
    def expected(self) -> float:
        """The mean correlation of a new study, which stands in for every missing one."""
        z = self.centers + np.hypot(self.errors, self.sds) * _NODES[:, None]
        return float(_WEIGHTS @ np.tanh(z) @ self.probabilities / _WEIGHTS.sum())

    def draws(self, count: int, rng: np.random.Generator) -> dict[str, Floats]:
        """Draw `count` values of the population's mean and SD, on Fisher's z scale."""
        below = self.probabilities.cumsum() - self.probabilities / 2
        sds = np.interp((rng.permutation(count) + 0.5) / count, below, self.sds)
        centers, errors = (np.interp(sds, self.sds, values) for values in (self.centers, self.errors))
        return {"rho_sd": sds, "rho_mean": rng.normal(centers, errors)}


def learn_rho(reports: Iterable[tuple[float, float]], mean_prior: Normal, sd_prior: Normal) -> LearnedRho:
    """Fit the population of correlations to each study's Fisher z and sampling variance, by integration on a grid."""
    z, variances = np.array(list(reports)).T

    def on_grid(edges: Floats) -> LearnedRho:
        """Return the posterior of the Fisher z mean and SD, on a grid of SDs with these bin edges."""
        sds = (edges[1:] + edges[:-1]) / 2
        weights = 1 / (variances[:, None] + sds**2)
        precision = weights.sum(axis=0) + mean_prior.sd**-2
        centers = (z @ weights + mean_prior.mean / mean_prior.sd**2) / precision
        misfit = (weights * (z[:, None] - centers) ** 2 - np.log(weights)).sum(axis=0) + np.log(precision)
        log_density = mean_prior.log_density(centers) + sd_prior.log_density(sds) - misfit / 2
        mass = np.exp(log_density - log_density.max()) * np.diff(edges)
        return LearnedRho(sds, mass / mass.sum(), centers, precision**-0.5)

    # A wide grid finds the posterior, and a second one resolves it.
    top = max(sd_prior.mean, 0) + 6 * sd_prior.sd + np.ptp(z)
    edges = np.geomspace(1e-4 * min(sd_prior.sd, 0.1), top, _GRID + 1)
    first, last = np.searchsorted(on_grid(edges).probabilities.cumsum(), [1e-4, 1 - 1e-4])
    return on_grid(np.geomspace(edges[max(first - 1, 0)], edges[min(last + 2, _GRID)], _GRID + 1))
