"""What a prior believes, in words."""

from metadid_core.model.distributions import Prior
from metadid_core.model.model import prior_name
from metadid_core.model.priors import UNITLESS
from metadid_core.wording.units import Units
from pages.shared.prior_range import prior_interval


def prior_sentence(prior: Prior, parameter: str, units: Units) -> str:
    allowed, units = prior_interval(prior, parameter, units.level), units.for_parameter(parameter)
    # Each end is rounded by itself, since those of a skewed prior can differ a thousandfold.
    lower = units.number(allowed.lower)
    upper = (units.number if prior_name(parameter) in UNITLESS else units.amount)(allowed.upper)
    return f"Before seeing any study, it is {100 * units.level:g}% sure of a value from {lower} to {upper}."
