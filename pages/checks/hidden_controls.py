"""Does borrowing work here? Each controlled study's control arm is hidden in turn, and predicted from the others."""

from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from metadid_core.engines import live
from metadid_core.engines.memo import memo
from metadid_core.engines.posterior import Posterior
from metadid_core.engines.psis import MAX_PARETO_K, effective_size, pareto_smoothed
from metadid_core.model.arrays import Draws, Floats, Indices
from metadid_core.model.blocks import Blocks
from metadid_core.model.estimate import Estimate, estimate
from metadid_core.model.generative import thinned
from metadid_core.model.mixture import Mixture
from metadid_core.model.model import Model
from metadid_core.model.population import BETA, SPREADS
from metadid_core.model.readings import EFFECT, TREND
from metadid_core.model.regression import FOLLOW_UP_SLOPES
from metadid_core.results.fit import Fit
from metadid_core.results.sensitivity.reweighting import leverages, log_likelihoods, measured_trend_design
from metadid_core.studies.study import Study

# One to hide, and two from which to learn a mean trend and its spread.
FEWEST_CONTROLLED = 3
# The draws that are reweighted, and the effective number that must remain; else the others are fitted afresh.
DRAWS, MIN_ESS = 800, 80
# A study that is more than this part of the evidence on the trend cannot be taken out by weights.
MAX_LEVERAGE = 0.2


@dataclass(frozen=True)
class Hidden:
    """One row. Its three effects are turned as the pooled one is, and keep the row's own divisor."""

    study: Study
    found: float  # with its control
    face_value: float  # the treated arm's change
    corrected: (
        Estimate  # that, less the predicted change of its control, whose sampling error is in the interval
    )
    weight: float  # under which each study counts once

    @property
    def held(self) -> bool:
        return self.corrected.lower <= self.found <= self.corrected.upper


def hidden_controls(fit: Fit) -> list[Hidden]:
    """Every row whose control can be predicted. Raises `FitError` if the others cannot be fitted without one."""
    return _hidden_controls(fit.model, fit.posterior, fit.settings.interval)


def hideable(model: Model) -> list[Indices]:
    """The controlled rows of each block that has enough others of its direction, and of its categories, to go by."""
    measured, pool, block = model.readings.seen[:, TREND], model.population.trend_pool, model.ties.block
    if not measured.any():
        return []
    lenders = np.array([len(set(block[measured & (pool == place)])) for place in range(pool.max() + 1)])
    # The slope on follow-up has a prior that says enough by itself.
    needed = [name not in FOLLOW_UP_SLOPES.values() for name in model.locations]
    alone = leverages(model, measured_trend_design(model)[:, needed]) > 1 - 1e-6
    chosen = measured & (lenders[pool] >= FEWEST_CONTROLLED) & ~alone[block]
    return [np.flatnonzero(chosen & (block == own)) for own in np.unique(block[chosen])]


@memo(16)
def _hidden_controls(model: Model, posterior: Posterior, level: float) -> list[Hidden]:
    if not (blocks := hideable(model)):
        return []
    draws, leverage = thinned(posterior.draws, DRAWS), leverages(model, measured_trend_design(model))
    log_likelihood, hidden = log_likelihoods(model, draws), []
    for rows in blocks:
        block, others = model.ties.block[rows[0]], draws
        weights, pareto_k = pareto_smoothed(-log_likelihood[block])
        if leverage[block] > MAX_LEVERAGE or pareto_k >= MAX_PARETO_K or effective_size(weights) < MIN_ESS:
            others = _refitted(model, block)
            weights = np.full(len(others[SPREADS[BETA]]), 1 / len(others[SPREADS[BETA]]))
        hidden += [_predicted(model, row, others, weights, level, 1 / len(rows)) for row in rows]
    return hidden


def _predicted(model: Model, row: int, draws: Draws, weights: Floats, level: float, share: float) -> Hidden:
    blocks, sign = model.blocks, model.signs[row]
    found, trend = sign * blocks.readings[row, [EFFECT, TREND]]
    means = sign * blocks.means[row, BETA] @ np.array([draws[name] for name in model.locations])
    sds = np.sqrt(draws[SPREADS[BETA]] ** 2 + blocks.S[row, TREND, TREND])
    corrected = estimate(Mixture(found + trend - means, sds, weights), level)
    return Hidden(model.studies[row], float(found), float(found + trend), corrected, share)


@dataclass(frozen=True, eq=False)
class _Without(Model):
    """With one block's readings out of the likelihood, and its rows kept for the parameters to apply to."""

    left_out: int

    @cached_property
    def blocks(self) -> Blocks:
        members = [rows for block, rows in enumerate(self.ties.members) if block != self.left_out]
        return replace(super().blocks, ties=replace(self.ties, members=members))


def _refitted(model: Model, block: int) -> dict[str, Floats]:
    parts = {field.name: getattr(model, field.name) for field in fields(model)}
    return dict(live.sample_posterior(_Without(**parts, left_out=block)).draws)
