"""Predictive checks: would the fitted model produce data like these?

Replicates are of what each study observed, so they include its trend, imbalance, covariates and sampling error.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from metadid_core.engines import Posterior, memo
from metadid_core.model import EFFECT, Estimate, Floats, Model, normalisation, posterior_predictive, tails
from metadid_core.results.fit import STUDY_VALUES, Fit
from metadid_core.results.per_study import has_several_rows, unadjusted_effects
from metadid_core.studies import DESIGNS, Comparison, Design, Group, Time

# Studies × replicates at most, within these bounds on the replicates.
BUDGET, REPLICATES = 200_000, (200, 4000)
# Enough replicates for the band of a distribution function.
BAND_REPLICATES = 1000


@dataclass(frozen=True, eq=False)
class CdfCheck:
    """The observed distribution function on a grid, and the band in which replicated ones lie."""

    grid: Floats
    observed: Floats
    band: Floats  # (3, grid): median, lower, upper


@dataclass(frozen=True)
class StudyCheck:
    """One row's observed effect, and the interval in which the model predicts it."""

    study: Comparison
    observed: float
    predicted: Estimate

    @property
    def inside(self) -> bool:
        """Whether the observed effect lies within the predicted interval."""
        return self.predicted.lower <= self.observed <= self.predicted.upper


def counted(fit: Fit) -> str:
    """Return "studies" if every study has one row, and otherwise "rows", for use in a chart's labels."""
    return "rows" if has_several_rows(fit) else "studies"


def replicated_effects(fit: Fit) -> Floats:
    """Simulate the unadjusted effects of new studies like the real ones, (N replicates, K rows)."""
    return _replicated(fit.model, fit.posterior)


@memo(16, weigh=lambda effects: effects.nbytes, maxbytes=40_000_000)
def _replicated(model: Model, posterior: Posterior) -> Floats:
    """Draw posterior predictive replicates of each row's effect, with the pooled effect's sign convention."""
    count = int(np.clip(BUDGET // len(model.studies), *REPLICATES))
    # Draws are used again where there are too few, so that a verdict does not hang on Monte Carlo error.
    draws = {
        name: np.resize(values, count)
        for name, values in posterior_predictive.thinned(posterior.draws, count).items()
    }
    _, readings = posterior_predictive.replicate(
        model, draws, np.random.default_rng([model.settings.seed, 3])
    )
    return model.signs * readings[..., EFFECT]


def effect_cdfs(fit: Fit, replicated: Floats) -> dict[Design, CdfCheck]:
    """Compare the observed and replicated distribution functions of the effects, separately for each design."""
    observed, _ = unadjusted_effects(fit)
    return {
        design: _cdf_check(observed[own], replicated[:, own], fit.settings.interval)
        for design in DESIGNS
        if (own := fit.model.of_design(design)).any()
    }


def study_checks(fit: Fit, replicated: Floats) -> list[StudyCheck]:
    """Compare each row's observed effect with its predictive interval, in order of design."""
    predicted = np.quantile(replicated, tails(fit.settings.interval), axis=0).T.tolist()
    columns = zip(fit.model.studies, unadjusted_effects(fit)[0].tolist(), predicted, strict=True)
    checks = [StudyCheck(study, observed, Estimate(*interval)) for study, observed, interval in columns]
    return sorted(checks, key=lambda check: list(DESIGNS).index(check.study.design))


def individual_studies(fit: Fit) -> list[str]:
    """Return the ids of the included studies that have individual participant data."""
    sampled = {sample.study for sample in fit.analysis.data.samples}
    return [study.id for study in fit.model.studies if study.id in sampled and not study.reported]


def cell_cdfs(fit: Fit, study_id: str) -> dict[tuple[Group, Time], CdfCheck]:
    """Compare a study's individual values in each group and time with normal samples around the fitted mean."""
    index = [study.id for study in fit.model.studies].index(study_id)
    study, rng = fit.model.studies[index], np.random.default_rng([fit.settings.seed, 4])
    means, checks = _cell_means(fit, index), {}
    for sample in fit.analysis.data.samples:
        if sample.study == study_id and (sample.group, sample.time) in means:
            arm, values = getattr(study, sample.group), np.array(sample.quantiles)
            sd, mean = getattr(arm, sample.time).sd, means[sample.group, sample.time]
            low, high = mean.mean() - 2.5 * sd, mean.mean() + 2.5 * sd
            grid = np.linspace(min(values[0], low), max(values[-1], high), 80)
            # A sample's distribution function at a point is a binomial share, so no people need be simulated.
            shares = rng.binomial(round(arm.n), ndtr((grid - mean[:, None]) / sd)) / round(arm.n)
            band = np.quantile(shares, tails(fit.settings.interval), axis=0)
            checks[sample.group, sample.time] = CdfCheck(grid, _cdf(values, grid), band)
    return checks


def _cell_means(fit: Fit, index: int) -> dict[tuple[Group, Time], Floats]:
    """Return draws of a study's true mean in each group and time, in its own units."""
    model, study = fit.model, fit.model.studies[index]
    effect, trend, imbalance = (fit.study_draws(value)[index] for value in STUDY_VALUES)
    closed = model.settings.regression_to_mean * model.borrowing.regresses(study) * imbalance
    # All that the treated group gains over parallel trends, whether or not treatment causes it.
    effect = effect * model.signs[index] - closed + model.blocks.offsets[index, EFFECT]
    unit = model.contrasts.divisors[index]
    level = np.full_like(effect, normalisation.baseline(study))
    if not study.traits.has_control:
        return {("treatment", "pre"): level, ("treatment", "post"): level + unit * (effect + trend)}
    if study.traits.is_post_only:
        difference = (effect + imbalance) / (1 + trend if model.is_ratio[index] else 1)
        return {("control", "post"): level, ("treatment", "post"): level + unit * difference}
    return {
        ("control", "pre"): level,
        ("control", "post"): level + unit * trend,
        ("treatment", "pre"): level + unit * imbalance,
        ("treatment", "post"): level + unit * (imbalance + trend + effect),
    }


def _cdf_check(observed: Floats, replicated: Floats, level: float) -> CdfCheck:
    """Evaluate the distribution function of `observed`, (K,), and a band for those of `replicated`, (N, K)."""
    ends = np.append(observed, np.quantile(replicated, [0.02, 0.98]))
    margin = 0.03 * np.ptp(ends)
    grid = np.linspace(ends.min() - margin, ends.max() + margin, 120)
    curves = [_cdf(values, grid) for values in replicated[:: max(len(replicated) // BAND_REPLICATES, 1)]]
    return CdfCheck(grid, _cdf(observed, grid), np.quantile(curves, tails(level), axis=0))


def _cdf(values: Floats, grid: Floats) -> Floats:
    """Evaluate the empirical distribution function of the values at each point of the grid."""
    return np.searchsorted(np.sort(values), grid, side="right") / len(values)
