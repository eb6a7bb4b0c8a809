"""What the funnel shows, in words that suit a screen and a paper alike."""

from dataclasses import replace

from metadid_core.results.funnel import FEWEST_STUDIES, Funnel
from metadid_core.results.sensitivity.conclusion import claim
from metadid_core.results.sensitivity.small_studies import adjusted_effect
from metadid_core.wording.units import rounded
from pages.compare.classical import egger
from pages.shared.study_results import normal_interval


def asymmetry_sentence(studies: Funnel) -> str:
    if not (line := studies.asymmetry):
        why = (
            f"With fewer than {FEWEST_STUDIES} studies"
            if studies.too_few
            else "With the studies of each design so alike in size"
        )
        return f"{why}, the test for small-study effects cannot tell whether there are any."
    test = f"t = {rounded(line.t, 0.1)} on {line.df:,} degrees of freedom, {p_value(line.p)}"
    if not studies.asymmetric:
        return f"The funnel shows no clear asymmetry ({test}), which does not rule out unpublished studies."
    larger = line.slope * studies.fit.estimate().value > 0
    size = "larger" if larger else "smaller"
    cause = (
        "Selective publication is one possible cause."
        if larger or studies.favours_conclusion
        else "Selective publication usually does the opposite, so the small studies may differ in some other way."
    )
    return (
        f"The funnel is asymmetric: small studies show {size} effects than large ones of the same design "
        f"({test}). {cause}"
    )


def adjusted_sentence(studies: Funnel) -> str:
    if not (effect := adjusted_effect(studies)):
        return ""
    claimed = claim(studies.fit)  # rounded as it is among the alternatives
    return (
        f"Adjusted for small-study effects, the pooled effect is {claimed.number(effect.value)} "
        f"{claimed.units.suffix} ({claimed.units.level_name} {claimed.interval(effect)})."
    )


def egger_sentence(studies: Funnel) -> str:
    fit = studies.fit
    if studies.too_few or not (test := egger(fit.model)):
        return ""
    limit = normal_interval(test.limit, test.limit_error, fit.settings.interval)
    units = replace(fit.units, precision=claim(fit).units.precision)
    mixed = sum(map(bool, fit.design_counts.values())) > 1
    return (
        f"On the face values, the mixed-effects version of Egger's test"
        f"{', which can mistake design for size,' * mixed} gives "
        f"z = {rounded(test.z, 0.1)}, {p_value(test.p)}, and a limit estimate of {units.brief(limit)}."
    )


def p_value(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"
