"""The data for a funnel plot, and a regression test for small-study effects."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg, stats

from metadid_core.engines import POOLED
from metadid_core.model import (
    Estimate,
    Flags,
    Floats,
    Settings,
    correlations,
    design_effect,
    posterior_predictive,
    tails,
)
from metadid_core.results.classical import StudyMeans, meta_regression
from metadid_core.results.fit import Fit
from metadid_core.results.per_study import study_variance, study_weights, unadjusted_effects
from metadid_core.studies import Comparison
from metadid_core.wording import departures

FEWEST_STUDIES = 10
#: The test is weak, so by custom it is read at this level.
LEVEL = 0.1
#: Within some design, the largest study must be this many times the smallest.
LEAST_SIZE_RATIO = 2


@dataclass(frozen=True)
class Asymmetry:
    """The slope of the effect on `Funnel.smallness` within designs, with its standard error."""

    slope: float
    error: float
    df: int

    @property
    def t(self) -> float:
        """The t statistic of the slope."""
        return self.slope / self.error

    @property
    def p(self) -> float:
        """The two-sided p-value of the slope."""
        return float(2 * stats.t.sf(abs(self.t), self.df))


@dataclass(frozen=True, eq=False)
class Funnel:
    """The points of a funnel plot. Each effect is adjusted for design and covariates, which could mimic asymmetry."""

    fit: Fit
    studies: StudyMeans
    values: Floats
    errors: Floats  # including the uncertainty in any trend or imbalance that was borrowed

    @property
    def corrected_for(self) -> list[str]:
        """The names of what was removed from the effects at face value, if anything."""
        regression = self.fit.model.regression
        has_covariates = bool(regression.slopes or regression.multipliers)
        return departures.corrections(self.fit.model) + ["covariates"] * has_covariates

    @property
    def too_few(self) -> bool:
        """Whether there are too few studies to test for asymmetry."""
        return len(self.values) < FEWEST_STUDIES

    @property
    def asymmetric(self) -> bool:
        """Whether the test of asymmetry is significant at `LEVEL`."""
        return bool(self.asymmetry and self.asymmetry.p < LEVEL)

    @property
    def favours_conclusion(self) -> bool:
        """Whether small studies clearly lie further than large ones in the direction of the conclusion."""
        rises = self.fit.claimed_direction == "higher"
        return bool(self.asymmetry and self.asymmetric and (self.asymmetry.slope > 0) == rises)

    def expected(self, error: float) -> Estimate:
        """Return the interval in which the effect of a study with this standard error is expected."""
        medians, upper = self.fit.medians, tails(self.fit.settings.interval)[-1]
        between = self._between * stats.t.ppf(upper, medians.get("nu", np.inf))
        center, reach = medians[POOLED].item(), np.hypot(error * stats.norm.ppf(upper), between).item()
        return Estimate(center, center - reach, center + reach)

    @cached_property
    def _between(self) -> Floats:
        """The SD of the true effects behind the plot's points, each of which averages a study's rows."""
        return np.sqrt(study_variance(self.fit.model, self.fit.medians))

    @cached_property
    def smallness(self) -> Floats:
        """The standard error that is typical of each study's design and sample size.

        A study's own standard error is not used, because sampling error in its means and SDs moves its
        estimate and that standard error together.
        """
        rows, (_, errors) = self.fit.model.studies, unadjusted_effects(self.fit)
        usual, per_sd = errors.copy(), np.array([_error_per_sd(row, self.fit.settings) for row in rows])
        for kind in self._kinds:
            if (counted := kind & np.isfinite(per_sd)).any():
                usual[counted] = per_sd[counted] * np.median((errors / per_sd)[counted])
        return self.studies.mean(usual)

    @cached_property
    def asymmetry(self) -> Asymmetry | None:
        """The regression of effect on smallness, or None if the studies are too few or too similar in size.

        Each design has its own intercept, so that an error in its correction is not mistaken for a slope.
        """
        shares = np.column_stack([self.studies.mean(kind.astype(float)) for kind in self._kinds])
        levels, sizes = linalg.orth(shares), (self.smallness[share > 0] ** -2 for share in shares.T)
        X = np.column_stack([self.smallness, levels])
        varied = any(size.max() >= LEAST_SIZE_RATIO * size.min() for size in sizes)
        if self.too_few or not varied or np.linalg.matrix_rank(X) < X.shape[1]:
            return None
        line, df = meta_regression(self.values, self.errors, X), len(X) - X.shape[1]
        # Knapp and Hartung's scaling, which allows for uncertainty in the heterogeneity.
        return Asymmetry(line.coefficients[0], line.errors[0] * (line.misfit / df) ** 0.5, df)

    @cached_property
    def adjusted(self) -> Estimate | None:
        """The pooled effect minus the part due to asymmetry, or None if that cannot be estimated.

        The slope is estimated within designs, so its error is nearly independent of that of the pooled effect.
        It is that of the effects as the model pools them. Selective publication biases those less than the face
        values in the plot, whose slope would therefore remove too much.
        """
        if not (line := funnel(self.fit, as_pooled=True).asymmetry):
            return None
        own, smallness = self.fit.estimate(), study_weights(self.fit) @ self.smallness[self.studies.owners]
        value = own.value - line.slope * smallness
        doubt = stats.t.ppf(tails(self.fit.settings.interval)[-1], line.df) * line.error * smallness
        below, above = np.hypot([own.value - own.lower, own.upper - own.value], doubt)
        return Estimate(float(value), float(value - below), float(value + above))

    @cached_property
    def _kinds(self) -> list[Flags]:
        """A mask of rows for each combination of design and direction of benefit."""
        rows = zip(self.fit.model.studies, self.fit.model.signs, strict=True)
        kinds = np.array([f"{row.design} {sign}" for row, sign in rows])
        return [kinds == kind for kind in np.unique(kinds)]


def funnel(fit: Fit, *, as_pooled: bool = False) -> Funnel:
    """Compute each study's adjusted effect and standard error. `as_pooled` is that of `effect_evidence`."""
    model, medians, studies = fit.model, fit.medians, StudyMeans(fit.model.studies)
    # The spread of effects between studies is no part of one study's estimate, or of its error.
    no_spread = medians | {"treatment_effect_sd": np.zeros(1)}
    effects, variances = posterior_predictive.effect_evidence(model, no_spread, as_pooled=as_pooled)
    explained = model.regression.mean(medians)[:, 0] - medians[POOLED]
    values = model.signs * effects - explained
    return Funnel(fit, studies, studies.mean(values), studies.error(np.sqrt(variances)))


def _error_per_sd(row: Comparison, settings: Settings) -> float:
    """Return a row's standard error per unit of outcome SD, or NaN if its sample sizes or exposures are unknown."""
    arms, exposed = correlations.arms_of(row), settings.analysis_scale.uses_exposure
    sizes = (arm.post.exposure if exposed and arm.post.exposure > 0 else arm.n for arm in arms)
    return sum(design_effect(row, arm, settings) / size for arm, size in zip(arms, sizes, strict=True)) ** 0.5
