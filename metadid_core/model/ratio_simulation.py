"""Simulated reviews whose effects are ratios: counts of events, or means of amounts that are always positive."""

from collections.abc import Mapping
from typing import Annotated, Literal

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat

from metadid_core.model.argument_errors import validated_call
from metadid_core.model.arrays import Floats
from metadid_core.model.scales import SCALES, EventScale
from metadid_core.model.simulation import SIMULATED_STUDY, Seed, Share, Size
from metadid_core.studies import DESIGNS, DataError, Design

RatioName = Literal["ratio_of_means", "odds_ratio", "risk_ratio", "rate_ratio"]
_CELLS = DESIGNS["did"].cells
# The coefficient of variation and the pre-post correlation of the participants' log-normal amounts.
_VARIATION, _RHO = 0.5, 0.5


@validated_call
def simulate_ratios(
    counts: Mapping[Design, NonNegativeInt],
    scale: RatioName,
    n: Size = (50, 400),
    *,
    baseline: PositiveFloat = 0.2,
    sigma_baseline: NonNegativeFloat = 0.3,
    true_effect: float = -0.4,
    sigma_effect: NonNegativeFloat = 0.15,
    true_trend: float = -0.25,
    sigma_trend: NonNegativeFloat = 0.1,
    true_imbalance: float = 0.0,
    sigma_imbalance: NonNegativeFloat = 0.0,
    regression_to_mean: Share = 0.0,
    dispersion: Annotated[float, Field(ge=1)] = 1.0,
    seed: Seed | None = None,
) -> pd.DataFrame:
    """Simulate the summary table of a review on a ratio scale. No study is randomised.

    Parameters
    ----------
    counts : mapping
        The number of studies of each design, as in ``{"did": 8, "pp": 12}``. Events have no change scores.
    scale : {"ratio_of_means", "odds_ratio", "risk_ratio", "rate_ratio"}
        The scale on which effects, trends and imbalances add up.
    n : int or (int, int)
        Each group's size, or its smallest and largest. For rates it is the exposure in each period.
    baseline, sigma_baseline : float
        The control group's typical risk, rate or mean before treatment, and its SD on the log scale.
    true_effect, sigma_effect, true_trend, sigma_trend, true_imbalance, sigma_imbalance : float
        The mean and between-study SD of each log ratio.
    regression_to_mean : float
        The share of the baseline imbalance that disappears without treatment.
    dispersion : float
        For rates, the variance of a count over its mean.
    seed : int, optional
        The random seed.

    Returns
    -------
    DataFrame
        One row for each study, with its `true_effect`.
    """
    rng, analysis_scale, (fewest, most) = np.random.default_rng(seed), SCALES[scale], np.broadcast_to(n, 2)
    if isinstance(analysis_scale, EventScale) and counts.get("did_change"):
        raise DataError.of("events_have_no_changes", "Events have no change scores.", "Ask for did studies.")
    if isinstance(analysis_scale, EventScale) and not analysis_scale.uses_exposure and baseline >= 1:
        raise DataError.of("out_of_range", "A baseline risk must be below 1.", "Give 0.2 for a risk of 20%.")

    def statistics(values: Floats, size: int) -> list[dict[str, float]]:
        """Simulate the four cells of one study. `values` are on the analysis's scale, and start from 0."""
        level = rng.normal(0, sigma_baseline)
        if not isinstance(analysis_scale, EventScale):
            return _amounts(baseline * np.exp(level + values), size, rng)
        level += analysis_scale.estimate(baseline, 1)[0]
        # The study's level is lowered if need be, so that no risk reaches 1 and its ratios stay as they were drawn.
        risks = analysis_scale.risk(values + min(level, analysis_scale.largest_value - 0.01 - values.max()))
        if not analysis_scale.uses_exposure:
            return [{"events": events, "n": size} for events in rng.binomial(size, risks)]
        means = size * risks
        means = rng.gamma(means / (dispersion - 1), dispersion - 1) if dispersion > 1 else means
        return [{"events": events, "exposure": size} for events in rng.poisson(means)]

    def row(number: int, design: Design) -> dict[str, object]:
        """Simulate one study of this design, and return its summary statistics and true effect."""
        means, sds = (true_effect, true_trend, true_imbalance), (sigma_effect, sigma_trend, sigma_imbalance)
        effect, trend, imbalance = rng.normal(means, sds)
        values = np.array([0, trend, imbalance, (1 - regression_to_mean) * imbalance + trend + effect])
        cells = dict(zip(_CELLS, statistics(values, int(rng.integers(fewest, most + 1))), strict=True))
        found: dict[str, object] = {
            "study_id": f"{SIMULATED_STUDY} {number}",
            "design": design,
            "randomised": "no",
        }
        for group, time in DESIGNS[design].cells:
            if time == "change":
                before, after = cells[group, "pre"], cells[group, "post"]
                found |= {f"n_{group}": after["n"], f"mean_pre_{group}": before["mean"]}
                found[f"mean_change_{group}"] = after["mean"] - before["mean"]
                found[f"sd_change_{group}"] = after["sd_change"]
            else:
                own = cells[group, time].items()
                found |= {f"{name}_{time}_{group}": value for name, value in own if name != "sd_change"}
        return found | {"true_effect": effect}

    designs = [design for design, count in counts.items() for _ in range(count)]
    return pd.DataFrame(row(number, design) for number, design in enumerate(designs, 1))


def _amounts(means: Floats, size: int, rng: np.random.Generator) -> list[dict[str, float]]:
    """Summarise simulated participants whose amounts have these true means in the four cells."""
    sd = np.sqrt(np.log1p(_VARIATION**2))
    errors = np.sqrt(_RHO) * rng.standard_normal((2, 1, size)) + np.sqrt(1 - _RHO) * rng.standard_normal(
        (2, 2, size)
    )
    groups = means.reshape(2, 2, 1) * np.exp(sd * errors - sd**2 / 2)
    return [
        {"n": size, "mean": x.mean(), "sd": x.std(ddof=1), "sd_change": (after - before).std(ddof=1)}
        for before, after in groups
        for x in (before, after)
    ]
