"""A model as the data block of stan/metadid.stan, and Stan's vectors back under their public names."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from metadid_core.model.arrays import Floats
from metadid_core.model.distributions import LKJ, Cauchy, Gamma, LogNormal
from metadid_core.model.model import Model
from metadid_core.model.quadrature import MIXING_STEPS, NODES, WEIGHTS
from metadid_core.model.readings import EFFECT, START, TREND


def stan_data(model: Model) -> dict[str, Any]:
    readings = model.readings
    flags = {
        "sees_start": readings.seen[:, START],
        "sees_trend": readings.seen[:, TREND],
        "adds_trend": model.adds_trend,
        "adds_imbalance": model.adds_imbalance,
        "is_ratio": model.is_ratio,
    }
    return {
        "K": len(model.studies),
        "effect_reading": readings.values[:, EFFECT],
        "trend_reading": readings.values[:, TREND],
        "start_reading": readings.values[:, START],
        **{
            f"s{i + 1}{j + 1}": readings.covariance_terms[:, :, i, j].T for i in range(3) for j in range(i, 3)
        },
        "assumed_rho": model.settings.assumed_rho,
        "signs": model.signs,
        "trend_shifts": model.trend_shifts,
        **{name: values.astype(int) for name, values in flags.items()},
        **_population(model),
        **_effects(model),
        "G": len(NODES),
        "nodes": NODES,
        "weights": WEIGHTS,
        "J": len(MIXING_STEPS),
        "mixing_steps": MIXING_STEPS,
    }


def _population(model: Model) -> dict[str, Any]:
    population = model.population
    priors = [spread.prior for spread in population.spreads.values()]
    pools, slots = population.pools.values(), len(population.pools) + 1
    return {
        "S": len(priors),
        "spread_is_cauchy": [int(isinstance(prior, Cauchy)) for prior in priors],
        "spread_location": [0 if isinstance(prior, Cauchy) else prior.mean for prior in priors],
        "spread_scale": [prior.scale if isinstance(prior, Cauchy) else prior.sd for prior in priors],
        "spread_typical": [spread.typical for spread in population.spreads.values()],
        "B": len(pools),
        "pool_prior_mean": [pool.prior.mean for pool in pools],
        "pool_prior_sd": [pool.prior.sd for pool in pools],
        "pool_spread": [list(population.spreads).index(pool.spread) + 1 for pool in pools],
        "pool_first": np.cumsum([1, *(len(pool.values) for pool in pools)]),
        "pool_values": np.concatenate([[], *(pool.values for pool in pools)]),
        "pool_variances": np.concatenate([[], *(pool.variances for pool in pools)]),
        # NO_POOL is −1, which wraps round to the last slot.
        "trend_pool": population.trend_pool % slots + 1,
        "start_pool": population.start_pool % slots + 1,
        "rho_pool": list(population.pools).index("rho_mean") + 1 if "rho_mean" in population.pools else slots,
    }


def _effects(model: Model) -> dict[str, Any]:
    regression = model.regression
    multiplier, nu, lkj = (model.named_priors[name] for name in ("multiplier", "nu", "lkj_eta"))
    assert isinstance(multiplier, LogNormal) and isinstance(nu, Gamma) and isinstance(lkj, LKJ)
    return {
        "P": len(regression.coefficients),
        "x": regression.design,
        "coefficient_prior_mean": [prior.mean for prior in regression.coefficients.values()],
        "coefficient_prior_sd": [prior.sd for prior in regression.coefficients.values()],
        "Q": len(regression.multipliers),
        "membership": regression.membership,
        "multiplier_meanlog": multiplier.meanlog,
        "multiplier_sdlog": multiplier.sdlog,
        "robust": int("nu" in model.priors),
        "nu_shape": nu.shape,
        "nu_rate": nu.rate,
        "correlated": int("effect_trend_correlation" in model.priors),
        "lkj_eta": lkj.eta,
    }


def named_draws(model: Model, output: Mapping[str, Floats]) -> dict[str, Floats]:
    """Each parameter as (chain, draw), in the order of `Model.priors`."""
    vectors = {
        "coefficients": list(model.regression.coefficients),
        "spreads": list(model.population.spreads),
        "pool_means": list(model.population.pools),
        "multipliers": list(model.regression.multipliers),
        "nu": ["nu"],
        "correlation": ["effect_trend_correlation"],
    }
    places = {name: (vector, i) for vector, names in vectors.items() for i, name in enumerate(names)}
    return {name: output[places[name][0]][:, :, places[name][1]] for name in model.priors}
