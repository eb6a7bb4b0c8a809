"""What varies between studies besides the effect: trends, starting points and pre-post correlations."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from metadid_core.model.arrays import Floats, Indices
from metadid_core.model.borrowing import Borrowing
from metadid_core.model.correlations import learns_rho, rho_reports
from metadid_core.model.distributions import Cauchy, Normal, Prior, cauchy, normal
from metadid_core.model.readings import EFFECT, START, TREND, Readings, keeps_baseline

NO_POOL = -1


@dataclass(frozen=True)
class Spread:
    """A between-study SD. `typical` is the size at which the data or the prior start to bear on it."""

    prior: Cauchy | Normal
    typical: float


@dataclass(frozen=True, eq=False)
class Pool:
    """A population mean, with the direct readings of it and their sampling variances."""

    prior: Normal
    spread: str
    values: Floats
    variances: Floats


@dataclass(frozen=True, eq=False)
class Population:
    spreads: dict[str, Spread]  # the effect's first
    pools: dict[str, Pool]
    trend_pool: Indices  # (K,): the place in `pools` of the mean of each study's β, or NO_POOL
    start_pool: Indices  # (K,): likewise for its γ, or for its baseline under the bivariate likelihood


def build_population(
    borrowing: Borrowing,
    readings: Readings,
    priors: Mapping[str, Prior],
    *,
    by_direction: bool,
    unit: float,
) -> Population:
    studies, settings = borrowing.studies, borrowing.settings
    # These only steer the samplers, so any middling correlation will do for the missing ones.
    variances = np.diagonal(readings.covariance(0.5), axis1=1, axis2=2)
    spreads = {"treatment_effect_sd": _spread(priors["treatment_effect_sd"], variances[:, EFFECT])}
    pools: dict[str, Pool] = {}
    pool_of = np.full((3, len(studies)), NO_POOL)

    def add(stem: str, reading: int, members: Sequence[bool], split: bool, mean: Prior, sd: Prior) -> None:
        assert isinstance(mean, Normal)
        names = np.array([f"{stem}_mean[{s.direction}]" if split else f"{stem}_mean" for s in studies])
        read = readings.seen[:, reading] & members
        spreads[f"{stem}_sd"] = _spread(sd, variances[read, reading])
        for name in sorted(set(names[members].tolist())):
            own = (names == name) & members
            pool_of[reading, own] = len(pools)
            direct = (own & read, reading)
            pools[name] = Pool(mean, f"{stem}_sd", readings.values[direct], variances[direct])

    for stem, reading, test in (
        ("time_trend", TREND, borrowing.has_trend),
        ("baseline_difference", START, borrowing.has_imbalance),
    ):
        if any(members := [test(study) for study in studies]):
            add(stem, reading, members, by_direction, priors[f"{stem}_mean"], priors[f"{stem}_sd"])

    if any(members := [keeps_baseline(study, settings) for study in studies]):
        center = float(np.median(readings.values[members, START]))
        add("pp_baseline", START, members, False, normal(center, 10 * unit), cauchy(5 * unit))

    if learns_rho(studies, settings):
        z, z_variances = np.array(list(rho_reports(studies, settings))).T
        prior = priors["rho_mean"]
        assert isinstance(prior, Normal)
        spreads["rho_sd"] = _spread(priors["rho_sd"], z_variances)
        pools["rho_mean"] = Pool(prior, "rho_sd", z, z_variances)

    return Population(spreads, pools, pool_of[TREND], pool_of[START])


def _spread(prior: Prior, variances: Floats) -> Spread:
    assert isinstance(prior, Cauchy | Normal)
    width = prior.scale if isinstance(prior, Cauchy) else prior.sd + max(prior.mean, 0)
    # One study says nothing about a spread, so then only the prior sets its size.
    return Spread(prior, min(width, float(np.median(variances)) ** 0.5) if len(variances) > 1 else width)
