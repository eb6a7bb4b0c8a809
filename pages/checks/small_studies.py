"""Sentences about small-study effects, shared by the Checks screen and the report."""

from dataclasses import replace

from metadid_core.results.funnel import FEWEST_STUDIES, Funnel
from metadid_core.results.sensitivity.overview import adjusted_effect
from metadid_core.results.sensitivity.refits import claim
from metadid_core.wording.units import rounded
from pages.compare.classical import egger_test


def asymmetry_sentence(studies: Funnel) -> str:
    """State the result of the test of funnel plot asymmetry, or why it cannot be run."""
    if not (line := studies.asymmetry):
        why = (
            f"With fewer than {FEWEST_STUDIES} studies"
            if studies.too_few
            else "With the studies of each design so alike in size"
        )
        return f"{why}, the funnel plot cannot tell whether small studies find different effects from large ones."
    test = f"t = {rounded(line.t, 0.1)} on {line.df:,} degrees of freedom, {p_value(line.p)}"
    if not studies.asymmetric:
        return (
            "The funnel plot shows no clear asymmetry: small and large studies do not clearly differ, although "
            f"some studies could still have gone unpublished ({test})."
        )
    larger = line.slope * studies.fit.estimate().value > 0
    size = "larger" if larger else "smaller"
    cause = (
        "Publication bias is one possible cause."
        if larger or studies.favours_conclusion
        else "Publication bias usually does the opposite, so the small studies may differ in some other way."
    )
    return (
        f"The funnel plot is asymmetric: small studies show {size} effects than large ones of the same design "
        f"({test}). {cause}"
    )


def adjusted_sentence(studies: Funnel) -> str:
    """State the effect adjusted for small-study effects, or return an empty string if there is none."""
    if not (effect := adjusted_effect(studies)):
        return ""
    claimed = claim(studies.fit)  # rounded as it is among the alternatives
    return (
        "Adjusted for small-study effects, by extrapolating to a very large study, the pooled effect is "
        f"{claimed.number(effect.value)} "
        f"{claimed.units.suffix} ({claimed.units.level_name} {claimed.interval(effect)})."
    )


def egger_sentence(studies: Funnel) -> str:
    """State the result of Egger's test, or return an empty string if there are too few studies."""
    fit = studies.fit
    if studies.too_few or not (test := egger_test(fit)):
        return ""
    units = replace(fit.units, precision=claim(fit).units.precision)
    mixed = sum(map(bool, fit.design_counts.values())) > 1
    return (
        "On the uncorrected results, the mixed-effects version of Egger's test for asymmetry gives "
        f"z = {rounded(test.z, 0.1)}, {p_value(test.p)}, and predicts {units.full(test.limit)} for a very large study."
        + " That test can mistake a difference between designs for an effect of study size."
        * mixed
    )


def p_value(p: float) -> str:
    """Format a p value to three decimals."""
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"
