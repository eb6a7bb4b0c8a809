"""The charts and sentences that update while a prior's slider moves."""

import altair as alt

from metadid_core.charts import Curve, Window, density_chart, style
from metadid_core.engines import POOLED
from metadid_core.model import GAP, THETA, Model, Prior, label, parameter_ranges, priors, random_effects
from metadid_core.results import Fit, baseline_fit
from metadid_core.wording import Units, departures, on_effect_scale, quantity_label
from pages.shared.slider.live_view import LiveView, headline


def fixed_priors_sentence(model: Model) -> str:
    """Return sentences naming the priors in use that this screen cannot change."""
    shares = f"How much a study's rows have in common has a fixed prior, {priors.SHARE_PRIOR}."
    gap = f"One more prior is set on the Assumptions screen: “{label('pp_trend_discrepancy')}”."
    return " ".join([shares] * (random_effects.SHARES[THETA] in model.priors) + [gap] * (GAP in model.priors))


def prior_sentence(prior: Prior, parameter: str, units: Units) -> str:
    """Return a sentence giving the range of values that a prior considers likely."""
    allowed = priors.prior_interval(prior, parameter, units.level)
    units = units.for_parameter(parameter)
    # Each end is rounded by itself, since those of a skewed prior can differ a thousandfold.
    lower = units.number(allowed.lower)
    upper = units.number(allowed.upper) + f" {units.suffix}" * on_effect_scale(parameter)
    wide = " The wider this range, the more the studies decide, even if its ends could never occur."
    return f"It gives a {100 * units.level:g}% probability to values from {lower} to {upper}.{wide}"


def picture(chosen: str, fit: Fit) -> LiveView:
    """Return the headline, a description of the `chosen` parameter's prior, and charts of the posteriors."""
    default = baseline_fit(fit, ["priors"])
    belief = "The prior is what is assumed before seeing any study. "
    notation = departures.prior_in_words(fit.model.priors[chosen], chosen, fit.units, with_ratios=False)
    belief += f"Statisticians write this one as {notation}. "
    belief += prior_sentence(fit.model.priors[chosen], chosen, fit.units)
    keys = {chosen: "parameter", POOLED: "posterior"}
    charts = {key: _chart(fit, default, parameter, chosen) for parameter, key in keys.items()}
    return LiveView({"headline": headline(fit), "belief": [belief]}, charts)


def _chart(fit: Fit, default: Fit, parameter: str, chosen: str) -> alt.LayerChart:
    """Draw a parameter's posterior beside that from the default priors, with its prior if it is the chosen one."""
    units, label = fit.units.for_parameter(parameter), quantity_label(fit.model, parameter)
    curves = [Curve("Posterior", fit.marginal(parameter))]
    if fit.model.priors != default.model.priors:
        curves.append(Curve("With default priors", default.marginal(parameter), style.GREY, ghost=True))
    least = parameter_ranges.lower_bound(parameter)
    return density_chart(
        curves,
        units,
        Window.around(default.marginal(parameter), include=[0], floor=least),
        title=units.axis(label) if on_effect_scale(parameter) else label,
        prior=fit.model.priors[parameter] if parameter == chosen else None,
        height=260 if chosen == POOLED else 140,
    )
