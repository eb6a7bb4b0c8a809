"""The posterior without one study, from the full fit's draws: weight each by 1 / that study's likelihood."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from metadid_core.engines.weights import effective_size, smoothed
from metadid_core.model.arrays import Draws, Flags, Floats
from metadid_core.model.correlations import lacking_rho, learned_standardiser, pooled_rho
from metadid_core.model.divisors import borrows_baseline, did_baselines
from metadid_core.model.estimate import Estimate, tails
from metadid_core.model.likelihood import block_log_likelihood
from metadid_core.model.model import Model
from metadid_core.model.shared_controls import sharing
from metadid_core.results.fit import POOLED, Fit
from metadid_core.results.sensitivity.refit import SPREAD, Summary
from metadid_core.studies.study import Study

# Stricter than the engine's limit, since the interval's ends need weights of finite variance; and the least
# share of the full fit's effective draws that must remain.
MAX_PARETO_K, MIN_KEPT = 0.5, 0.6
# A study is too big a part of its kind, or of the regression, to be taken out by weights alone.
FEW_ALIKE, MAX_LEVERAGE = 5, 0.25
# The most that it may move the baseline which other studies borrow, as a share of that baseline.
MAX_LENT_CHANGE = 0.002
# Studies × draws in one pass.
BLOCK = 50_000


@dataclass(frozen=True, eq=False)
class Reweighter:
    model: Model
    level: float
    full: Summary
    draws: Draws  # the distinct ones, since the live engine resamples
    repeats: Floats
    log_likelihood: Floats  # (K, N)

    @classmethod
    def of(cls, fit: Fit) -> "Reweighter":
        _, first, repeats = np.unique(fit.draws(), return_index=True, return_counts=True)
        draws = {name: fit.posterior.draws[name][first] for name in fit.model.priors}
        size = max(BLOCK // len(fit.model.studies), 1)
        blocks = ({n: x[i : i + size] for n, x in draws.items()} for i in range(0, len(first), size))
        log_likelihood = np.hstack([block_log_likelihood(fit.model, block) for block in blocks])[
            fit.model.ties.block
        ]
        level = fit.settings.interval
        return cls(
            fit.model, level, Summary.of(fit.posterior, level), draws, repeats.astype(float), log_likelihood
        )

    def without(self, index: int) -> Summary | None:
        """None where the weights are too uneven to trust."""
        effect, prior = self._recentered(index), self.model.priors[POOLED]
        log_ratios = prior.log_density(effect) - prior.log_density(self.draws[POOLED])
        ratios, pareto_k = smoothed(log_ratios - self.log_likelihood[index])
        weights = ratios * self.repeats / (ratios @ self.repeats)
        kept = effective_size(weights) / effective_size(self.repeats / self.repeats.sum())
        if pareto_k >= MAX_PARETO_K or kept < MIN_KEPT:
            return None
        # Only the change is taken from the draws, so that their own noise cancels.
        return self._summary(effect, weights).rebased(self._unweighted, self.full)

    @cached_property
    def _unweighted(self) -> Summary:
        return self._summary(self.draws[POOLED], self.repeats / self.repeats.sum())

    def _summary(self, effect: Floats, weights: Floats) -> Summary:
        level = self.level
        return Summary(_weighted(effect, weights, level), _weighted(self.draws[SPREAD], weights, level))

    def _recentered(self, index: int) -> Floats:
        """The pooled effect at the average covariates of the studies that remain."""
        regression, effect = self.model.regression, self.draws[POOLED]
        if self.model.settings.center_covariates:
            row = dict(zip(regression.coefficients, regression.design[index], strict=True))
            for name in regression.slopes:
                effect = effect - self.draws[name] * row[name] / (len(self.model.studies) - 1)
        return effect


def shapes_the_model(fit: Fit) -> Flags:
    """The studies without which the others' readings, or the set of parameters, would change."""
    model, studies = fit.model, fit.analysis.studies
    kinds = [_kinds(model, study) for study in studies]
    counts = Counter(kind for own in kinds for kind in own)
    shared = {study.id for group in sharing(studies, model.settings) for study in group}
    rare = [min(counts[kind] for kind in own) < FEW_ALIKE for own in kinds]
    basis, _ = np.linalg.qr(np.hstack([model.regression.design, model.regression.membership]))
    leverage = (basis**2).sum(axis=1)
    shares = [study.id in shared for study in studies]
    return np.asarray(
        (leverage > MAX_LEVERAGE) | rare | shares | _moves_lent_baseline(model) | _lends_standardiser(model)
    )


def _kinds(model: Model, study: Study) -> list[object]:
    """The groups of which the last member takes a parameter, or a pool's only reading, with it."""
    gives_trend = study.reported and study.reported.trend_se > 0
    return [
        (study.design, study.direction, bool(study.randomised), gives_trend),
        ("gives ρ", bool(_rho_report(model, study))),
        ("lacks ρ", bool(lacking_rho([study], model.settings))),
    ]


def _moves_lent_baseline(model: Model) -> Flags:
    if not any(borrows_baseline(study, model.settings) for study in model.studies):
        return np.zeros(len(model.studies), bool)
    lent = did_baselines(model.studies)
    mean = float(np.mean(lent))
    own = np.array([(did_baselines([study]) or [mean])[0] for study in model.studies])
    return np.asarray(np.abs(own / mean - 1) > MAX_LENT_CHANGE * (len(lent) - 1))


def _lends_standardiser(model: Model) -> Flags:
    learned = learned_standardiser(model.studies, model.settings) is not None
    return np.array([learned and bool(_rho_report(model, study)) for study in model.studies])


def _rho_report(model: Model, study: Study) -> tuple[float, float] | None:
    return pooled_rho(study, not model.settings.match_r, model.settings.pp_likelihood == "bivariate")


def _weighted(values: Floats, weights: Floats, level: float) -> Estimate:
    order = np.argsort(values)
    below = np.cumsum(weights[order]) - weights[order] / 2
    return Estimate(*np.interp(tails(level), below, values[order]).tolist())
