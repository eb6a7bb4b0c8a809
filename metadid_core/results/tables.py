"""Results as tables with headings in plain words."""

import pandas as pd

from metadid_core.model.distributions import Normal
from metadid_core.results.fit import Fit
from metadid_core.results.prior_guide import is_spread
from metadid_core.results.wording import on_effect_scale, parameter_label


def parameter_table(fit: Fit) -> pd.DataFrame:
    rows = []
    for name in fit.parameters:
        units, estimate = fit.units.for_parameter(name), fit.estimate(name)
        rows.append(
            {
                "Quantity": parameter_label(name),
                "Median": units.center(estimate),
                units.level_name: units.range(estimate),
                "Unit": units.name if on_effect_scale(name) else "",
                "Prior": prior_text(fit, name) if name in fit.model.priors else "",
            }
        )
    return pd.DataFrame(rows)


def prior_text(fit: Fit, parameter: str) -> str:
    """A parameter's prior in the units on screen, so in percentages on the relative scale."""
    prior, units = fit.model.priors[parameter], fit.units.for_parameter(parameter)
    text = prior.describe(units.exact)
    if is_spread(parameter) and isinstance(prior, Normal):
        return f"{text}, above zero" if prior.mean else f"half-{text}"
    return text
