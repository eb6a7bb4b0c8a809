"""Checks of a fit (designs, biases assumed zero, priors and small studies), and their verdicts in words."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress

import numpy as np
from scipy.stats import binom

from metadid_core.model import (
    BASELINE_DIFFERENCE,
    TREND,
    Estimate,
    Flags,
    Floats,
    disabled_reason,
    estimate,
    label,
)
from metadid_core.results.classical import StudyMeans
from metadid_core.results.fit import Fit
from metadid_core.results.method_comparison import egger_test
from metadid_core.results.per_study import normal_interval, observed_contrast, unadjusted_effects
from metadid_core.results.predictive import StudyCheck, replicated_effects, study_checks
from metadid_core.results.sensitivity.refits import claim
from metadid_core.results.small_studies import FEWEST_STUDIES, LEVEL, Funnel
from metadid_core.studies import DESIGN_LABELS, DESIGNS, Design, by_study, count_of
from metadid_core.wording import brief_beside, caveats, departures, joined, rounded


@dataclass(frozen=True)
class DesignCheck:
    """The mean residual of one design's studies minus the mean residual of all the others."""

    design: Design
    residual: Estimate

    @property
    def agrees(self) -> bool:
        """Whether the residual's interval includes zero."""
        return self.residual.lower <= 0 <= self.residual.upper


def design_checks(fit: Fit, replicated: Floats) -> list[DesignCheck]:
    """Compare each design with the others, after the model's corrections. Empty if there is one design.

    `replicated` holds simulated study effects, with shape (draws, rows).
    """
    # Doubt about the pooled effect moves all designs together, so it cancels from each difference.
    residual, level = partial(mean_residual, fit, replicated), fit.settings.interval
    return [
        DesignCheck(design, estimate(residual(own) - residual(~own), level))
        for design in DESIGNS
        if (own := fit.model.of_design(design)).any() and not own.all()
    ]


def mean_residual(fit: Fit, replicated: Floats, chosen: Flags) -> Floats:
    """Return the chosen rows' weighted mean of observed minus replicated effects, with shape (draws,).

    Weights come from interquartile ranges, which heavy tails do not distort.
    """
    own = replicated[:, chosen]
    widths = np.ptp(np.quantile(own, [0.25, 0.75], axis=0), axis=0)
    weights = fit.model.grouping.weights[chosen] * widths**-2.0
    return np.asarray(np.average(unadjusted_effects(fit)[0][chosen] - own, axis=1, weights=weights))


@dataclass(frozen=True, eq=False)
class MeasuredBias:
    """The measured values of one bias that other studies lack, with one value and standard error per study."""

    name: str
    where: str  # names the direction, in a table that has both
    assumed_zero: bool
    values: Floats
    errors: Floats

    def contradicts_zero(self, level: float) -> bool:
        """Return whether the bias is assumed zero although its mean differs from zero at this level.

        The mean is a fixed-effect one, since under that assumption the values differ only by sampling error.
        """
        if not (self.assumed_zero and len(self.values)):
            return False
        weights = self.errors**-2
        mean = normal_interval(float(np.average(self.values, weights=weights)), weights.sum() ** -0.5, level)
        return not mean.lower <= 0 <= mean.upper


def measured_biases(fit: Fit) -> Iterator[MeasuredBias]:
    """Yield the measured values of each bias that some study lacks, for each direction of benefit."""
    studies, rules = fit.model.studies, fit.model.borrowing
    for name, reading, lacks, measures in (
        (departures.TIME_TREND, TREND, rules.lacks_trend, rules.measures_trend),
        (departures.IMBALANCE, BASELINE_DIFFERENCE, rules.lacks_imbalance, rules.measures_imbalance),
    ):
        assumed_zero = getattr(fit.settings, departures.BIAS_SETTINGS[name]) == "fixed_zero"
        values, errors = observed_contrast(fit, reading)
        for direction in dict.fromkeys(study.direction for study in studies if lacks(study)):
            rows = np.array([measures(study) and study.direction == direction for study in studies])
            means = StudyMeans(list(compress(studies, rows)))
            where = f" where {direction} is better" * fit.mixed_directions
            yield MeasuredBias(name, where, assumed_zero, means.mean(values[rows]), means.error(errors[rows]))


# The significance level of the binomial test of how many studies lie within their intervals.
COVERAGE_ALPHA = 0.05
# Fewer studies than this cannot show how much a trend or an imbalance varies, so any other study would fit.
FEWEST_MEASURING = 3


def asymmetry_sentence(studies: Funnel) -> str:
    """State the result of the test of funnel plot asymmetry, or why it cannot be run."""
    if not (line := studies.asymmetry):
        alike = "With the studies of each design so alike in size"
        why = f"With fewer than {FEWEST_STUDIES} studies" if studies.too_few else alike
        return f"{why}, the funnel plot cannot tell whether small studies find different effects from large ones."
    test = f"asymmetry test: t = {rounded(line.t, 0.1)} on {line.df:,} degrees of freedom, {p_value(line.p)}"
    if not studies.asymmetric:
        return (
            "The funnel plot shows no clear asymmetry: small and large studies do not clearly differ, although "
            f"some studies could still have gone unpublished ({test})."
        )
    larger = line.slope * studies.fit.estimate().value > 0
    size = "larger" if larger else "smaller"
    cause = "Publication bias is one possible cause."
    if not (larger or studies.favours_conclusion):
        cause = (
            "Publication bias usually does the opposite, so the small studies may differ in some other way."
        )
    return (
        f"The funnel plot is asymmetric: small studies show {size} effects than large ones of the same design "
        f"({test}). {cause}"
    )


def adjusted_sentence(studies: Funnel) -> str:
    """State the effect adjusted for small-study effects, or return an empty string if there is none."""
    if not (effect := studies.adjusted):
        return ""
    claimed = claim(studies.fit)  # rounded as it is among the alternatives
    return (
        "As a check only, the way that effects change with study size suggests that a very large study would find "
        f"{claimed.units.named(claimed.number(effect.value))} ({claimed.units.level_name} {claimed.interval(effect)})."
    )


def egger_sentence(studies: Funnel) -> str:
    """State the result of Egger's test, or return an empty string if there are too few studies."""
    fit = studies.fit
    if studies.too_few or not (test := egger_test(fit)):
        return ""
    units = claim(fit).units
    mixed = sum(map(bool, fit.design_counts.values())) > 1
    advice = ", so rely on the test above, which uses the corrected results" * bool(studies.asymmetry)
    return (
        "The uncorrected results were tested for asymmetry by the mixed-effects version of Egger's test. It finds "
        f"{'a' if test.p < LEVEL else 'no'} clear difference between small and large studies (z = "
        f"{rounded(test.z, 0.1)}, {p_value(test.p)}), and predicts {units.full(test.limit)} for a very large study."
        + f" That test can mistake a difference between designs for an effect of study size{advice}." * mixed
        + " With counts of events it can also find asymmetry where there is none." * units.display.of_events
    )


def p_value(p: float) -> str:
    """Format a p value to three decimals."""
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


class _Advice(str):
    """A sentence of advice that the screen shows and the report omits."""


def design_residual_texts(fit: Fit, designs: Sequence[DesignCheck]) -> dict[str, str]:
    """Format each design's residual, so that the chart and the verdict print the same numbers."""
    units = fit.units.for_column(check.residual for check in designs)
    return {DESIGN_LABELS[check.design]: brief_beside(check.residual, 0, units) for check in designs}


def predictive_verdict(
    fit: Fit, studies: Sequence[StudyCheck], designs: Sequence[DesignCheck], *, advise: bool = True
) -> tuple[bool | None, str]:
    """Return whether the model passes its predictive checks, and the reasons.

    The flag is None if there are too few studies to tell. With `advise=False`, suggested remedies are
    omitted.
    """
    faults = [*_bias_faults(fit), *_overall_faults(fit), *_design_faults(fit, designs)]
    faults += _study_faults(fit, studies)
    if faults:
        return False, " ".join(fault for fault in faults if advise or not isinstance(fault, _Advice))
    if len(by_study(fit.model.studies)) == 1:
        return None, "One study cannot test the model, which is fitted to that study alone."
    found = f"{_coverage(fit, studies)}{_agreement(fit, designs)}."
    if reasons := list(_reasons_inconclusive(fit)):
        return None, f"These studies cannot show whether the model fits, because {joined(reasons)}. {found}"
    return True, f"The model predicts these studies well: {found}"


def check_model(fit: Fit) -> tuple[bool | None, str]:
    """Run the posterior predictive checks of a fit.

    Parameters
    ----------
    fit : Fit
        The fit to check against its own studies.

    Returns
    -------
    passed : bool or None
        Whether the model passes, or None if there are too few studies to tell.
    reasons : str
        The verdict as the report words it.
    """
    replicated = replicated_effects(fit)
    studies, designs = study_checks(fit, replicated), design_checks(fit, replicated)
    return predictive_verdict(fit, studies, designs, advise=False)


def with_small_studies(verdict: tuple[bool | None, str], sizes: Funnel) -> tuple[bool | None, str]:
    """Add the funnel plot's result to a verdict, which fails if the plot is asymmetric."""
    passed, sentence = verdict
    if sizes.asymmetric:
        return False, f"{asymmetry_sentence(sizes)} {sentence}"
    return passed, f"{sentence} {asymmetry_sentence(sizes)}"


def _reasons_inconclusive(fit: Fit) -> Iterator[str]:
    """Yield each reason why the studies are too few to test the model."""
    if (count := len(by_study(fit.model.studies))) < caveats.FEW_STUDIES:
        yield f"there are only {count}"
        return
    for bias in measured_biases(fit):
        if (count := len(bias.values)) < FEWEST_MEASURING:
            few = {0: "no study measures", 1: "only one study measures"}
            yield f"{few.get(count, f'only {count} studies measure')} the {bias.name}{bias.where}"


def _bias_faults(fit: Fit) -> Iterator[str]:
    """Yield a sentence and advice for each bias that is assumed zero but that the studies measure as nonzero.

    Omitting a real bias inflates the heterogeneity until every study fits, so coverage would not reveal it.
    """
    for bias in measured_biases(fit):
        if bias.contradicts_zero(fit.settings.interval):
            ends = (bias.values.min(), bias.values.max())
            span = " to ".join(dict.fromkeys(fit.units.number(end, 4 * bias.errors.min()) for end in ends))
            found = (
                "control groups changed"
                if bias.name == departures.TIME_TREND
                else "groups differed at baseline"
            )
            yield (
                f"The studies contradict the assumption of no {bias.name}{bias.where}. In the "
                f"{count_of(len(bias.values))} that measured it, the {found} by {fit.units.size(span)}, "
                "which is more than random variation would explain."
            )
            yield _Advice(f"On the Assumptions screen, let the {bias.name} be shared across designs.")


def _overall_faults(fit: Fit) -> Iterator[str]:
    """Yield sentences on prior-data conflicts and on a nonzero mean residual.

    A prior that holds the effect back inflates the heterogeneity, so coverage would not reveal it.
    """
    conflicts, units = fit.prior_conflicts, fit.units
    everyone = np.ones(len(fit.model.studies), bool)
    miss = estimate(mean_residual(fit, replicated_effects(fit), everyone), fit.settings.interval)
    yield from conflicts
    if not miss.lower <= 0 <= miss.upper:
        off = f"{units.size(brief_beside(miss, 0, units), named=False)} ({units.name}, {units.level_name})"
        yield f"The model does not predict the studies well: on average, they differ from its predictions by {off}."
        if fit.settings.priors.chosen() and not conflicts:
            yield _Advice("Look again at your priors, which together may conflict with the data.")
        elif not conflicts and any(row.randomised and row.traits.has_all_cells for row in fit.model.studies):
            yield _Advice(
                "Check that the groups in studies marked as randomised were really similar at baseline."
            )


def _design_faults(fit: Fit, designs: Sequence[DesignCheck]) -> Iterator[str]:
    """Yield sentences and advice if any design disagrees with the others."""
    if not (apart := [DESIGN_LABELS[check.design] for check in designs if not check.agrees]):
        return
    texts, units = design_residual_texts(fit, designs), fit.units
    named = apart[-1:] if len(designs) == 2 else apart  # with two designs, each row mirrors the other
    lie = joined(
        [
            f"{name.lower()} studies differ from the rest by {units.size(texts[name], named=False)}"
            for name in named
        ]
    )
    yield f"The designs disagree. {lie[0].upper()}{lie[1:]} ({units.name}, {units.level_name}s)."
    if units.level < 0.95:
        yield f"At this interval level, up to {1 - units.level:.0%} of designs differ through sampling error alone."
    lacked = departures.lacked_biases(fit.model.studies, fit.settings)
    if beliefs := [f"the {bias}" if bias == departures.TIME_TREND else bias for bias in lacked]:
        yield _Advice(f"Look again at what you assume about {joined(beliefs)}.")
    yield from _suggestion(fit, "design_effects")


def _study_faults(fit: Fit, studies: Sequence[StudyCheck]) -> Iterator[str]:
    """Yield a sentence and advice if too few studies lie within their predictive intervals."""
    # The rows of one study tend to miss together, so each study counts once, by its share of rows inside.
    rows, inside = [check.study for check in studies], np.array([check.inside for check in studies])
    shares, level = StudyMeans(rows).mean(inside), fit.settings.interval
    if not shares.any() or binom.cdf(round(shares.sum()), len(shares), level) < COVERAGE_ALPHA:
        yield f"Only {_coverage(fit, studies)}."
        yield from _suggestion(fit, "robust_heterogeneity")


def _suggestion(fit: Fit, switch: str) -> Iterator[str]:
    """Yield advice to turn on a setting, unless it is on already or could have no effect."""
    if not getattr(fit.settings, switch) and not disabled_reason(switch, fit.model.studies, fit.settings):
        yield _Advice(f"You could try “{label(switch)}”.")


def _coverage(fit: Fit, studies: Sequence[StudyCheck]) -> str:
    """Return a clause that counts the studies within their predictive intervals."""
    inside = sum(check.inside for check in studies)
    lie = "lies" if inside == 1 else "lie"
    count = len(by_study(fit.model.studies))
    total = count_of(count) if count == len(studies) else f"{len(studies):,} rows, from {count_of(count)},"
    return f"{inside:,} of {total} {lie} within the {fit.units.level_name} that the model predicts"


def _agreement(fit: Fit, designs: Sequence[DesignCheck]) -> str:
    """Return a clause saying that the designs agree, naming any parameter that could hide a difference."""
    if not designs:
        return ""
    free = ["design offsets"] * departures.has_offsets(fit.model)
    free += [f"unmeasured {bias.name}" for bias in departures.biases(fit.model) if not bias.measured]
    if free:
        return f". No design clearly differs from the rest, but the {joined(free)} could hide a difference"
    return ", and no design clearly differs from the rest"
