"""A model as the data block of stan/metadid.stan, and Stan's vectors back under their public names."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit

from metadid_core.engines.conditional import LeastSquares
from metadid_core.model.arrays import Floats
from metadid_core.model.distributions import LKJ, Cauchy, Gamma, LogNormal
from metadid_core.model.likelihood import MIXING_STEPS
from metadid_core.model.model import Model
from metadid_core.model.population import BETA, SHARES, SPREADS, START_SHARE
from metadid_core.model.priors import SHARE_PRIOR
from metadid_core.model.regression import GAP


def stan_data(model: Model) -> dict[str, Any]:
    regression, batches = model.regression, sorted(model.blocks.batches, key=lambda batch: not batch.is_ratio)
    values = [SPREADS.index(name) for name in model.population.spreads]

    def in_turn(arrays: Iterable[NDArray[Any]]) -> NDArray[Any]:
        """Block after block, from each batch's readings by blocks."""
        return np.concatenate(
            [x.swapaxes(0, 1).reshape(x.shape[0] * x.shape[1], *x.shape[2:]) for x in arrays]
        )

    rows, squares = in_turn(batch.rows for batch in batches), LeastSquares(model)
    divided = np.concatenate([np.tile(batch.divided, len(batch.blocks)) for batch in batches])
    return {
        "K": len(model.ties.members),
        "N": len(rows),
        "P": len(model.locations),
        "L": len(values),
        "sizes": [len(batch.y) for batch in batches for _ in batch.blocks],
        "y": in_turn(batch.y for batch in batches),
        "X": in_turn(batch.X for batch in batches),
        "Z": in_turn(batch.Z for batch in batches)[:, values],
        "S": in_turn(batch.S for batch in batches),
        "trend_of": model.ties.trend[rows],
        "start_of": model.ties.start[rows],
        "H": sum(name in model.shapes for name in SHARES),
        "has_trend": int(BETA in values),
        "start_share": START_SHARE,
        "divided": divided.astype(int),
        "divisor_X": in_turn(batch.divisor_X for batch in batches),
        "divisor_signs": in_turn(batch.divisor_signs for batch in batches),
        "with_ratios": sum(len(batch.blocks) for batch in batches if batch.is_ratio),
        "same_trend": in_turn(
            batch.same_trend[..., 0] if batch.is_ratio else 0 * batch.y for batch in batches
        ),
        "Q": len(regression.multipliers),
        "effect_columns": len(regression.coefficients),
        "membership": regression.membership[rows],
        "gap": [*model.locations].index(GAP) + 1 if GAP in model.locations else 0,
        "robust": int("nu" in model.shapes),
        "correlated": int("effect_trend_correlation" in model.shapes),
        "J": len(MIXING_STEPS),
        "mixing_steps": MIXING_STEPS,
        **_priors(model),
        "spread_typical": [spread.typical for spread in model.population.spreads.values()],
        "trend_loading": list(model.blocks.trend_loading),
        "guide_divisors": np.where(divided, squares.divisors[rows], 1),
        "guide_moments": squares.prior + squares.jacobian,
    }


def _priors(model: Model) -> dict[str, Any]:
    spreads = [spread.prior for spread in model.population.spreads.values()]
    multiplier, nu, lkj = (model.named_priors[name] for name in ("multiplier", "nu", "lkj_eta"))
    if "effect_trend_correlation" not in model.shapes:
        lkj = LKJ(eta=1)
    assert isinstance(multiplier, LogNormal) and isinstance(nu, Gamma) and isinstance(lkj, LKJ)
    return {
        "location_prior_mean": [prior.mean for prior in model.locations.values()],
        "location_prior_sd": [prior.sd for prior in model.locations.values()],
        "prior_whitening": model.prior_whitening,
        "spread_is_cauchy": [int(isinstance(prior, Cauchy)) for prior in spreads],
        "spread_location": [0 if isinstance(prior, Cauchy) else prior.mean for prior in spreads],
        "spread_scale": [prior.scale if isinstance(prior, Cauchy) else prior.sd for prior in spreads],
        "multiplier_meanlog": multiplier.meanlog,
        "multiplier_sdlog": multiplier.sdlog,
        "nu_shape": nu.shape,
        "nu_rate": nu.rate,
        "lkj_eta": lkj.eta,
        "lkj_lean": lkj.lean,
        "share_a": SHARE_PRIOR.a,
        "share_b": SHARE_PRIOR.b,
    }


def named_draws(model: Model, output: Mapping[str, Floats]) -> dict[str, Floats]:
    """Each parameter that Stan samples, as (chain, draw)."""
    vectors = {
        "locations": list(model.locations),
        "spreads": list(model.population.spreads),
        "multipliers": list(model.regression.multipliers),
        "nu": ["nu"],
        "correlation": ["effect_trend_correlation"],
        "shares": list(SHARES),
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
        logit(output.get("shares", none)),
        multipliers,
        output["location_raw"],
    ]
    return np.concatenate(np.dstack(parts)).T
