"""The quicker fits that are shown while a slider is dragged."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from metadid_core.engines import NEW_STUDY, POOLED, Posterior, Resampled, live, psis
from metadid_core.model import Analysis, Estimate, Floats, Marginal, Mixture, Model, distributions, estimate
from metadid_core.results.fit import Fit, model_of

# A fit has few draws in its tails, so reweighting must keep this share of the effective sample size,
# and may move the components by only this many SDs.
MIN_KEPT, MAX_MOVE = 0.9, 1.0
# The Monte Carlo error allowed during a drag, as a share of the interval's width. Less would be much slower.
PASSING_ERROR = 0.007


@dataclass(frozen=True, repr=False)
class PassingFit(Fit):
    """A live fit for one frame of a drag. Its numbers are usually within 1% of their intervals' widths.

    Coefficients other than the pooled effect are summarised from their draws, since their mixtures would take as
    long as the fit. It has a second result only if `refit_second` is given.
    """

    refit_second: "Refitter | None" = None

    @cached_property
    def second_result(self) -> Fit | None:
        """The second result, if the screen already shows one. Looking for a new one would double a frame's time."""
        return self._second_result(self.refit_second) if self.refit_second else None

    def marginal(self, name: str = POOLED) -> Marginal:
        """Return a parameter's marginal posterior, without displacing lasting fits from the shared cache."""
        return self.posterior.marginal(self.model, name)

    def estimate(self, name: str = POOLED) -> Estimate:
        """Return a parameter's posterior median and credible interval."""
        if name in (POOLED, NEW_STUDY):
            return super().estimate(name)
        return estimate(self.draws(name), self.settings.interval)

    @cached_property
    def medians(self) -> dict[str, Floats]:
        """Every parameter's posterior median, each of shape (1,)."""
        return {name: np.median(self.posterior.draws[name], keepdims=True) for name in self.model.priors}


class Refitter:
    """Gives the fits of one drag: by reweighting the last fit if that is accurate, and otherwise by a quick fit.

    If the pooled effect's prior has changed, only that effect and the effect in a new study are valid in the result.
    """

    def __init__(self, shown: Fit, second: Fit | None = None) -> None:
        self.last_fitted, self._refit_second = shown, Refitter(second) if second else None

    def __call__(self, analysis: Analysis) -> Fit:
        model = model_of(analysis)
        known = _with_priors(self.last_fitted, model)
        posterior = known or live.sample_posterior(model, PASSING_ERROR)
        fit = PassingFit(analysis, model, posterior, self._refit_second)
        if not known:
            self.last_fitted = fit
        return fit


def _with_priors(fit: Fit, model: Model) -> Posterior | None:
    """Return a fit's posterior under this model's priors, or None if reweighting cannot give it."""
    if model.settings.reset(["priors"]) != fit.model.settings.reset(["priors"]):
        return None
    # One slider can move several priors, since the default for a covariate's slope follows the pooled effect's.
    changed = {name for name, prior in model.priors.items() if prior != fit.model.priors[name]}
    if changed == {POOLED}:
        pooled = reweighted(fit.posterior.pooled, fit.model.coefficients[POOLED], model.coefficients[POOLED])
        return replace(fit.posterior, pooled=pooled) if pooled else None
    return _with_hyperpriors(fit, model) if changed <= model.hyperparameters.keys() else None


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
