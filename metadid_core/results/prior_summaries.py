"""The values that a prior allows, and the quicker fits that are shown while a slider is dragged."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from metadid_core.engines import NEW_STUDY, POOLED, Posterior, Resampled, live, psis
from metadid_core.model import (
    Analysis,
    Estimate,
    Floats,
    Mixture,
    Model,
    distributions,
    estimate,
    is_spread,
    prior_name,
)
from metadid_core.results.fit import Fit, model_of

# A fit has few draws in its tails, so reweighting must keep this share of the effective sample size,
# and may move the components by only this many SDs.
MIN_KEPT, MAX_MOVE = 0.9, 1.0
# The Monte Carlo error allowed during a drag, as a share of the interval's width. Less would be much slower.
PASSING_ERROR = 0.007


def lower_bound(parameter: str) -> float:
    """Return the least value that a parameter can take."""
    bounds = {"nu": 2.0, "multiplier": 0.0, "lkj_eta": -1.0}
    return 0.0 if is_spread(parameter) else bounds.get(prior_name(parameter), -np.inf)


class PassingFit(Fit):
    """A live fit for one frame of a drag. Its numbers are usually within 1% of their intervals' widths.

    Coefficients other than the pooled effect are summarised from their draws, since their mixtures would take as
    long as the fit.
    """

    @classmethod
    def of(cls, analysis: Analysis) -> "PassingFit":
        """Fit the analysis, without caching the posterior."""
        model = model_of(analysis)
        return cls(analysis, model, live.sample_posterior(model, PASSING_ERROR))

    def estimate(self, name: str = POOLED) -> Estimate:
        """Return a parameter's posterior median and credible interval."""
        if name in (POOLED, NEW_STUDY):
            return super().estimate(name)
        return estimate(self.draws(name), self.settings.interval)

    @cached_property
    def medians(self) -> dict[str, Floats]:
        """Every parameter's posterior median, each of shape (1,)."""
        return {name: np.median(self.posterior.draws[name], keepdims=True) for name in self.model.priors}


@dataclass
class Reweighting:
    """Fits an analysis that has other priors by reweighting the last fit, or by refitting if that would be inaccurate.

    If the pooled effect's prior has changed, only that effect and the effect in a new study are valid in the result.
    """

    last_fitted: Fit

    def __call__(self, analysis: Analysis) -> Fit:
        known, model = self.last_fitted, model_of(analysis)
        # One slider can move several priors, since the default for a covariate's slope follows the pooled effect's.
        changed = {name for name, prior in model.priors.items() if prior != known.model.priors[name]}
        old, new = known.model.coefficients[POOLED], model.coefficients[POOLED]
        if changed == {POOLED} and (pooled := reweighted(known.posterior.pooled, old, new)):
            return Fit(analysis, model, replace(known.posterior, pooled=pooled))
        if changed <= model.hyperparameters.keys() and (posterior := _with_hyperpriors(known, model)):
            return PassingFit(analysis, model, posterior)
        self.last_fitted = fit = PassingFit.of(analysis)
        return fit


def _with_hyperpriors(fit: Fit, model: Model) -> Posterior | None:
    """Return the posterior under this model's priors for the hyperparameters, or None if they differ too much.

    Each point's normal is conditional on those parameters, so only its weight changes.
    """
    known, before = fit.posterior, fit.posterior.pooled.weights.clip(1e-30)
    gains = (
        prior.log_density(known.points[name]) - fit.model.priors[name].log_density(known.points[name])
        for name, prior in model.hyperparameters.items()
    )
    weights = psis.normalised(sum(gains, np.log(before)))
    if _share_kept(weights, before) < MIN_KEPT:
        return None
    draws = Resampled(model, known.points, weights)
    return replace(known, draws=draws, pooled=replace(known.pooled, weights=weights))


def _share_kept(weights: Floats, before: Floats) -> float:
    """Return the share of the effective sample size that is left when weights change from `before`."""
    return 1 / (weights**2 / before).sum()


def reweighted(curve: Mixture, old: distributions.Normal, new: distributions.Normal) -> Mixture | None:
    """Return the posterior mixture under a new normal prior, or None if the change is too large to be accurate.

    A normal component times the ratio of two normal priors is again normal.
    """
    own, before = curve.sds**-2, curve.weights.clip(1e-30)
    precision = own + new.sd**-2 - old.sd**-2
    if (precision < own / 2).any():
        return None
    # About each normal's own mean, where the ratio of the priors has this log and this slope.
    height = new.log_density(curve.means) - old.log_density(curve.means)
    slope = (new.mean - curve.means) / new.sd**2 - (old.mean - curve.means) / old.sd**2
    moves = slope / precision
    weights = psis.normalised(np.log(before) + height + (slope * moves - np.log(precision / own)) / 2)
    if _share_kept(weights, before) < MIN_KEPT or weights @ np.abs(moves / curve.sds) > MAX_MOVE:
        return None
    return Mixture(curve.means + moves, precision**-0.5, weights)
