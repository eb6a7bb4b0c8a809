"""Calibration scenarios in which a number that is borrowed, or adjusted for, could distort the result.

Each function simulates one literature, person by person, and returns an estimate and the truth that it should hold.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from metadid_core import meta_did, simulate_review
from metadid_core.model import Estimate, simulation
from metadid_core.results import subgroup_effects

Result = tuple[Estimate, float]
fit = partial(meta_did, engine="live", interval=0.9)
WEEKS, PER_DOUBLING = [4, 6, 8, 12, 26, 40, 52], 1.5


def studies(rng: np.random.Generator, name: str, counts: dict[str, int], **truth: Any) -> pd.DataFrame:
    """Unless `truth` says otherwise, scores start at 50 with an SD of 10, and treatment lowers them by 5."""
    usual = {"n": (30, 120), "baseline_mean": 50, "within_sd": 10, "true_effect": -5, "sigma_effect": 1}
    usual |= {"true_trend": -4, "sigma_trend": 1, "seed": int(rng.integers(2**31))}
    table = simulate_review(counts, **usual | truth).drop(columns=["true_effect", "arm"])
    return table.assign(study_id=table["study_id"] + f" {name}")


def pilot_among_post_only_trials(rng: np.random.Generator, design: str) -> Result:
    pilot = studies(rng, "pilot", {design: 1}, n=8 if design == "pp" else 4)
    return fit(pd.concat([studies(rng, "trial", {"rct": 15}), pilot]), scale="smd").estimate(), -0.5


def changes_on_another_measure(rng: np.random.Generator, baselines: int) -> Result:
    def on(measure: str, level: float, counts: dict[str, int]) -> pd.DataFrame:
        shares = {
            "within_sd": 0.28,
            "true_effect": -0.2,
            "sigma_effect": 0.03,
            "true_trend": -0.1,
            "sigma_trend": 0.02,
        }
        truth = {name: level * share for name, share in shares.items()}
        return studies(rng, measure, counts, baseline_mean=level, **truth).assign(measure=measure)

    long, short = on("long form", 30, {"did_change": 7}), on("short form", 14, {"did": 3})
    seen = rng.normal(30, 0.28 * 30 / np.sqrt(long["n_control"]))
    long["mean_pre_control"] = np.where(np.arange(7) < baselines, seen, np.nan)
    return fit(pd.concat([short, long])).estimate(), -0.2


def standardised_changes(rng: np.random.Generator, before_after: int = 0, **settings: Any) -> Result:
    table = studies(rng, "trial", {"did_change": 12, "did": before_after}, rho=0.8)
    return fit(table, scale="smd", **settings).estimate(), -0.5


def two_kinds_of_control(rng: np.random.Generator, difference: float) -> pd.DataFrame:
    usual = studies(rng, "usual", {"did": 10}, true_effect=-2, true_trend=-8, n=(25, 60))
    waiting = studies(rng, "waiting", {"did": 10}, true_effect=-2 + difference, true_trend=-0.5, n=(25, 60))
    return pd.concat([usual.assign(control="usual care"), waiting.assign(control="waiting list")])


def covariate_with_its_own_trend(rng: np.random.Generator, difference: float) -> Result:
    found = fit(two_kinds_of_control(rng, difference), scale="absolute", covariates="control")
    return found.estimate("beta_cov[control=waiting list]"), difference


def subgroups_and_a_pilot(rng: np.random.Generator) -> Result:
    table = pd.concat(
        [two_kinds_of_control(rng, -4), studies(rng, "pilot", {"pp": 1}, n=12).assign(control="none")]
    )
    found = subgroup_effects(fit(table, scale="absolute"), "control")
    assert found
    return found.differences[0].effect, -4


def waning(rng: np.random.Generator) -> pd.DataFrame:
    return studies(rng, "trial", {"did": 14, "pp": 2}, weeks=WEEKS, effect_per_doubling=PER_DOUBLING)


def mean_effect(weeks: Any) -> float:
    return -5 + PER_DOUBLING * float(np.mean(np.log2(weeks / simulation.REFERENCE_WEEKS)))


def subtotal_of_a_waning_effect(rng: np.random.Generator) -> Result:
    table = waning(rng)
    table["term"] = np.where(table["follow_up"] > 12, "long", "short")
    if not (found := subgroup_effects(fit(table, scale="absolute"), "term")):  # every study fell in one group
        return subtotal_of_a_waning_effect(rng)
    group = found.groups[rng.integers(len(found.groups))]
    return group.effect, mean_effect(table["follow_up"][table["term"] == group.name])


def new_study_of_a_waning_effect(rng: np.random.Generator) -> Result:
    predicted = fit(waning(rng), scale="absolute").estimate("treatment_effect_new")
    return predicted, rng.normal(mean_effect(rng.choice(WEEKS)), 1)


SCENARIOS: dict[str, Callable[[np.random.Generator], Result]] = {
    "SMD of 15 post-only trials and an uncontrolled pilot of 8": partial(
        pilot_among_post_only_trials, design="pp"
    ),
    "The same with a controlled pilot of 8": partial(pilot_among_post_only_trials, design="did"),
    "Percentage changes on a measure with no baseline": partial(changes_on_another_measure, baselines=0),
    "The same when one study of that measure gives one": partial(changes_on_another_measure, baselines=1),
    "SMD of change scores, with an unreported correlation of 0.8": standardised_changes,
    "The same when 0.8 is given": partial(standardised_changes, assumed_rho=0.8),
    "The same when four studies of that measure give their SDs": partial(
        standardised_changes, before_after=4
    ),
    "A covariate whose categories differ in trend only": partial(covariate_with_its_own_trend, difference=0),
    "A covariate whose categories differ in trend and effect": partial(
        covariate_with_its_own_trend, difference=-4
    ),
    "The difference between those subgroups, with an uncontrolled pilot": subgroups_and_a_pilot,
    "A subtotal of short or long studies, when the effect wanes": subtotal_of_a_waning_effect,
    "The effect in a new study, when the effect wanes": new_study_of_a_waning_effect,
}
