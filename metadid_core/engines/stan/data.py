"""A model as the data block of stan/metadid.stan, and Stan's vectors back under their public names."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from metadid_core.engines.conditional import LeastSquares
from metadid_core.model.arrays import Floats
from metadid_core.model.distributions import LKJ, Cauchy, Gamma, LogNormal
from metadid_core.model.likelihood import MIXING_STEPS
from metadid_core.model.model import Model
from metadid_core.model.population import BETA, SPREADS


def stan_data(model: Model) -> dict[str, Any]:
    blocks, regression, seen = model.blocks, model.regression, model.blocks.seen
    values = [SPREADS.index(name) for name in model.population.spreads]
    lower_triangle = np.tril(seen[:, :, None] & seen[:, None, :])
    return {
        "K": len(seen),
        "N": seen.sum(),
        "P": len(model.locations),
        "L": len(values),
        "sizes": seen.sum(axis=1),
        "y": blocks.y[seen],
        "X": blocks.X[seen],
        "Z": blocks.Z[seen][:, values],
        "S": blocks.S[lower_triangle],
        "divided": blocks.divided[seen].astype(int),
        "trend_X": blocks.means[:, BETA],
        "Q": len(regression.multipliers),
        "effect_columns": len(regression.coefficients),
        "membership": regression.membership.repeat(seen.sum(axis=1), axis=0),
        "robust": int("nu" in model.shapes),
        "correlated": int("effect_trend_correlation" in model.shapes),
        "J": len(MIXING_STEPS),
        "mixing_steps": MIXING_STEPS,
        **_priors(model),
        **_guide(model),
    }


def _priors(model: Model) -> dict[str, Any]:
    spreads = [spread.prior for spread in model.population.spreads.values()]
    multiplier, nu, lkj = (model.named_priors[name] for name in ("multiplier", "nu", "lkj_eta"))
    assert isinstance(multiplier, LogNormal) and isinstance(nu, Gamma) and isinstance(lkj, LKJ)
    return {
        "location_prior_mean": [prior.mean for prior in model.locations.values()],
        "location_prior_sd": [prior.sd for prior in model.locations.values()],
        "spread_is_cauchy": [int(isinstance(prior, Cauchy)) for prior in spreads],
        "spread_location": [0 if isinstance(prior, Cauchy) else prior.mean for prior in spreads],
        "spread_scale": [prior.scale if isinstance(prior, Cauchy) else prior.sd for prior in spreads],
        "multiplier_meanlog": multiplier.meanlog,
        "multiplier_sdlog": multiplier.sdlog,
        "nu_shape": nu.shape,
        "nu_rate": nu.rate,
        "lkj_eta": lkj.eta,
    }


def _guide(model: Model) -> dict[str, Any]:
    squares = LeastSquares(model)
    return {
        "spread_typical": [spread.typical for spread in model.population.spreads.values()],
        "guide_divisors": squares.divisors,
        "guide_moments": squares.prior + squares.jacobian,
    }


def named_draws(model: Model, output: Mapping[str, Floats]) -> dict[str, Floats]:
    """Each parameter that Stan samples, as (chain, draw)."""
    vectors = {
        "locations": list(model.locations),
        "spreads": list(model.population.spreads),
        "multipliers": list(model.regression.multipliers),
        "nu": ["nu"],
        "correlation": ["effect_trend_correlation"],
    }
    places = {name: (vector, i) for vector, names in vectors.items() for i, name in enumerate(names)}
    sampled = (name for name in model.priors if name in places)
    return {name: output[places[name][0]][:, :, places[name][1]] for name in sampled}


def coordinates(output: Mapping[str, Floats]) -> Floats:
    """The draws as points, (D, N), in the coordinates that Stan shares with engines/coordinates.py."""
    none = np.empty((*output["spread_raw"].shape[:2], 0))
    correlation, multipliers = (
        np.arctanh(output.get("correlation", none)),
        np.log(output.get("multipliers", none)),
    )
    parts = [
        output["spread_raw"],
        output.get("nu_raw", none),
        correlation,
        multipliers,
        output["location_raw"],
    ]
    return np.concatenate(np.dstack(parts)).T
