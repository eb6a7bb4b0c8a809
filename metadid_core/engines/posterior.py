"""The one result type of both engines."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from metadid_core.engines.conditional import LeastSquares
from metadid_core.engines.marginals import Contrast, conditional_normals, in_new_study
from metadid_core.model import (
    FOLLOW_UP_SLOPES,
    THETA,
    Draws,
    Engine,
    Floats,
    Marginal,
    Mixture,
    Model,
    likelihood,
    random_effects,
)

POOLED, NEW_STUDY = "treatment_effect_mean", "treatment_effect_new"
#: The SD of true effects with the variation over follow-up, in a model that has a slope on follow-up.
TOTAL_SD = "treatment_effect_total_sd"
DRAWS = 4000


class FitError(RuntimeError):
    """No attempt converged, so there is no result to show."""


@dataclass(frozen=True)
class Diagnostics:
    """Evidence of convergence. What does not apply to an engine is None."""

    ess: float  # of the pooled effect
    attempts: int
    pareto_k: float | None = None
    chains: int | None = None
    rhat: float | None = None  # the worst of any parameter
    divergences: int | None = None
    # Whether the live engine's more precise mixture is reported, after Stan's draws confirmed it.
    refined: bool | None = None
    rhat_by_parameter: dict[str, float] = field(default_factory=dict)
    ess_by_parameter: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Posterior:
    """A fit that converged."""

    engine: Engine
    draws: Draws  # equally weighted; Stan's come chain after chain
    diagnostics: Diagnostics
    points: Draws  # the sampled parameters on which the normals of `pooled` are conditional
    pooled: Mixture  # with one normal, and one weight, for each point
    interval_error: float  # the Monte Carlo error of the ends of its 95% interval, as a share of the width

    def marginal(self, model: Model, name: str) -> Marginal:
        """Return a parameter's posterior: a mixture for a coefficient or the effect in a new study, and otherwise
        draws.
        """
        if name == POOLED:
            return self.pooled.merged
        if name == NEW_STUDY:
            return in_new_study(self.pooled, likelihood.Hyperparameters(model, self.points)).merged
        return self.of_sum(model, {name: 1}) if name in model.coefficients else self.draws[name]

    def of_sum(self, model: Model, contrast: Contrast) -> Mixture:
        """Return the posterior of a linear combination of coefficients, as a normal mixture."""
        means, sds = conditional_normals(LeastSquares(model), self.points, contrast, self.pooled.weights)
        return Mixture(means, sds, self.pooled.weights).merged

    @property
    def heterogeneity(self) -> Floats:
        """Draws of the SD of true effects across the studies, which is the τ that results report."""
        return self.draws[TOTAL_SD if TOTAL_SD in self.draws else random_effects.SPREADS[THETA]]

    @property
    def nbytes(self) -> int:
        """The approximate size in memory, including draws that have not yet been resampled."""
        count = len(self.pooled.weights)
        return 8 * (len(self.draws) * max(count, DRAWS) + (len(self.points) + 3) * count)


@dataclass(frozen=True, eq=False)
class Resampled(Mapping[str, Floats]):
    """Equally weighted draws from weighted points. They are made on first use, since many screens need none."""

    model: Model
    points: Draws
    weights: Floats

    @cached_property
    def _draws(self) -> Draws:
        """Resample systematically in order of the pooled effect, which adds almost no noise to that effect."""
        order = np.argsort(self.points[POOLED])
        picks = np.searchsorted(np.cumsum(self.weights[order]), (np.arange(DRAWS) + 0.5) / DRAWS)
        kept = np.random.default_rng(self.model.settings.seed).permutation(order[picks])
        return completed(self.model, {name: values[kept] for name, values in self.points.items()})

    def __getitem__(self, name: str) -> Floats:
        return self._draws[name]

    def __iter__(self) -> Iterator[str]:
        return iter([*self.model.priors, *_derived(self.model)])

    def __len__(self) -> int:
        return len(self.model.priors) + len(_derived(self.model))


def _derived(model: Model) -> list[str]:
    """Return the names of the quantities that are computed from the model's parameters."""
    return [TOTAL_SD, NEW_STUDY] if FOLLOW_UP_SLOPES["covariates"] in model.coefficients else [NEW_STUDY]


def completed(model: Model, draws: Draws) -> dict[str, Floats]:
    """Add to an engine's draws the correlations' population, the total SD and the effect in a new study."""
    rng, count = np.random.default_rng([model.settings.seed, 1]), len(draws[POOLED])
    noise = rng.standard_normal(count)
    if "nu" in draws:
        heavy = (1 - draws.get("effect_trend_correlation", 0.0) ** 2) * draws.get(
            random_effects.SHARES[THETA], 1.0
        )
        noise = np.sqrt(1 - heavy) * noise + np.sqrt(heavy) * rng.standard_t(draws["nu"])
    every = {**draws, **(model.learned_rho.draws(count, rng) if model.learned_rho else {})}
    new = draws[POOLED] + draws["treatment_effect_sd"] * noise
    new += np.sqrt(model.follow_up_variance(draws)) * rng.standard_normal(count)
    every |= {TOTAL_SD: model.heterogeneity(draws), NEW_STUDY: new}
    return {name: every[name] for name in (*model.priors, *_derived(model))}
