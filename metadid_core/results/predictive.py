"""Predictive checks: would the fitted model produce data like these?

Replicates are of what each study observed, so they include its trend, imbalance, covariates and sampling error.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr
from scipy.stats import binom

from metadid_core.engines.memo import memo
from metadid_core.engines.posterior import Posterior
from metadid_core.model.arrays import Flags, Floats
from metadid_core.model.divisors import baseline
from metadid_core.model.estimate import Estimate, estimate, tails
from metadid_core.model.generative import replicate, thinned
from metadid_core.model.model import Model
from metadid_core.model.readings import EFFECT
from metadid_core.model.settings import label, why_inert
from metadid_core.results.fit import STUDY_VALUES, Fit
from metadid_core.results.prior_conflict import prior_conflicts
from metadid_core.results.sensitivity.trials import listed
from metadid_core.results.studies import face_values
from metadid_core.studies.study import DESIGN_LABELS, DESIGNS, Design, Group, Study, Time
from metadid_core.wording.corrections import biases, has_offsets
from metadid_core.wording.printing import brief_beside

# Studies × replicates at most, within these bounds on the replicates.
BUDGET, REPLICATES = 200_000, (200, 4000)
# Enough replicates for the band of a distribution function.
BAND_REPLICATES = 1000
# Too few studies lie within their intervals when chance would leave so few less often than this.
SURPRISING = 0.05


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
    """How far a design's studies lie from where the other designs put them."""

    design: Design
    miss: Estimate

    @property
    def agrees(self) -> bool:
        return self.miss.lower <= 0 <= self.miss.upper


def replicated_effects(fit: Fit) -> Floats:
    """Face-value effects of new studies like each real one, (N, K)."""
    return _replicated(fit.model, fit.posterior)


@memo(16, weigh=lambda effects: effects.nbytes, maxbytes=40_000_000)
def _replicated(model: Model, posterior: Posterior) -> Floats:
    count = int(np.clip(BUDGET // len(model.studies), *REPLICATES))
    # Draws are used again where there are too few, so that a verdict does not hang on Monte Carlo error.
    draws = {name: np.resize(values, count) for name, values in thinned(posterior.draws, count).items()}
    _, readings = replicate(model, draws, np.random.default_rng([model.settings.seed, 3]))
    return model.signs * readings[..., EFFECT]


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
    # Doubt about the pooled effect moves all designs together, so it cancels from each difference.
    return [
        DesignCheck(
            design,
            estimate(_miss(fit, replicated, own) - _miss(fit, replicated, ~own), fit.settings.interval),
        )
        for design in DESIGNS
        if (own := fit.model.of_design(design)).any() and not own.all()
    ]


def design_misses(fit: Fit, designs: Sequence[DesignCheck]) -> dict[str, str]:
    """Each design's miss in print, for the chart and the verdict alike."""
    units = fit.units.for_column(check.miss for check in designs)
    return {DESIGN_LABELS[check.design]: brief_beside(check.miss, 0, units) for check in designs}


def predictive_verdict(
    fit: Fit, studies: Sequence[StudyCheck], designs: Sequence[DesignCheck]
) -> tuple[bool, str]:
    """Whether the model passes, and why, in words. Every fault is told, since one may cause another."""
    if faults := [*_overall_faults(fit), *_design_faults(fit, designs), *_study_faults(fit, studies)]:
        return False, " ".join(faults)
    if len(studies) == 1:
        return True, "One study cannot test the model, which is fitted to that study alone."
    return True, f"The model predicts these studies well: {_count(fit, studies)}{_agreement(fit, designs)}."


def _overall_faults(fit: Fit) -> Iterator[str]:
    """A prior that holds the effect back widens the spread until every study fits, so counts cannot show it."""
    conflicts, units = prior_conflicts(fit), fit.units
    everyone = np.ones(len(fit.model.studies), bool)
    miss = estimate(_miss(fit, replicated_effects(fit), everyone), fit.settings.interval)
    if conflicts:
        yield "The prior conflicts with the data."
        yield from (conflict.sentence for conflict in conflicts)
    if not miss.lower <= 0 <= miss.upper:
        off = f"{brief_beside(miss, 0, units)} from them ({units.name}, {units.level_name})"
        yield f"The model's predictions are off: on average the studies lie {off}."
        if fit.settings.priors.chosen() and not conflicts:
            yield "Look again at your priors, which together may conflict with the data."
        elif not conflicts and any(study.randomised and study.design == "did" for study in fit.model.studies):
            yield "See whether the arms of the studies marked as randomised really started level."


def _design_faults(fit: Fit, designs: Sequence[DesignCheck]) -> Iterator[str]:
    if not (apart := [DESIGN_LABELS[check.design] for check in designs if not check.agrees]):
        return
    texts, units = design_misses(fit, designs), fit.units
    named = apart[-1:] if len(designs) == 2 else apart  # with two designs, each row mirrors the other
    lie = listed([f"{name.lower()} studies lie {texts[name]}" for name in named])
    yield f"The designs disagree. {lie[0].upper()}{lie[1:]} from the rest ({units.name}, {units.level_name}s)."
    if units.level < 0.95:
        yield f"At this level, chance alone puts up to {1 - units.level:.0%} of designs apart."
    beliefs = [
        belief
        for belief, setting in (
            ("the time trend", "time_trend"),
            ("baseline imbalance", "baseline_imbalance"),
        )
        if not why_inert(setting, fit.model.studies, fit.settings)
    ]
    if beliefs:
        yield f"Look again at what you assume about {listed(beliefs)}."
    yield from _suggestion(fit, "design_effects")


def _study_faults(fit: Fit, studies: Sequence[StudyCheck]) -> Iterator[str]:
    inside = sum(check.inside for check in studies)
    if not inside or binom.cdf(inside, len(studies), fit.settings.interval) < SURPRISING:
        yield f"Only {_count(fit, studies)}."
        yield from _suggestion(fit, "robust_heterogeneity")


def _suggestion(fit: Fit, switch: str) -> Iterator[str]:
    if not getattr(fit.settings, switch) and not why_inert(switch, fit.model.studies, fit.settings):
        yield f"You could try “{label(switch)}”."


def _count(fit: Fit, studies: Sequence[StudyCheck]) -> str:
    inside = sum(check.inside for check in studies)
    lie = "lies within its" if inside == 1 else "lie within their"
    count = f"{inside:,} of {len(studies):,} {'study' if len(studies) == 1 else 'studies'}"
    return f"{count} {lie} {100 * fit.settings.interval:g}% predictive interval"


def _agreement(fit: Fit, designs: Sequence[DesignCheck]) -> str:
    """Designs cannot be seen to disagree where a free parameter takes up their difference."""
    if not designs:
        return ""
    free = ["design offsets"] * has_offsets(fit.model)
    free += [f"unmeasured {bias.name}" for bias in biases(fit.model) if not bias.measured]
    if free:
        return f". No design lies apart, but the {listed(free)} could hide a difference"
    return ", and the designs agree"


def _miss(fit: Fit, replicated: Floats, chosen: Flags) -> Floats:
    """How far these studies lie from each replicate, on average. Long tails do not upset quartiles as weights."""
    own = replicated[:, chosen]
    weights = np.ptp(np.quantile(own, [0.25, 0.75], axis=0), axis=0) ** -2.0
    return np.asarray(np.average(face_values(fit)[0][chosen] - own, axis=1, weights=weights))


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
            title = f"{sample.group.capitalize()}, {'before' if sample.time == 'pre' else 'after'}"
            checks.append(
                CdfCheck(
                    title, grid, _cdf(values, grid), np.quantile(shares, tails(fit.settings.interval), axis=0)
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


def _cdf_check(title: str, observed: Floats, replicated: Floats, level: float) -> CdfCheck:
    ends = np.append(observed, np.quantile(replicated, [0.02, 0.98]))
    margin = 0.03 * np.ptp(ends)
    grid = np.linspace(ends.min() - margin, ends.max() + margin, 120)
    curves = [_cdf(values, grid) for values in replicated[:: max(len(replicated) // BAND_REPLICATES, 1)]]
    return CdfCheck(title, grid, _cdf(observed, grid), np.quantile(curves, tails(level), axis=0))


def _cdf(values: Floats, grid: Floats) -> Floats:
    return np.searchsorted(np.sort(values), grid, side="right") / len(values)
