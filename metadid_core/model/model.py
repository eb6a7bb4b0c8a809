"""An analysis turned into numbers: what both engines fit."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from metadid_core.model.analysis import Analysis
from metadid_core.model.arrays import Draws, Flags, Floats
from metadid_core.model.blocks import Blocks, build_blocks
from metadid_core.model.borrowing import Borrowing
from metadid_core.model.contrasts import EFFECT, Contrasts, compute_contrasts
from metadid_core.model.correlations import LearnedRho, learn_rho, learns_rho, rho_reports
from metadid_core.model.distributions import Normal, Prior
from metadid_core.model.grouping import RowGrouping, group_rows
from metadid_core.model.normalisation import Standardiser, with_scaled_sds
from metadid_core.model.priors import DECIDING_PRIORS, SHARE_PRIOR, default_priors
from metadid_core.model.random_effects import (
    BETA,
    OVERDISPERSION,
    SHARES,
    THETA,
    RandomEffects,
    build_random_effects,
    residual_variance,
)
from metadid_core.model.regression import FOLLOW_UP_SLOPES, Regression, build_regression, build_trend
from metadid_core.model.settings import Settings
from metadid_core.model.validation import find_problems
from metadid_core.studies import Base, Comparison, DataError, Design, check

_PRIOR_NAMES = {"effect_multiplier": "multiplier", "effect_trend_correlation": "lkj_eta"}


@dataclass(frozen=True, eq=False)
class Model:
    """The contrasts, design matrices and priors of an analysis."""

    settings: Settings
    studies: tuple[Comparison, ...]  # the included rows
    grouping: RowGrouping
    borrowing: Borrowing
    by_direction: bool  # the table mixes directions, so effects are stated with higher as better
    contrasts: Contrasts
    regression: Regression  # of the effect
    trend: Regression
    random_effects: RandomEffects
    unit: float  # the yardstick of the default priors
    named_priors: dict[str, Prior]  # defaults and the user's own, whether in use or not
    # For counts of events, the contrasts of the working values that the likelihood uses. See engines/counts.py.
    working: Contrasts | None = None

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
        blocks = build_blocks(
            self.studies,
            self.settings,
            self.contrasts,
            self.regression,
            self.random_effects,
            self.trend,
            self.signs,
            rho,
        )
        return replace(
            blocks, working=self.working, overdispersed=OVERDISPERSION in self.random_effects.spreads
        )

    @property
    def adds_trend(self) -> Flags:
        """Mark the rows whose effect contrast estimates θ + β."""
        return (self.blocks.loadings[:, EFFECT, BETA] != 0) & ~self.is_ratio

    @property
    def is_ratio(self) -> Flags:
        """Mark the post-only rows whose percentage is divided by 1 + β."""
        return self.blocks.divided[:, EFFECT]

    @property
    def trend_shifts(self) -> Floats:
        """The fixed amount that is added to each row's time trend."""
        return self.blocks.shifts[:, BETA]

    @cached_property
    def coefficients(self) -> dict[str, Normal]:
        """The coefficients b by name, with their priors. The pooled effect comes first."""
        return self.regression.coefficients | self.random_effects.pools | self.trend.coefficients

    @cached_property
    def prior_whitening(self) -> Floats:
        """The matrix that turns the coefficients' standardised values into independent standard normals, (P, P).

        By default the effect's slopes have Zellner's g-prior, whose precision is proportional to the covariance
        of the covariates. The subgroups' effects are then independent, whichever is the reference.
        """
        whitening, regression = np.eye(len(self.coefficients)), self.regression
        slopes = np.flatnonzero([name in regression.slopes for name in regression.coefficients])
        if len(slopes) > 1 and self.has_g_prior:
            covariance = np.cov(regression.design[:, slopes].T, aweights=self.grouping.weights)
            sds = np.sqrt(covariance.diagonal())
            whitening[np.ix_(slopes, slopes)] = np.linalg.cholesky(covariance / np.outer(sds, sds)).T
        return whitening

    @property
    def has_g_prior(self) -> bool:
        """Whether the effect's slopes have their default prior, which depends on the covariates' covariance."""
        return bool(self.regression.slopes) and not (self.settings.priors.beta_cov or self.settings.match_r)

    def heterogeneity(self, draws: Draws, weights: Floats | None = None) -> Floats:
        """The SD of true effects across the studies. It includes what the automatic slope on follow-up explains."""
        return np.sqrt(residual_variance(draws) + self.follow_up_variance(draws, weights))

    def follow_up_variance(self, draws: Draws, weights: Floats | None = None) -> Floats | float:
        """The variance of the mean effect over the rows' lengths of follow-up. By default each study counts once."""
        weights = self.grouping.weights if weights is None else weights
        return self.regression.explained_variance([FOLLOW_UP_SLOPES["covariates"]], draws, weights)

    @cached_property
    def hyperparameters(self) -> dict[str, Prior]:
        """The sampled parameters other than the coefficients, with their priors. The between-study SDs come first."""
        priors: dict[str, Prior] = {
            name: spread.prior for name, spread in self.random_effects.spreads.items()
        }
        if self.settings.robust_heterogeneity:
            priors["nu"] = self.named_priors["nu"]
        if self.settings.correlated_effects and "time_trend_sd" in priors:
            priors["effect_trend_correlation"] = self.named_priors["lkj_eta"]
        if len(self.studies) > len(self.grouping.members):
            priors[SHARES[THETA]] = SHARE_PRIOR
        if "time_trend_sd" in priors and self.grouping.several(self.grouping.trend):
            priors[SHARES[BETA]] = SHARE_PRIOR
        return priors | dict.fromkeys(self.regression.multipliers, self.named_priors["multiplier"])

    @cached_property
    def priors(self) -> dict[str, Prior]:
        """The prior of every parameter in use, by the parameter's name."""
        spreads = {name: self.hyperparameters[name] for name in self.random_effects.spreads}
        rho = {name: self.named_priors[name] for name in ("rho_sd", "rho_mean") if self.learned_rho}
        return {**self.regression.coefficients, **spreads, **self.coefficients, **rho, **self.hyperparameters}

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
    grouping, unit = group_rows(studies, settings), settings.analysis_scale.prior_unit(studies)
    borrowing, priors = Borrowing(studies, settings), default_priors(settings, unit)
    if settings.analysis_scale.divides_by_baseline and not borrowing.informative:
        priors |= DECIDING_PRIORS
    priors |= settings.priors.chosen()
    contrasts = compute_contrasts(studies, settings, grouping)
    return Model(
        settings=settings,
        studies=studies,
        grouping=grouping,
        borrowing=borrowing,
        by_direction=mixed,
        contrasts=contrasts,
        regression=build_regression(borrowing, grouping, priors),
        trend=build_trend(borrowing, grouping, priors, unit),
        random_effects=build_random_effects(borrowing, contrasts, priors, by_direction=mixed, unit=unit),
        unit=unit,
        named_priors=priors,
    )
