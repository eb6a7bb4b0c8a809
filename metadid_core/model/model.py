"""An analysis turned into numbers: what both engines fit."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from metadid_core.model.analysis import Analysis
from metadid_core.model.arrays import Draws, Flags, Floats
from metadid_core.model.blocks import Blocks, build_blocks
from metadid_core.model.borrowed_sds import with_scaled_sds
from metadid_core.model.borrowing import Borrowing
from metadid_core.model.correlations import learns_rho, rho_reports
from metadid_core.model.distributions import Normal, Prior
from metadid_core.model.learned_rho import LearnedRho, learn_rho
from metadid_core.model.population import BETA, GAMMA, SHARES, SPREADS, THETA, Population, build_population
from metadid_core.model.priors import DECIDING_PRIORS, SHARE_PRIOR, default_priors
from metadid_core.model.readings import EFFECT, Readings, take_readings
from metadid_core.model.regression import FOLLOW_UP_SLOPES, Regression, build_regression, build_trend
from metadid_core.model.settings import Settings
from metadid_core.model.standardiser import Standardiser
from metadid_core.model.ties import Ties, find_ties
from metadid_core.model.validation import find_problems
from metadid_core.studies.checks import check
from metadid_core.studies.display import Base
from metadid_core.studies.problems import DataError
from metadid_core.studies.study import Design, Study

_PRIOR_NAMES = {"effect_multiplier": "multiplier", "effect_trend_correlation": "lkj_eta"}


@dataclass(frozen=True, eq=False)
class Model:
    """The contrasts, design matrices and priors of an analysis."""

    settings: Settings
    studies: tuple[Study, ...]  # the included rows
    ties: Ties
    borrowing: Borrowing
    by_direction: bool  # the table mixes directions, so effects are stated with higher as better
    readings: Readings
    regression: Regression  # of the effect
    trend: Regression
    population: Population
    unit: float  # the yardstick of the default priors
    named_priors: dict[str, Prior]  # defaults and the user's own, whether in use or not

    def of_design(self, design: Design) -> Flags:
        """Mark the rows that have this design."""
        return np.array([study.design == design for study in self.studies])

    @cached_property
    def signs(self) -> Floats:
        """−1 for rows where lower is better in a table that has both directions, and otherwise 1."""
        return np.array([-1.0 if self.by_direction and s.direction == "lower" else 1.0 for s in self.studies])

    @cached_property
    def standardiser(self) -> Standardiser:
        """The SDs that divide the rows on the standardised scale."""
        return Standardiser(self.studies, self.settings)

    @cached_property
    def base(self) -> Base:
        """Whether the mean or SD that the pooled effect is a multiple of was measured before or after treatment."""
        if not self.settings.analysis_scale.divides_by_baseline:
            return "after" if self.standardiser.time == "post" else "before"
        after = [self.borrowing.of_control_mean(s) for s in self.borrowing.informative or self.studies]
        return "after" if all(after) else "either" if any(after) else "before"

    @cached_property
    def learned_rho(self) -> LearnedRho | None:
        """The population of pre-post correlations, if missing ones are learned."""
        if not learns_rho(self.studies, self.settings):
            return None
        mean, sd = self.named_priors["rho_mean"], self.named_priors["rho_sd"]
        assert isinstance(mean, Normal) and isinstance(sd, Normal)
        return learn_rho(rho_reports(self.studies, self.settings), mean, sd)

    @cached_property
    def blocks(self) -> Blocks:
        """The arrays of the likelihood."""
        rho = self.learned_rho.expected if self.learned_rho else self.settings.rho_in_use
        return build_blocks(
            self.studies,
            self.settings,
            self.readings,
            self.regression,
            self.population,
            self.trend,
            self.signs,
            rho,
        )

    @property
    def adds_trend(self) -> Flags:
        """Mark the rows whose effect contrast estimates θ + β."""
        return (self.blocks.loadings[:, EFFECT, BETA] != 0) & ~self.is_ratio

    @property
    def adds_imbalance(self) -> Flags:
        """Mark the rows whose effect contrast includes the baseline imbalance γ."""
        return self.blocks.loadings[:, EFFECT, GAMMA] != 0

    @property
    def is_ratio(self) -> Flags:
        """Mark the post-only rows whose percentage is divided by 1 + β."""
        return self.blocks.divided[:, EFFECT]

    @property
    def trend_shifts(self) -> Floats:
        """The fixed amount that is added to each row's time trend."""
        return self.blocks.shifts[:, BETA]

    @cached_property
    def locations(self) -> dict[str, Normal]:
        """The coefficients b by name, with their priors. The pooled effect comes first."""
        return self.regression.coefficients | self.population.pools | self.trend.coefficients

    @cached_property
    def prior_whitening(self) -> Floats:
        """The matrix that turns the locations' standardised values into independent standard normals, (P, P).

        By default the effect's slopes have Zellner's g-prior, whose precision is proportional to the covariance
        of the covariates. The subgroups' effects are then independent, whichever is the reference.
        """
        whitening, regression = np.eye(len(self.locations)), self.regression
        slopes = np.flatnonzero([name in regression.slopes for name in regression.coefficients])
        if len(slopes) > 1 and self.has_g_prior:
            covariance = np.cov(regression.design[:, slopes].T, aweights=self.ties.weights)
            sds = np.sqrt(covariance.diagonal())
            whitening[np.ix_(slopes, slopes)] = np.linalg.cholesky(covariance / np.outer(sds, sds)).T
        return whitening

    @property
    def has_g_prior(self) -> bool:
        """Whether the effect's slopes have their default prior, which depends on the covariates' covariance."""
        return bool(self.regression.slopes) and not (self.settings.priors.beta_cov or self.settings.match_r)

    def heterogeneity(self, draws: Draws, weights: Floats | None = None) -> Floats:
        """The SD of true effects across the studies. It includes what the automatic slope on follow-up explains."""
        return np.sqrt(draws[SPREADS[THETA]] ** 2 + self.follow_up_variance(draws, weights))

    def follow_up_variance(self, draws: Draws, weights: Floats | None = None) -> Floats | float:
        """The variance of the mean effect over the rows' lengths of follow-up. By default each study counts once."""
        weights = self.ties.weights if weights is None else weights
        return self.regression.explained_variance([FOLLOW_UP_SLOPES["covariates"]], draws, weights)

    @cached_property
    def shapes(self) -> dict[str, Prior]:
        """The sampled parameters other than the coefficients, with their priors. The between-study SDs come first."""
        priors: dict[str, Prior] = {name: spread.prior for name, spread in self.population.spreads.items()}
        if self.settings.robust_heterogeneity:
            priors["nu"] = self.named_priors["nu"]
        if self.settings.correlated_effects and "time_trend_sd" in priors:
            priors["effect_trend_correlation"] = self.named_priors["lkj_eta"]
        if len(self.studies) > len(self.ties.members):
            priors[SHARES[THETA]] = SHARE_PRIOR
        if "time_trend_sd" in priors and self.ties.several(self.ties.trend):
            priors[SHARES[BETA]] = SHARE_PRIOR
        return priors | dict.fromkeys(self.regression.multipliers, self.named_priors["multiplier"])

    @cached_property
    def priors(self) -> dict[str, Prior]:
        """The prior of every parameter in use, by the parameter's name."""
        spreads = {name: self.shapes[name] for name in self.population.spreads}
        rho = {name: self.named_priors[name] for name in ("rho_sd", "rho_mean") if self.learned_rho}
        return {**self.regression.coefficients, **spreads, **self.locations, **rho, **self.shapes}

    @property
    def priors_in_use(self) -> dict[str, Prior]:
        """The priors that the user can set and that matter here, by the names of `set_priors`."""
        used = set(map(prior_name, self.priors))
        return {name: prior for name, prior in self.named_priors.items() if name in used}


def prior_name(parameter: str) -> str:
    """The name under which `set_priors` knows a parameter's prior."""
    stem = parameter.partition("[")[0]
    return _PRIOR_NAMES.get(stem, stem)


def build_model(analysis: Analysis) -> Model:
    """Turn an analysis into a model. Raises a `DataError` with every problem of the included rows and the settings."""
    if problems := find_problems(analysis):
        raise DataError(problems)
    settings, mixed = analysis.settings, check(analysis.data).mixed_directions
    studies = tuple(with_scaled_sds(study, settings.borrowed_sd_factor) for study in analysis.studies)
    ties, unit = find_ties(studies, settings), settings.analysis_scale.prior_unit(studies)
    borrowing, priors = Borrowing(studies, settings), default_priors(settings, unit)
    if settings.analysis_scale.divides_by_baseline and not borrowing.informative:
        priors |= DECIDING_PRIORS
    priors |= settings.priors.chosen()
    readings = take_readings(studies, settings, ties)
    return Model(
        settings=settings,
        studies=studies,
        ties=ties,
        borrowing=borrowing,
        by_direction=mixed,
        readings=readings,
        regression=build_regression(borrowing, ties, priors),
        trend=build_trend(borrowing, ties, priors, unit),
        population=build_population(borrowing, readings, priors, by_direction=mixed, unit=unit),
        unit=unit,
        named_priors=priors,
    )
