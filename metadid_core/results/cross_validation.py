"""Leave-one-out cross-validation of the time trend: each control group is predicted from the other studies."""

from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from metadid_core.engines import Posterior, live, memo, psis
from metadid_core.model import (
    BETA,
    EFFECT,
    FOLLOW_UP_SLOPES,
    TREND,
    Blocks,
    Draws,
    Estimate,
    Floats,
    Indices,
    Mixture,
    Model,
    estimate,
    posterior_predictive,
    random_effects,
)
from metadid_core.results.fit import Fit
from metadid_core.results.sensitivity.influence import leverages, log_likelihoods, measured_trend_design
from metadid_core.studies import Comparison

# One to hide, and two from which to learn a mean trend and its spread.
FEWEST_CONTROLLED = 3
# The draws that are reweighted, and the effective number that must remain; else the others are fitted afresh.
DRAWS, MIN_ESS = 800, 80
# A study that has more leverage than this on the trend is left out by refitting, not by reweighting.
MAX_LEVERAGE = 0.2


@dataclass(frozen=True)
class HeldOutPrediction:
    """One row's effect with its control group, without it, and with the control group predicted.

    All three have the sign convention of the pooled effect and keep the row's own divisor. The corrected
    interval includes the control group's sampling error.
    """

    study: Comparison
    found: float  # the effect with its control group
    face_value: float  # the treated group's change
    corrected: Estimate  # that change minus the control group's predicted change
    weight: float  # one over the number of rows in the study

    @property
    def held(self) -> bool:
        """Whether the corrected interval contains the effect found with the control group."""
        return self.corrected.lower <= self.found <= self.corrected.upper


def cross_validate_trend(fit: Fit) -> list[HeldOutPrediction]:
    """Hide each study's control group in turn, and predict its change from the other studies.

    Raises `FitError` if a study cannot be removed by reweighting and the refit fails.
    """
    return _cross_validate(fit.model, fit.posterior, fit.settings.interval)


def predictable_rows(model: Model) -> list[Indices]:
    """Return the row numbers of each controlled block that enough similar studies can predict."""
    measured, pool = model.contrasts.seen[:, TREND], model.random_effects.trend_pool
    block = model.grouping.block
    if not measured.any():
        return []
    pool_sizes = np.array([len(set(block[measured & (pool == place)])) for place in range(pool.max() + 1)])
    # The slope on follow-up has a prior that says enough by itself.
    needed = [name not in FOLLOW_UP_SLOPES.values() for name in model.coefficients]
    alone = leverages(model, measured_trend_design(model)[:, needed]) > 1 - 1e-6
    chosen = measured & (pool_sizes[pool] >= FEWEST_CONTROLLED) & ~alone[block]
    return [np.flatnonzero(chosen & (block == own)) for own in np.unique(block[chosen])]


@memo(16)
def _cross_validate(model: Model, posterior: Posterior, level: float) -> list[HeldOutPrediction]:
    """Run the cross-validation by Pareto-smoothed importance sampling, refitting where that is unreliable."""
    if not (blocks := predictable_rows(model)):
        return []
    draws, leverage = (
        posterior_predictive.thinned(posterior.draws, DRAWS),
        leverages(model, measured_trend_design(model)),
    )
    log_likelihood, hidden = log_likelihoods(model, draws), []
    for rows in blocks:
        block, others = model.grouping.block[rows[0]], draws
        weights, pareto_k = psis.pareto_smoothed(-log_likelihood[block])
        if (
            leverage[block] > MAX_LEVERAGE
            or pareto_k >= psis.MAX_PARETO_K
            or psis.effective_size(weights) < MIN_ESS
        ):
            others = _refitted(model, block)
            count = len(others[random_effects.SPREADS[BETA]])
            weights = np.full(count, 1 / count)
        hidden += [_predicted(model, row, others, weights, level, 1 / len(rows)) for row in rows]
    return hidden


def _predicted(
    model: Model, row: int, draws: Draws, weights: Floats, level: float, share: float
) -> HeldOutPrediction:
    """Correct one row by the trend predicted from weighted draws that do not depend on its study."""
    blocks, sign = model.blocks, model.signs[row]
    found, trend = sign * blocks.observed[row, [EFFECT, TREND]]
    means = sign * blocks.means[row, BETA] @ np.array([draws[name] for name in model.coefficients])
    sds = np.sqrt(draws[random_effects.SPREADS[BETA]] ** 2 + blocks.S[row, TREND, TREND])
    corrected = estimate(Mixture(found + trend - means, sds, weights), level)
    return HeldOutPrediction(model.studies[row], float(found), float(found + trend), corrected, share)


@dataclass(frozen=True, eq=False, kw_only=True)
class _ModelWithoutBlock(Model):
    """A model whose likelihood omits one block, but which keeps that block's rows and parameters."""

    left_out: int

    @cached_property
    def blocks(self) -> Blocks:
        """The likelihood's blocks, without the one that is left out."""
        members = [rows for block, rows in enumerate(self.grouping.members) if block != self.left_out]
        return replace(super().blocks, grouping=replace(self.grouping, members=members))


def _refitted(model: Model, block: int) -> dict[str, Floats]:
    """Return posterior draws from a fit that omits one block's data."""
    parts = {field.name: getattr(model, field.name) for field in fields(model)}
    return dict(live.sample_posterior(_ModelWithoutBlock(**parts, left_out=block)).draws)
