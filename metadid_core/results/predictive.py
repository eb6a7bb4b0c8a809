"""Predictive checks: would the fitted model produce data like these?

Replicates are of what each study observed, so they include its trend, imbalance, covariates and sampling error.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr
from scipy.stats import binom

from metadid_core.model.arrays import Floats
from metadid_core.model.divisors import baseline
from metadid_core.model.generative import replicate, thinned
from metadid_core.model.readings import EFFECT
from metadid_core.results.estimate import Estimate, estimate, tails
from metadid_core.results.fit import STUDY_VALUES, Fit
from metadid_core.results.studies import face_values
from metadid_core.studies.study import DESIGN_LABELS, DESIGNS, Design, Group, Study, Time

# Studies × replicates at most, within these bounds on the replicates.
BUDGET, REPLICATES = 100_000, (200, 1000)
# A design's studies are out of line when replicates are as extreme less often than this.
SURPRISING = 0.01


@dataclass(frozen=True, eq=False)
class CdfCheck:
    """The observed distribution function on a grid, and the band in which replicated ones lie."""

    label: str
    grid: Floats
    observed: Floats
    band: Floats  # (3, grid): median, lower, upper


@dataclass(frozen=True)
class StudyCheck:
    study: Study
    observed: float
    predicted: Estimate

    @property
    def inside(self) -> bool:
        return self.predicted.lower <= self.observed <= self.predicted.upper


@dataclass(frozen=True)
class DesignCheck:
    """How far a design's studies lie from their predictions on average, and how often replicates lie as far."""

    design: Design
    miss: Estimate
    p_value: float


def replicated_effects(fit: Fit) -> Floats:
    """Face-value effects of new studies like each real one, (N, K)."""
    count = int(np.clip(BUDGET // len(fit.model.studies), *REPLICATES))
    rng = np.random.default_rng([fit.settings.seed, 3])
    _, readings = replicate(fit.model, thinned(fit.posterior.draws, count), rng)
    return fit.model.signs * readings[..., EFFECT]


def effect_cdfs(fit: Fit, replicated: Floats) -> dict[Design, CdfCheck]:
    """One check a design, since pooling them would hide a design that is predicted badly."""
    observed, _ = face_values(fit)
    return {
        design: _cdf_check(DESIGN_LABELS[design], observed[own], replicated[:, own], fit.settings.interval)
        for design in DESIGNS
        if (own := fit.model.of_design(design)).any()
    }


def study_checks(fit: Fit, replicated: Floats) -> list[StudyCheck]:
    predicted = np.quantile(replicated, tails(fit.settings.interval), axis=0).T.tolist()
    columns = zip(fit.model.studies, face_values(fit)[0].tolist(), predicted, strict=True)
    checks = [StudyCheck(study, observed, Estimate(*interval)) for study, observed, interval in columns]
    return sorted(checks, key=lambda check: DESIGNS.index(check.study.design))


def design_checks(fit: Fit, replicated: Floats) -> list[DesignCheck]:
    """Whether the designs agree, once the model has allowed for what it believes of them."""
    misses, weights, checks = face_values(fit)[0] - replicated, 1 / _spreads(replicated) ** 2, []
    # Uncertainty about the pooled effect moves all designs together and is no disagreement, so it is taken out.
    misses -= np.average(misses, axis=1, weights=weights)[:, None]
    for design in DESIGNS:
        if (own := fit.model.of_design(design)).any() and not own.all():
            miss = np.average(misses[:, own], axis=1, weights=weights[own])
            miss -= np.average(misses[:, ~own], axis=1, weights=weights[~own])
            above = float(np.mean(miss > 0))
            checks.append(
                DesignCheck(design, estimate(miss, fit.settings.interval), 2 * min(above, 1 - above))
            )
    return checks


def predictive_verdict(
    fit: Fit, studies: Sequence[StudyCheck], designs: Sequence[DesignCheck]
) -> tuple[bool, str]:
    """Whether the model passes, and why, in words."""
    inside, level = sum(check.inside for check in studies), fit.settings.interval
    count = f"{inside:,} of {len(studies):,} studies lie within their {100 * level:g}% predictive interval"
    worst = min(designs, key=lambda check: (check.p_value, -abs(check.miss.value)), default=None)
    if worst and worst.p_value < SURPRISING:
        return False, (
            f"The designs disagree. {DESIGN_LABELS[worst.design]} studies lie {fit.units.full(worst.miss)} from "
            "where the others put them. Look again at the trend and imbalance assumptions, or let designs differ."
        )
    if binom.cdf(inside, len(studies), level) < SURPRISING:
        return False, f"Only {count}. Try allowing outlying studies."
    return (
        True,
        f"The model predicts these studies well: {count}{', and the designs agree' if designs else ''}.",
    )


def individual_studies(fit: Fit) -> list[str]:
    """The included studies whose individual values are known."""
    sampled = {sample.study for sample in fit.analysis.data.samples}
    return [study.id for study in fit.model.studies if study.id in sampled and not study.reported]


def cell_cdfs(fit: Fit, study_id: str) -> list[CdfCheck]:
    """Each cell's individual values, against normal samples around the mean that the model gives that cell."""
    index = [study.id for study in fit.model.studies].index(study_id)
    study, rng = fit.model.studies[index], np.random.default_rng([fit.settings.seed, 4])
    means, checks = _cell_means(fit, index), []
    for sample in fit.analysis.data.samples:
        if sample.study == study_id and (sample.group, sample.time) in means:
            arm, values = getattr(study, sample.group), np.array(sample.quantiles)
            sd, mean = getattr(arm, sample.time).sd, means[sample.group, sample.time]
            grid = np.linspace(
                min(values[0], mean.mean() - 2.5 * sd), max(values[-1], mean.mean() + 2.5 * sd), 80
            )
            # A sample's distribution function at a point is a binomial share, so no people need be simulated.
            shares = rng.binomial(round(arm.n), ndtr((grid - mean[:, None]) / sd)) / round(arm.n)
            label = f"{sample.group.capitalize()}, {'before' if sample.time == 'pre' else 'after'}"
            checks.append(
                CdfCheck(
                    label, grid, _cdf(values, grid), np.quantile(shares, tails(fit.settings.interval), axis=0)
                )
            )
    return checks


def _cell_means(fit: Fit, index: int) -> dict[tuple[Group, Time], Floats]:
    """Draws of a study's true cell means in its own units, anchored at the cell that sets its level."""
    model, study = fit.model, fit.model.studies[index]
    effect, trend, imbalance = (fit.study_draws(value)[index] for value in STUDY_VALUES)
    effect, unit = effect * model.signs[index], model.readings.divisors[index]
    level = np.full_like(effect, baseline(study))
    if study.design == "pp":
        return {("treatment", "pre"): level, ("treatment", "post"): level + unit * (effect + trend)}
    if study.design == "rct":
        difference = (effect + imbalance) / (1 + trend if model.is_ratio[index] else 1)
        return {("control", "post"): level, ("treatment", "post"): level + unit * difference}
    return {
        ("control", "pre"): level,
        ("control", "post"): level + unit * trend,
        ("treatment", "pre"): level + unit * imbalance,
        ("treatment", "post"): level + unit * (imbalance + trend + effect),
    }


def _cdf_check(label: str, observed: Floats, replicated: Floats, level: float) -> CdfCheck:
    ends = np.append(observed, np.quantile(replicated, [0.02, 0.98]))
    margin = 0.03 * np.ptp(ends)
    grid = np.linspace(ends.min() - margin, ends.max() + margin, 120)
    curves = [_cdf(values, grid) for values in replicated]
    return CdfCheck(label, grid, _cdf(observed, grid), np.quantile(curves, tails(level), axis=0))


def _cdf(values: Floats, grid: Floats) -> Floats:
    return np.searchsorted(np.sort(values), grid, side="right") / len(values)


def _spreads(replicated: Floats) -> Floats:
    """Each study's interquartile range, which long tails do not upset."""
    return np.ptp(np.quantile(replicated, [0.25, 0.75], axis=0), axis=0)
