"""A simulated review whose studies have several arms, measures and follow-ups, or come in clusters."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from metadid_core.model.arrays import Floats
from metadid_core.model.field_errors import validated_call
from metadid_core.model.simulate import SIMULATED_STUDY
from metadid_core.model.simulate_checks import Correlation, Seed, Size
from metadid_core.studies.study import DESIGNS, OBSERVED_CELLS, Design

Share = Annotated[float, Field(ge=0, le=1)]
Weeks = Annotated[Sequence[PositiveFloat], Field(min_length=1)]
#: The follow-up at which the true effect and trend are as given.
REFERENCE_WEEKS = 12


@validated_call
def simulate_review(
    counts: Mapping[Design, NonNegativeInt],
    n: Size = (20, 120),
    *,
    arms: PositiveInt = 1,
    measures: PositiveInt = 1,
    follow_ups: PositiveInt = 1,
    weeks: Weeks = (REFERENCE_WEEKS,),
    uncontrolled_weeks: Weeks | None = None,
    true_effect: float = -0.25,
    sigma_effect: NonNegativeFloat = 0.08,
    true_trend: float = -0.15,
    sigma_trend: NonNegativeFloat = 0.05,
    rho_effect_trend: Correlation = 0.0,
    effect_per_doubling: float = 0.0,
    trend_per_doubling: float = 0.0,
    study_share: Share = 0.5,
    baseline_mean: float = 1.0,
    within_sd: PositiveFloat = 0.35,
    rho: Share = 0.5,
    measure_correlation: Share = 0.6,
    cluster_size: PositiveInt = 1,
    icc: Share = 0.0,
    crossover: bool = False,
    seed: Seed | None = None,
) -> pd.DataFrame:
    """Simulate the summary table of a review of randomised studies, participant by participant, in raw units.

    Parameters
    ----------
    counts : mapping
        The number of studies of each design, as in ``{"did": 8, "pp": 12}``.
    n : int or (int, int)
        Each group's size, or its smallest and largest.
    arms, measures, follow_ups : int
        The most of each that a study has.
    weeks, uncontrolled_weeks : sequence of float
        A study's first follow-up is drawn from these, and each further one is twice the last.
    true_effect, sigma_effect, true_trend, sigma_trend : float
        The mean and between-study SD of the effect and of the time trend, at 12 weeks.
    rho_effect_trend : float
        The correlation of a study's effect and trend.
    effect_per_doubling, trend_per_doubling : float
        The change in each mean with every doubling of follow-up.
    study_share : float
        The share of their variance that is common to a study's rows.
    baseline_mean, within_sd : float
        The participants' mean and SD at baseline.
    rho, measure_correlation : float
        The correlation of a participant's values at two times, and on two measures.
    cluster_size : int
        The number of participants in each cluster.
    icc : float
        The intracluster correlation.
    crossover : bool
        Whether both groups of a controlled study are the same participants.
    seed : int, optional
        The random seed.

    Returns
    -------
    DataFrame
        One row for each arm, measure and follow-up, with that row's `true_effect`.
    """
    rng, (fewest, most) = np.random.default_rng(seed), np.broadcast_to(n, 2)

    def alike(shape: tuple[int, ...], axis: int, share: float) -> Floats:
        """Standard normals that correlate by `share` along one axis."""
        common = rng.standard_normal(shape).take([0], axis)
        return np.sqrt(share) * common + np.sqrt(1 - share) * rng.standard_normal(shape)

    def errors(shape: tuple[int, ...], crossed: bool) -> Floats:
        """(groups, units, measures, times)."""
        noise = rng.standard_normal(shape)
        for axis, share in ((0, rho * crossed), (2, measure_correlation), (3, rho)):
            noise = np.moveaxis(np.moveaxis(noise, axis, -1) @ _root(shape[axis], share), -1, axis)
        return noise

    def rows(name: str, design: Design) -> Iterator[dict[str, object]]:
        A, M, T = (int(rng.integers(1, count + 1)) for count in (arms, measures, follow_ups))
        lengths = rng.choice(
            uncontrolled_weeks if not DESIGNS[design].has_control and uncontrolled_weeks else weeks
        )
        lengths = lengths * 2.0 ** np.arange(T)
        doublings = np.log2(lengths / REFERENCE_WEEKS)
        drift = alike((M * T,), 0, study_share).reshape(M, T)
        rest = alike((A * M * T,), 0, study_share).reshape(A, M, T)
        trend = true_trend + trend_per_doubling * doublings + sigma_trend * drift
        effect = true_effect + effect_per_doubling * doublings
        effect = effect + sigma_effect * (rho_effect_trend * drift + np.sqrt(1 - rho_effect_trend**2) * rest)

        clusters = max(int(rng.integers(fewest, most + 1)) // cluster_size, 2)
        size, crossed = clusters * cluster_size, crossover and DESIGNS[design].has_control
        values = np.sqrt(icc) * errors((A + 1, clusters, M, T + 1), crossed).repeat(cluster_size, axis=1)
        values = baseline_mean + within_sd * (values + np.sqrt(1 - icc) * errors(values.shape, crossed))
        values[..., 1:] += trend
        values[1:, ..., 1:] += effect[:, None]

        for a, m, t in product(range(A), range(M), range(T)):
            row: dict[str, object] = {"study_id": name, "arm": f"Arm {a + 1}", "measure": f"Measure {m + 1}"}
            row |= {"follow_up": lengths[t], "design": design, "randomised": "yes"}
            for group, time in OBSERVED_CELLS[design]:
                before, after = values[(a + 1) * (group == "treatment"), :, m, [0, t + 1]]
                x = {"pre": before, "post": after, "change": after - before}[time]
                row |= {
                    f"n_{group}": size,
                    f"mean_{time}_{group}": x.mean(),
                    f"sd_{time}_{group}": x.std(ddof=1),
                }
                row |= {f"clusters_{group}": clusters, "icc": icc} if cluster_size > 1 else {}
            yield row | ({"crossover": "yes"} if crossed else {}) | {"true_effect": effect[a, m, t]}

    designs = [design for design, count in counts.items() for _ in range(count)]
    return pd.DataFrame(
        row for i, design in enumerate(designs, 1) for row in rows(f"{SIMULATED_STUDY} {i}", design)
    )


def _root(size: int, correlation: float) -> Floats:
    """The symmetric square root of a matrix with one correlation throughout."""
    mean = np.full((size, size), 1 / size)
    return np.sqrt(1 + (size - 1) * correlation) * mean + np.sqrt(1 - correlation) * (np.eye(size) - mean)
