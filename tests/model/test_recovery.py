"""Each option finds a truth that was planted in simulated data."""

import numpy as np
import pandas as pd
import pytest

from metadid_core import (
    as_individual_did,
    as_individual_pp,
    as_individual_rct,
    as_summary_did,
    meta_did,
    meta_did_naive,
    simulate_meta_did,
)
from metadid_core.importing import to_dataset
from metadid_core.model import Analysis, build_model, posterior_predictive, simulation
from tests.tables import assert_same_posterior, literature, live

MANY = (25, 10, 25, 25)


def assert_finds(fit, name, truth, within):
    """The truth is plausible, and the posterior is narrow enough for that to mean something."""
    draws = fit.draws(name)
    assert abs(np.median(draws) - truth) < 3 * draws.std(), name
    assert draws.std() < within, name


@pytest.mark.parametrize(("scale", "unit"), [("relative", 1), ("absolute", 1), ("smd", 0.25)])
def test_trend_and_imbalance_are_not_booked_as_treatment(scale, unit):
    table = literature(MANY, true_trend=-0.2, true_imbalance=0.1, sigma_imbalance=0.03)
    fit = live(table, scale=scale)
    for name, truth in {
        "treatment_effect_mean": -0.2,
        "treatment_effect_sd": 0.04,
        "time_trend_mean": -0.2,
        "baseline_difference_mean": 0.1,
    }.items():
        assert_finds(fit, name, truth / unit, 0.012 / unit)
    uncontrolled = table[table["design"] != "rct"]
    assert meta_did_naive(uncontrolled, scale=scale, engine="live").estimate().upper < -0.23 / unit


def test_additive_covariates():
    rng = np.random.default_rng(1)
    x = pd.DataFrame({"dose": rng.uniform(1, 5, 85), "home": rng.integers(0, 2, 85)})
    table = literature(MANY, covariates=x, beta_cov=[-0.03, 0.1])
    table["setting"] = np.where(table["home"], "home", "clinic")
    centered, raw = (live(table, covariates=["dose", "setting"], center_covariates=c) for c in (True, False))
    assert_finds(centered, "beta_cov[dose]", -0.03, 0.007)
    assert_finds(centered, "beta_cov[setting=home]", 0.1, 0.02)
    assert_finds(centered, "treatment_effect_mean", -0.2 + x.mean() @ [-0.03, 0.1], 0.01)
    assert_finds(raw, "treatment_effect_mean", -0.2, 0.025)
    assert centered.to_dict()["covariate_centers"]["dose"] == pytest.approx(x["dose"].mean())


def test_a_multiplier():
    table = literature(MANY, covariates={"weak": np.arange(85) % 2}, beta_cov=0.1)
    fit = live(table, multiplicative_covariates=["weak"])
    assert_finds(fit, "effect_multiplier[weak=1]", 0.5, 0.08)
    assert_finds(fit, "treatment_effect_mean", -0.2, 0.015)


def test_design_effects_and_the_matching_trend_shift():
    table = literature(MANY)
    table.loc[table["design"] == "pp", "mean_post_treatment"] -= 0.15
    assert_finds(live(table, design_effects=True), "delta_pp", -0.15, 0.025)
    assert_finds(live(table, design_effects=True), "delta_rct", 0, 0.025)
    assert_finds(live(table, pp_trend_shift=-0.15), "treatment_effect_mean", -0.2, 0.01)
    assert live(table).estimate().value < live(table, pp_trend_shift=-0.15).estimate().value - 0.01


def test_an_outlier_pulls_less_under_a_student_t():
    table = literature()
    table.loc[0, "mean_post_treatment"] += 1.5
    assert_finds(live(table, robust_heterogeneity=True), "treatment_effect_mean", -0.2, 0.02)
    assert live(table).draws().std() > 0.04


def test_correlated_effects():
    table = literature((50, 0, 15, 15), sigma_effect=0.1, sigma_trend=0.1, rho_effect_trend=-0.6)
    assert_finds(live(table, correlated_effects=True), "effect_trend_correlation", -0.6, 0.13)


def test_missing_correlations_are_learned():
    table = literature(MANY, rho=0.8)
    table.loc[::2, "rho"] = np.nan
    assert_finds(live(table), "rho_mean", np.arctanh(0.8), 0.03)


def test_selection_in_other_studies_is_not_charged_to_randomised_trials():
    selected = literature((15, 0, 0, 0), true_imbalance=0.3).assign(randomised="")
    trials = literature((4, 0, 20, 0), seed=2).assign(randomised="yes", study_id=[f"T{i}" for i in range(24)])
    table = pd.concat([selected, trials])
    fit = live(table)
    assert_finds(fit, "treatment_effect_mean", -0.2, 0.012)
    assert_finds(fit, "baseline_difference_mean", 0.3, 0.015)
    assert live(table.drop(columns="randomised")).draws().std() > 1.5 * fit.draws().std()


def test_each_direction_has_its_own_trend():
    lower = literature((12, 0, 8, 8)).assign(direction="lower")
    higher = literature((12, 0, 8, 8), seed=2, true_effect=0.2, true_trend=0.15).assign(direction="higher")
    higher["study_id"] += "h"
    table = pd.concat([lower, higher])
    fit = live(table)
    assert_finds(fit, "treatment_effect_mean", 0.2, 0.012)
    assert_finds(fit, "time_trend_mean[lower]", -0.1, 0.015)
    assert_finds(fit, "time_trend_mean[higher]", 0.15, 0.015)
    assert (fit.study_effects()["q50"] > 0).all()
    assert "improved" in fit.sentence
    # The sign is set by the whole table, so leaving one direction out cannot flip the result.
    assert live(table, exclude=list(higher["study_id"])).estimate().lower > 0.15
    assert live(lower).estimate().upper < -0.15


def test_the_bivariate_likelihood_finds_the_population_of_baselines():
    fit = live(literature(MANY, baseline_sd=0.1), scale="absolute", pp_likelihood="bivariate")
    assert_finds(fit, "pp_baseline_mean", 1, 0.03)
    assert_finds(fit, "pp_baseline_sd", 0.1, 0.025)
    assert_finds(fit, "treatment_effect_mean", -0.2, 0.01)


@pytest.mark.parametrize("robust", [False, True])
def test_given_the_true_population_study_intervals_hold_the_studies_own_values(robust):
    truth = {"treatment_effect_mean": -0.3, "treatment_effect_sd": 0.1, "time_trend_mean": -0.2}
    truth |= {"time_trend_sd": 0.1, "baseline_difference_mean": 0.05, "baseline_difference_sd": 0.05}
    effect, sigma_effect, trend, sigma_trend, imbalance, sigma_imbalance = truth.values()
    people = simulate_meta_did(
        *(1200, 60, 60, effect, sigma_effect, trend, sigma_trend),
        **{
            "baseline_mean": 1,
            "within_sd": 0.25,
            "true_imbalance": imbalance,
            "sigma_imbalance": sigma_imbalance,
        },
        **({"effect_df": 4} if robust else {"rho_effect_trend": 0.5}),
        seed=1,
    )
    truth |= {"pp_trend_gap": 0} | ({"nu": 4} if robust else {"effect_trend_correlation": 0.5})
    model = build_model(
        Analysis(to_dataset(simulation.as_literature(people, {"did": 400, "rct": 400, "pp": 400})))
    )
    draws = {name: np.full(200, float(value)) for name, value in truth.items()}
    values = posterior_predictive.draw_study_values(model, draws, np.random.default_rng(1))[..., :3]
    low, high = np.quantile(values, [0.05, 0.95], axis=0)
    own = (
        people.groupby("study_id", sort=False)
        .first()[["true_effect", "true_trend", "true_imbalance"]]
        .to_numpy()
    )
    did, rct, pp = ((low <= own) & (own <= high)).reshape(3, 400, 3).mean(axis=1)
    assert [*did, *rct, *pp[:2]] == pytest.approx([0.9] * 8, abs=0.045)  # three standard errors
    assert (high - low)[:400, 0].mean() < 0.5 * 3.29 * sigma_effect  # far narrower than the population


def test_individual_data_give_what_their_summaries_give():
    people = simulate_meta_did(8, seed=1, sigma_trend=0.02)
    assert_same_posterior(
        meta_did(individual_data=as_individual_did(people), engine="live"), live(as_summary_did(people))
    )


def test_individual_and_summary_data_together():
    people = simulate_meta_did(18, seed=1)
    number = people["study_id"].str.removeprefix("study_").astype(int)
    individual = pd.concat([as_individual_rct(people[number <= 6]), as_individual_pp(people[number > 12])])
    fit = meta_did(as_summary_did(people[number.between(7, 12)]), individual, engine="live")
    assert fit.design_counts == {"did": 6, "did_change": 0, "rct": 6, "pp": 6}
    assert_finds(fit, "treatment_effect_mean", -0.15 / 0.45, 0.025)


def test_reported_effects_give_what_their_cells_give():
    table = literature((0, 10, 0, 6))
    change = table[table["design"] == "did_change"]
    control, treated = (change[f"sd_change_{g}"] ** 2 / change[f"n_{g}"] for g in ("control", "treatment"))
    reported = change[["study_id", "design"]].assign(
        effect=change["mean_change_treatment"] - change["mean_change_control"],
        effect_se=(control + treated) ** 0.5,
        effect_scale="absolute",
        trend=change["mean_change_control"],
        trend_se=control**0.5,
    )
    mixed = pd.concat([reported, table[table["design"] == "pp"]])
    assert_same_posterior(live(mixed, scale="absolute"), live(table, scale="absolute"))
