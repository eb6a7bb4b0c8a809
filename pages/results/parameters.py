"""The table of all the model's estimates."""

import pandas as pd

from metadid_core.results.fit import Fit
from metadid_core.wording.categories import quantity_label
from metadid_core.wording.departures import prior_in_words
from metadid_core.wording.units import on_effect_scale


def parameter_table(fit: Fit) -> pd.DataFrame:
    """Return a table of each parameter's estimate, interval, unit and prior, as text.

    Numbers are rounded like the pooled effect, except for covariates' slopes, which can be of any size.
    """
    rows, common = [], fit.units.for_column([fit.estimate()])
    for name in fit.parameters:
        units, estimate = (fit.units if "_cov[" in name else common).for_parameter(name), fit.estimate(name)
        rows.append(
            {
                "Quantity": quantity_label(fit.model, name),
                "Estimate": units.center(estimate),
                units.level_name: units.range(estimate),
                "Unit": units.name if on_effect_scale(name) else "",
                "Prior": prior_text(fit, name) if name in fit.model.priors else "",
            }
        )
    return pd.DataFrame(rows)


def prior_text(fit: Fit, parameter: str) -> str:
    """Return a parameter's prior in words, in the units on screen."""
    return prior_in_words(fit.model.priors[parameter], parameter, fit.units)
