"""A known truth, and the table that a literature about it would publish.

People are as in `simulate_meta_did`, but each arm's summaries are drawn from their exact sampling
distribution. A study then uses the same random numbers whatever its size, the truth or the number of other
studies, so a slider moves the picture and does not shuffle it.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaincinv, ndtri

from metadid_core.model.analysis import Analysis
from metadid_core.model.arrays import Floats
from metadid_core.model.simulate import SIMULATED_STUDY
from metadid_core.studies import tables
from metadid_core.studies.columns import GROUPS, USUAL
from metadid_core.studies.dataset import Dataset, Note
from metadid_core.studies.study import DESIGNS, OBSERVED_CELLS, Design, Time

BASELINE, SD = 100.0, 25.0
TREND_SPREAD, IMBALANCE_SPREAD = 0.02, 0.01


@dataclass(frozen=True)
class World:
    """The effect, trend, imbalance and heterogeneity are shares of the baseline. `size` is that of an arm."""

    effect: float = 0.0
    trend: float = 0.0
    imbalance: float = 0.0
    heterogeneity: float = 0.03
    size: int = 40
    rho: float = 0.5
    did: int = 0
    did_change: int = 0
    rct: int = 0
    pp: int = 0
    seed: int = 1


def literature(world: World) -> Analysis:
    """One sample of studies, under the default settings."""
    records = [record for design in DESIGNS for record in _studies(world, design)]
    for number, record in enumerate(records, 1):
        record["study_id"] = f"{SIMULATED_STUDY} {number}"
    filled = [name for name in USUAL if any(name in record for record in records)]
    truth = Note(
        f"The studies named “{SIMULATED_STUDY}” have a true effect of {world.effect:.0%} of baseline, "
        f"a time trend of {world.trend:.0%} and a baseline imbalance of {world.imbalance:.0%}."
    )
    return Analysis(Dataset(tables.from_records(records, filled), notes=(truth,)))


def _studies(world: World, design: Design) -> list[dict[str, str]]:
    count = getattr(world, design)
    # A row a study, so that a further study leaves the earlier ones as they were.
    luck = np.random.default_rng([world.seed, DESIGNS.index(design)]).random((count, 13)).T
    effect = world.effect + world.heterogeneity * ndtri(luck[0])
    trend = world.trend + TREND_SPREAD * ndtri(luck[1])
    imbalance = world.imbalance + IMBALANCE_SPREAD * ndtri(luck[2]) if design != "pp" else 0.0
    arms = {
        "control": _arm(world, 1.0, trend, luck[3:8]),
        "treatment": _arm(world, 1 + imbalance, trend + effect, luck[8:]),
    }

    columns = {}
    for group, time in OBSERVED_CELLS[design]:
        columns[f"mean_{time}_{group}"], columns[f"sd_{time}_{group}"] = arms[group][time]
    measured = [group for group in GROUPS if group in dict(OBSERVED_CELLS[design])]
    if design == "did_change":  # a percentage needs something to be a percentage of
        columns["mean_pre_control"] = arms["control"]["pre"][0]
    if design in ("did", "pp"):  # the third SD gives the before-after correlation
        columns |= {f"sd_change_{group}": arms[group]["change"][1] for group in measured}
    common = {"design": design} | {f"n_{group}": str(world.size) for group in measured}
    return [common | {name: f"{values[i]:.2f}" for name, values in columns.items()} for i in range(count)]


def _arm(
    world: World, start: Floats | float, change: Floats, luck: Floats
) -> dict[Time, tuple[Floats, Floats]]:
    """The mean and SD at each time. The SDs follow from Bartlett's decomposition of a Wishart matrix."""
    n, rho, rest = world.size, world.rho, np.sqrt(1 - world.rho**2)
    first, second, cross = ndtri(luck[:3])
    pre = BASELINE * start + SD * first / np.sqrt(n)
    post = BASELINE * (start + change) + SD * (rho * first + rest * second) / np.sqrt(n)

    chi_pre, chi_rest = np.sqrt(2 * gammaincinv([[(n - 1) / 2], [(n - 2) / 2]], luck[3:]))
    along, across, scale = rho * chi_pre + rest * cross, rest * chi_rest, SD / np.sqrt(n - 1)
    return {
        "pre": (pre, scale * chi_pre),
        "post": (post, scale * np.hypot(along, across)),
        "change": (post - pre, scale * np.hypot(along - chi_pre, across)),
    }
