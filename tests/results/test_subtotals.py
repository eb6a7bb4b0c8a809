"""A subgroup's effect, and the heterogeneity, describe the studies that they are drawn beside."""

from dataclasses import astuple

import numpy as np
import pandas as pd
import pytest

from metadid_core import meta_did, normal, simulate_review
from metadid_core.results import model_i_squared, subgroup_effects
from metadid_core.review import ForestChoices
from pages.results.forest.content import forest
from tests.tables import fault


def fitted(table, **settings):
    return meta_did(table, engine="live", **settings)


def effects(found):
    return {group.name: group.effect.value for group in found.groups}


def test_a_covariate_acts_on_the_trend_unless_that_is_turned_off():
    def difference(**settings):
        fit = fitted(fault("subgroup_trends"), scale="absolute", covariates="control_type", **settings)
        return fit.estimate("beta_cov[control_type=waiting list]").value

    assert difference() == difference(trend_covariates="control_type") == pytest.approx(-4.0, abs=0.15)
    assert difference(trend_covariates=[]) == pytest.approx(-1.5, abs=0.15)


@pytest.mark.parametrize("covariates", [[], ["control_type"]])
def test_an_uncontrolled_pilot_leaves_the_other_subgroups_their_own_trends(covariates):
    fit = fitted(fault("subgroup_trends_plus_pilot"), scale="absolute", covariates=covariates)
    found = subgroup_effects(fit, "control_type")
    (difference,) = found.differences
    assert difference.name == "waiting list minus usual care"
    assert difference.effect.value == pytest.approx(-4.0, abs=0.15)
    assert found.singles == ("none",)
    assert fit.estimate().upper - fit.estimate().lower < 3


def test_a_category_without_control_arms_borrows_their_average_trend():
    table = fault("subgroup_trends_plus_pilot")
    fit = fitted(table, scale="absolute", covariates="control_type")
    average = (table["mean_post_control"] - table["mean_pre_control"]).mean()
    assert fit.study_draws("trend")[-1].mean() == pytest.approx(average, abs=0.3)
    assert fit.model.priors["trend_cov[control_type=none]"].sd == pytest.approx(0.25 * fit.model.unit)


def test_subtotals_are_at_their_own_follow_up():
    found = subgroup_effects(fitted(fault("short_long"), scale="smd"), "term")
    assert effects(found) == pytest.approx({"Short": -0.74, "Long": -0.32}, abs=0.02)
    fit = fitted(fault("wanes"), scale="smd")
    assert astuple(subgroup_effects(fit, "follow_up").groups[0].effect)[1:] == pytest.approx(
        (-1.00, -0.81), abs=0.03
    )
    assert subgroup_effects(fit, "setting").differences[0].effect.value == pytest.approx(0.50, abs=0.03)


def test_heterogeneity_and_prediction_include_the_variation_with_follow_up():
    fit = fitted(fault("short_long"), scale="smd")
    new = fit.estimate("treatment_effect_new")
    assert (new.lower, new.upper) == pytest.approx((-0.97, -0.07), abs=0.04)
    assert np.quantile(fit.draws("treatment_effect_new"), [0.025, 0.975]) == pytest.approx(
        (new.lower, new.upper), abs=0.03
    )
    assert fit.heterogeneity.value == pytest.approx(fit.study_effects()["q50"].std(), rel=0.1)
    assert model_i_squared(fit).value > 0.6


def test_one_study_has_no_subtotal():
    fit = fitted(fault("two_mixed").assign(randomised="yes"))
    assert "subtotal" not in [line.kind for line in forest(fit, ForestChoices()).lines]


@pytest.mark.parametrize("as_covariate", [False, True])
@pytest.mark.parametrize("truths", [(-2, -12), (-12, -2, -1), (-1, -1.5, -14, -3)])
def test_a_sceptical_prior_shrinks_each_subgroup_towards_zero_and_never_past_it(truths, as_covariate):
    parts = (
        simulate_review({"did": 4 + 2 * i}, true_effect=truth, sigma_effect=0.3, within_sd=5, seed=i).assign(
            group=f"group {i}", study_id=lambda table, i=i: table["study_id"] + f" of {i}"
        )
        for i, truth in enumerate(truths)
    )
    table, settings = pd.concat(parts), {"scale": "absolute", "covariates": ["group"] * as_covariate}
    free = effects(subgroup_effects(fitted(table, **settings), "group"))
    sceptical = fitted(table, **settings, priors={"treatment_effect_mean": normal(0, 0.5)})
    for name, shrunk in effects(subgroup_effects(sceptical, "group")).items():
        assert free[name] - 0.05 < shrunk < 0


@pytest.mark.parametrize("seed", range(16))
def test_a_subtotal_lies_among_its_own_corrected_rows(seed):
    rng = np.random.default_rng(seed)
    counts = dict(
        zip(
            ("did", "did_change", "rct", "pp"),
            rng.integers([4, 0, 0, 0], [10, 4, 5, 8]).tolist(),
            strict=True,
        )
    )
    table = simulate_review(
        counts,
        weeks=[4, 8, 26, 52],
        follow_ups=int(rng.integers(1, 3)),
        effect_per_doubling=rng.uniform(0, 0.06),
        trend_per_doubling=rng.uniform(-0.04, 0),
        sigma_effect=rng.choice([0, 0.03, 0.1]),
        seed=seed,
    )
    studies = table.groupby("study_id").ngroup()
    table["term"] = np.where(table["follow_up"] > 12, "long", "short")
    table["setting"] = rng.choice(["home", "clinic", "school"], len(table))[studies]
    table["dose"] = rng.normal(size=len(table))[studies]
    settings = {"covariates": [[], ["dose"], ["setting"]][seed % 3], "assumed_rho": 0.5}
    fit = fitted(table, scale=str(rng.choice(["relative", "absolute", "smd"])), **settings)
    checked = 0
    for column in ("design", "term", "setting"):
        for line in forest(fit, ForestChoices(group_by=column)).lines:
            if line.kind == "group":
                rows = []
            elif line.result:
                rows.append(line.result.corrected.value)
            elif line.kind == "subtotal":
                # The rows' medians come from draws, so they carry a little Monte Carlo error.
                slack = 0.02 * (line.estimate.upper - line.estimate.lower)
                assert min(rows) - slack <= line.estimate.value <= max(rows) + slack, (column, line.label)
                checked += 1
    assert checked >= 4
