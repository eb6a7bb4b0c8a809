"""Detect conflicts between the priors and the data."""

from dataclasses import dataclass

from metadid_core.model.distributions import ScaledNormal
from metadid_core.model.estimate import Estimate, estimate
from metadid_core.model.model import prior_name
from metadid_core.model.priors import is_spread
from metadid_core.results.fit import Fit
from metadid_core.results.prior_summaries import prior_interval
from metadid_core.results.variants import baseline_fit

# Below this level, intervals are so short that a fair prior would often miss the studies.
LEAST_LEVEL = 0.95


@dataclass(frozen=True)
class PriorConflict:
    """A parameter whose prior interval does not overlap the interval that the studies give."""

    parameter: str
    prior: Estimate
    studies: Estimate  # under the default priors, which hardly affect the estimate
    level: float


def prior_conflicts(fit: Fit) -> list[PriorConflict]:
    """Return the parameters whose prior interval does not overlap their interval under the default priors."""
    wide = baseline_fit(fit, ["priors"]) if fit.settings.priors.chosen() else fit
    level, found = max(fit.settings.interval, LEAST_LEVEL), []
    for name, prior in fit.model.priors.items():
        if prior_name(name) not in fit.model.priors_in_use:  # the user cannot set this prior
            continue
        if isinstance(prior, ScaledNormal):  # its width is not in the parameter's units
            continue
        expected, given = prior_interval(prior, name, level), estimate(wide.marginal(name), level)
        # A wide prior on a spread leaves zero out of its central interval, but still allows values near it.
        allows_zero = is_spread(name) and not getattr(prior, "mean", 0) > 0
        if expected.upper < given.lower or (given.upper < expected.lower and not allows_zero):
            found.append(PriorConflict(name, expected, given, level))
    return found
