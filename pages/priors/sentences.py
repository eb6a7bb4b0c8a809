"""Sentences that describe priors."""

from metadid_core.model.distributions import Prior
from metadid_core.model.model import Model, prior_name
from metadid_core.model.population import SHARES, THETA
from metadid_core.model.priors import SHARE_PRIOR, UNITLESS
from metadid_core.model.regression import GAP
from metadid_core.model.settings import label
from metadid_core.wording.units import Units
from pages.shared.prior_range import prior_interval


def fixed_priors_sentence(model: Model) -> str:
    """Return sentences naming the priors in use that this screen cannot change."""
    shares = f"How much a study's rows have in common has a fixed prior, {SHARE_PRIOR}."
    gap = f"One more prior is set on the Assumptions screen: “{label('pp_trend_discrepancy')}”."
    return " ".join([shares] * (SHARES[THETA] in model.priors) + [gap] * (GAP in model.priors))


def prior_sentence(prior: Prior, parameter: str, units: Units) -> str:
    """Return a sentence giving the range of values that a prior considers likely."""
    allowed, units = prior_interval(prior, parameter, units.level), units.for_parameter(parameter)
    # Each end is rounded by itself, since those of a skewed prior can differ a thousandfold.
    lower = units.number(allowed.lower)
    upper = (units.number if prior_name(parameter) in UNITLESS else units.amount)(allowed.upper)
    return f"It gives a {100 * units.level:g}% probability to values from {lower} to {upper}."
