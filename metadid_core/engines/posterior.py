"""The one result type of both engines."""

from dataclasses import dataclass, field

import numpy as np

from metadid_core.model.arrays import Draws, Floats
from metadid_core.model.settings import Engine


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
    rhat_by_parameter: dict[str, float] = field(default_factory=dict)
    ess_by_parameter: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Posterior:
    """Equally weighted draws from a fit that converged. Stan's come chain after chain."""

    engine: Engine
    draws: Draws
    diagnostics: Diagnostics


def with_new_study(draws: Draws, seed: int) -> dict[str, Floats]:
    """Add the effect in a new study like those that the pooled effect describes."""
    rng, mean = np.random.default_rng([seed, 1]), draws["treatment_effect_mean"]
    noise = rng.standard_t(draws["nu"]) if "nu" in draws else rng.standard_normal(len(mean))
    return {**draws, "treatment_effect_new": mean + draws["treatment_effect_sd"] * noise}
