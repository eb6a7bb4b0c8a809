"""The charts and sentences that update while a prior's slider moves."""

import altair as alt

from metadid_core.charts.density import Curve, Window, density_chart
from metadid_core.charts.style import GREY
from metadid_core.engines.posterior import POOLED
from metadid_core.results.fit import Fit
from metadid_core.wording.categories import quantity_label
from metadid_core.wording.units import on_effect_scale
from pages.priors.sentences import prior_sentence
from pages.shared.prior_range import lower_bound
from pages.shared.slider.live_view import LiveView, headline
from pages.shared.summaries import prior_text
from pages.shared.variants import baseline_fit


def picture(chosen: str, fit: Fit) -> LiveView:
    """Return the headline, a description of the `chosen` parameter's prior, and charts of the posteriors."""
    default = baseline_fit(fit, ["priors"])
    belief = f"The prior, which is what is assumed before seeing any study, is {prior_text(fit, chosen)}. "
    belief += prior_sentence(fit.model.priors[chosen], chosen, fit.units)
    keys = {chosen: "parameter", POOLED: "posterior"}
    charts = {key: _chart(fit, default, parameter, chosen) for parameter, key in keys.items()}
    return LiveView({"headline": headline(fit), "belief": [belief]}, charts)


def _chart(fit: Fit, default: Fit, parameter: str, chosen: str) -> alt.LayerChart:
    """Draw a parameter's posterior beside that from the default priors, with its prior if it is the chosen one."""
    units, label = fit.units.for_parameter(parameter), quantity_label(fit.model, parameter)
    curves = [Curve("Posterior", fit.marginal(parameter))]
    if fit.model.priors != default.model.priors:
        curves.append(Curve("With default priors", default.marginal(parameter), GREY, ghost=True))
    return density_chart(
        curves,
        units,
        Window.around(default.marginal(parameter), include=[0], floor=lower_bound(parameter)),
        title=units.axis(label) if on_effect_scale(parameter) else label,
        prior=fit.model.priors[parameter] if parameter == chosen else None,
        height=260 if chosen == POOLED else 140,
    )
