"""The random effects: each row's true effect, trend and imbalance vary about a mean, with a between-study SD."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import median

import numpy as np

from metadid_core.model.arrays import Draws, Floats, Indices
from metadid_core.model.borrowing import Borrowing, shows_overdispersion
from metadid_core.model.contrasts import BASELINE_DIFFERENCE, EFFECT, TREND, Contrasts, keeps_baseline
from metadid_core.model.distributions import Cauchy, Normal, Prior, cauchy, normal

#: A row's random effects: θ, β, γ and, under the bivariate likelihood, an uncontrolled study's baseline.
VALUES = ("treatment_effect", "time_trend", "baseline_difference", "pp_baseline")
SPREADS = tuple(f"{value}_sd" for value in VALUES)
THETA, BETA, GAMMA, BASELINE = range(len(VALUES))
NO_POOL = -1
#: The SD of an extra normal error in the logarithm of every count of events.
OVERDISPERSION = "overdispersion_sd"
#: The parts of the effect's and the trend's variance that a study's rows have in common.
SHARES = ("study_share[effect]", "study_share[trend]")
# Few tables say anything of that part of an imbalance, so it is not estimated.
START_SHARE = 0.5


@dataclass(frozen=True)
class BetweenStudySD:
    """A between-study SD's prior, and the size at which the data or the prior begin to inform it, which scales the
    samplers.
    """

    prior: Cauchy | Normal
    typical: float


@dataclass(frozen=True, eq=False)
class RandomEffects:
    """The means and between-study SDs of the random effects in use, and which mean applies to each row."""

    spreads: dict[str, BetweenStudySD]  # those in use, in the order of SPREADS, and then any overdispersion
    pools: dict[str, Normal]  # the mean trends, imbalances and baseline, with their priors
    pool_of: Indices  # (K, L): the place in `pools` of the mean of each study's values, or NO_POOL

    @property
    def trend_pool(self) -> Indices:
        """For each row, the index in `pools` of its mean time trend, or NO_POOL."""
        return self.pool_of[:, BETA]

    @property
    def start_pool(self) -> Indices:
        """For each row, the index in `pools` of its mean baseline imbalance, or NO_POOL."""
        return self.pool_of[:, GAMMA]


def heavy_share(draws: Draws) -> Floats | float:
    """The share of τθ² that can have Student-t tails: what a study's rows share and the trend does not explain."""
    return (1 - draws.get("effect_trend_correlation", 0.0) ** 2) * draws.get(SHARES[THETA], 1.0)


def tail_variance(draws: Draws) -> Floats | float:
    """What heavy tails add to τθ², since a Student-t's variance is ν / (ν − 2) times its squared scale."""
    return draws[SPREADS[THETA]] ** 2 * heavy_share(draws) * 2 / (draws["nu"] - 2) if "nu" in draws else 0.0


def residual_variance(draws: Draws) -> Floats:
    """The variance of true effects about their means."""
    return draws[SPREADS[THETA]] ** 2 + tail_variance(draws)


def build_random_effects(
    borrowing: Borrowing,
    contrasts: Contrasts,
    priors: Mapping[str, Prior],
    *,
    by_direction: bool,
    unit: float,
) -> RandomEffects:
    """Decide which random effects the studies need, and give each its mean and between-study SD.

    With `by_direction`, each direction of benefit has its own mean trend and imbalance.
    """
    studies, settings = borrowing.studies, borrowing.settings
    variances = contrasts.rough_variances  # these only scale the samplers' coordinates
    spreads = {SPREADS[THETA]: _spread(priors[SPREADS[THETA]], variances[:, EFFECT])}
    pools: dict[str, Normal] = {}
    pool_of = np.full((len(studies), len(VALUES)), NO_POOL)

    def add(value: int, contrast: int, members: Sequence[bool], split: bool, mean: Prior, sd: Prior) -> None:
        """Add a random effect for these rows, with a mean for each direction of benefit if `split` is true."""
        assert isinstance(mean, Normal)
        stem = f"{VALUES[value]}_mean"
        names = np.array([f"{stem}[{study.direction}]" if split else stem for study in studies])
        spreads[SPREADS[value]] = _spread(sd, variances[contrasts.seen[:, contrast] & members, contrast])
        for name in sorted(set(names[members].tolist())):
            pool_of[(names == name) & members, value] = len(pools)
            pools[name] = mean

    for value, contrast, test in (
        (BETA, TREND, borrowing.has_trend),
        (GAMMA, BASELINE_DIFFERENCE, borrowing.has_imbalance),
    ):
        if any(members := [test(study) for study in studies]):
            add(
                value,
                contrast,
                members,
                by_direction,
                priors[f"{VALUES[value]}_mean"],
                priors[SPREADS[value]],
            )

    if any(members := [keeps_baseline(study, settings) for study in studies]):
        center = float(np.median(contrasts.values[members, BASELINE_DIFFERENCE]))
        add(BASELINE, BASELINE_DIFFERENCE, members, False, normal(center, 10 * unit), cauchy(5 * unit))

    if settings.allows_overdispersion and any(map(shows_overdispersion, studies)):
        spreads[OVERDISPERSION] = _spread(priors[OVERDISPERSION], variances[:, EFFECT] / 4)

    return RandomEffects(spreads, pools, pool_of)


def _spread(prior: Prior, variances: Floats) -> BetweenStudySD:
    """A between-study SD with this prior, for contrasts with these sampling variances."""
    assert isinstance(prior, Cauchy | Normal)
    width = prior.scale if isinstance(prior, Cauchy) else prior.sd + max(prior.mean, 0)
    # One study says nothing about a spread, so then only the prior sets its size.
    return BetweenStudySD(
        prior, min(width, median(variances.tolist()) ** 0.5) if len(variances) > 1 else width
    )
