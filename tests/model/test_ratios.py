"""Ratio scales and counts of events, against exact posteriors and identities that must hold."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from scipy.stats import beta, binom

from metadid_core import cauchy, meta_did, normal, read_table, set_priors, simulate_ratios
from metadid_core.results import per_study
from tests.problems import refused
from tests.tables import DATA, assert_agrees, assert_same_posterior, live

EXPECTED = json.loads((DATA / "reference" / "events" / "expected.json").read_text())
MIXED = {"did": 6, "rct": 4, "pp": 5}
# With no heterogeneity and a flat prior, a small table has an exact answer.
COMMON_EFFECT = set_priors(treatment_effect_mean=normal(0, 100), treatment_effect_sd=cauchy(1e-5))


def simulated(scale, counts=MIXED, **truth):
    return simulate_ratios(counts, scale, seed=3, **truth).drop(columns="true_effect")


def trials(*rows, **columns):
    """Randomised post-only trials, each given as the treated events and n, and the control events and n."""
    table = pd.DataFrame(
        rows, columns=["events_post_treatment", "n_treatment", "events_post_control", "n_control"]
    )
    return table.assign(**{"study_id": list("ABCDEF")[: len(rows)], "randomised": "yes"} | columns)


def assert_same_effect(one, other, share=0.02):
    a, b = one.estimate(), other.estimate()
    ends = pytest.approx([b.lower, b.value, b.upper], abs=share * (b.upper - b.lower))
    assert [a.lower, a.value, a.upper] == ends


@pytest.mark.parametrize("name", EXPECTED["fits"])
def test_reference_posterior(name, engine, request):
    folder = request.getfixturevalue("shared") if "real" in name else DATA
    table, case = read_table(folder / "reference" / "events" / f"{name}.csv"), EXPECTED["fits"][name]
    fit = meta_did(table, scale=case["scale"], engine=engine, **EXPECTED["settings"])
    for parameter, exact in case["parameters"].items():
        assert_agrees(parameter, fit.draws(parameter), exact["q50"], exact["q95"] - exact["q05"])


def test_a_rate_ratio_of_sparse_counts_has_its_exact_conditional_posterior():
    """Given their total, the treated events are binomial, so the posterior is a transformed beta distribution."""
    table = trials((0, 100, 4, 100), (1, 90, 3, 90), (2, 50, 6, 50), (0, 80, 2, 80), (3, 70, 5, 70))
    fit = live(table, scale="rate_ratio", priors=COMMON_EFFECT)
    low, median, high = logit(beta(6, 20).ppf([0.05, 0.5, 0.95]))
    assert_agrees("treatment_effect_mean", fit.draws(), median, high - low)


@pytest.mark.parametrize("scale", ["odds_ratio", "risk_ratio", "rate_ratio"])
def test_a_shared_control_group_counts_once(scale):
    arms = trials((20, 200, 45, 210), (24, 200, 45, 210), study_id="A", arm=["Low", "High"])
    merged = trials((44, 400, 45, 210))
    assert_same_effect(*(live(table, scale=scale, priors=COMMON_EFFECT) for table in (arms, merged)))


def test_arms_with_a_zero_share_their_control_group_too():
    arms = trials((0, 200, 9, 210), (7, 200, 9, 210), (5, 99, 8, 99), study_id=list("AAB"), arm=list("xyx"))
    merged = trials((7, 400, 9, 210), (5, 99, 8, 99))
    assert_same_effect(
        *(live(table, scale="rate_ratio", priors=COMMON_EFFECT) for table in (arms, merged)), 0.05
    )


def test_clusters_divide_events_and_people_by_the_design_effect():
    clustered = trials(
        (20, 220, 60, 220), (30, 220, 44, 220), clusters_control=20, clusters_treatment=20, icc=0.1
    )
    halved = trials((10, 110, 30, 110), (15, 110, 22, 110))
    assert_same_effect(*(live(table, scale="odds_ratio") for table in (clustered, halved)), 1e-6)


def test_a_study_without_events_is_left_out_and_named():
    table = trials((2, 50, 6, 50), (0, 40, 0, 40), (4, 60, 9, 60), (30, 30, 25, 25))
    odds, risks = (live(table, scale=scale) for scale in ("odds_ratio", "risk_ratio"))
    assert [row.id for row in odds.model.studies] == ["A", "C"]
    assert [row.id for row in risks.model.studies] == ["A", "C", "D"]
    assert [note.rpartition(": ")[2] for note in odds.notes if note.startswith("Left out")] == ["B.", "D."]
    with refused("no_events"):
        live(table[1:2], scale="risk_ratio")


def test_a_study_is_shown_with_its_usual_estimate():
    values, errors = per_study.independent_estimates(
        live(trials((4, 123, 11, 139), (0, 50, 3, 49)), scale="risk_ratio")
    )
    assert values == pytest.approx(np.log([4 / 123 / (11 / 139), 0.5 / 51 / (3.5 / 50)]))
    assert errors**2 == pytest.approx([1 / 4 - 1 / 123 + 1 / 11 - 1 / 139, 2 - 1 / 51 + 1 / 3.5 - 1 / 50])


def test_swapping_events_and_non_events_inverts_the_odds_ratio():
    table = simulated("odds_ratio", baseline=0.03)
    swapped = table.assign(
        **{c: table[c.replace("events", "n")] - table[c] for c in table.filter(like="events")}
    )
    one, other = (live(each, scale="odds_ratio").estimate() for each in (table, swapped))
    assert [one.lower, one.value] == pytest.approx([-other.upper, -other.value], abs=0.01)


def test_without_exposures_rates_are_per_person_or_else_have_equal_exposures():
    table = simulated("rate_ratio")
    per_person = table.rename(columns=lambda name: name.replace("exposure", "n"))
    bare, exposed = table.drop(columns=table.filter(like="exposure").columns), live(table, scale="rate_ratio")
    for other in (per_person, bare):
        assert_same_effect(live(other, scale="rate_ratio"), exposed, 1e-4)


def test_overdispersion_is_estimated_for_rates_and_can_be_chosen_for_risks():
    rates = simulated("rate_ratio", {"did": 30}, n=500, sigma_baseline=0, dispersion=10)
    found = live(rates, scale="rate_ratio").estimate("overdispersion_sd")
    assert 0.1 < found.lower < np.sqrt(9 / 80) < found.upper < 0.6  # cells have about 80 events
    assert "overdispersion_sd" not in live(rates, scale="rate_ratio", overdispersion=False).parameters
    risks = simulated("risk_ratio")
    assert "overdispersion_sd" not in live(risks, scale="risk_ratio").parameters
    assert "overdispersion_sd" in live(risks, scale="risk_ratio", overdispersion=True).parameters


def test_engines_agree_on_overdispersed_rates_with_several_arms(stan):
    table = simulated("rate_ratio", dispersion=4).assign(arm="First")
    table.loc[:2, "randomised"] = "yes"
    second = table[:4].assign(arm="Second", events_post_treatment=table["events_post_treatment"][:4] + 3)
    table = pd.concat([table, second], ignore_index=True)
    assert_same_posterior(
        *(meta_did(table, scale="rate_ratio", engine=engine) for engine in ("live", "stan"))
    )


def test_a_ratio_of_means_is_a_difference_of_log_means():
    table = simulated("ratio_of_means")
    logs = table.copy()
    for mean in table.filter(like="mean_"):
        logs[mean], logs[mean.replace("mean", "sd")] = (
            np.log(table[mean]),
            table[mean.replace("mean", "sd")] / table[mean],
        )
    ratio = live(table, scale="ratio_of_means")
    assert_same_effect(live(logs, scale="absolute", priors=ratio.model.priors_in_use), ratio, 0.01)


def test_a_change_score_with_its_baselines_gives_the_ratio_of_ratios():
    row = {
        "study_id": "A",
        "n_control": 25,
        "n_treatment": 16,
        "mean_pre_control": 10,
        "mean_pre_treatment": 12,
    }
    row |= {
        "mean_change_control": -2,
        "sd_change_control": 4,
        "mean_change_treatment": -6,
        "sd_change_treatment": 3,
    }
    (value,), (error,) = per_study.independent_estimates(live(pd.DataFrame([row]), scale="ratio_of_means"))
    assert (value, error) == pytest.approx((np.log(0.5 / 0.8), np.hypot(0.8 / 8, 0.75 / 6)))
    with refused("no_baseline", study="A", column="mean_pre_treatment"):
        live(pd.DataFrame([row | {"mean_pre_treatment": None}]), scale="ratio_of_means")


def test_a_reported_ratio_and_its_logarithm_give_one_result():
    study = {
        "study_id": ["A", "B"],
        "design": "did",
        "randomised": "no",
        "trend_se": 0.1,
        "imbalance_se": 0.12,
    }
    ratios = {"effect_ratio": [0.5, 0.8], "trend": [0.9, 0.7], "imbalance": [1.1, 1.3]}
    logs = {name.removesuffix("_ratio"): np.log(values) for name, values in ratios.items()}
    limits = {"ratio_lower": np.exp(logs["effect"] - 0.392), "ratio_upper": np.exp(logs["effect"] + 0.392)}
    as_ratios = pd.DataFrame(study | ratios | limits | {"effect_scale": "OR"})
    as_logs = pd.DataFrame(study | logs | {"effect_se": 0.2, "effect_scale": "log odds ratio"})
    assert_same_effect(*(live(table, scale="odds_ratio") for table in (as_ratios, as_logs)), 1e-3)
    with refused("ratio_or_logarithm", study="A", column="effect_scale"):
        live(as_logs.assign(effect_scale="odds ratio"), scale="odds_ratio")
    with refused("other_scale", study="A"):
        live(as_ratios, scale="risk_ratio")


def test_reported_effects_with_their_trend_and_imbalance_give_the_result_of_their_cells():
    table = simulated("ratio_of_means", n=100, true_imbalance=0.3)
    table[table.filter(like="sd_").columns] = np.where(table.filter(like="sd_").isna(), np.nan, 0.1)
    did, others = table[table["design"] == "did"], table[table["design"] != "did"]
    trend, imbalance = (
        did["mean_post_control"] - did["mean_pre_control"],
        did["mean_pre_treatment"] - did["mean_pre_control"],
    )
    reported = did[["study_id", "design", "randomised"]].assign(
        effect=did["mean_post_treatment"] - did["mean_pre_treatment"] - trend,
        effect_se=0.01 * np.sqrt(2),
        effect_scale="absolute",
        trend=trend,
        trend_se=0.01,
        imbalance=imbalance,
        imbalance_se=0.01 * np.sqrt(2),
    )
    assert_same_effect(
        *(live(each, scale="absolute") for each in (pd.concat([reported, others]), table)), 1e-3
    )


@pytest.mark.parametrize(
    ("scale", "column", "value", "code"),
    [
        ("odds_ratio", "events_post_control", 5000, "too_many_events"),
        ("risk_ratio", "events_pre_treatment", -3, "out_of_range"),
        ("risk_ratio", "events_pre_treatment", 0.12, "out_of_range"),
        ("risk_ratio", "events_pre_treatment", "12%", "percent_events"),
        ("risk_ratio", "events_post_treatment", None, "missing_value"),
        ("risk_ratio", "n_pre_control", None, "missing_value"),
        ("rate_ratio", "exposure_pre_control", 0, "out_of_range"),
        ("rate_ratio", "exposure_post_control", None, "missing_value"),
        ("ratio_of_means", "mean_post_treatment", 0, "mean_not_positive"),
    ],
)
def test_bad_input_names_its_cell(scale, column, value, code):
    table = simulated(scale).astype(object)
    table.loc[1, column] = value
    with refused(code, study="Simulated study 2", column=column):
        live(table, scale=scale)


def test_events_on_a_scale_of_means_are_one_problem_that_offers_the_scales_that_fit():
    for scale, offered in (
        ("risk_ratio", ["odds_ratio", "risk_ratio", "rate_ratio"]),
        ("rate_ratio", ["rate_ratio"]),
    ):
        with refused("wrong_kind_of_scale") as caught:
            live(simulated(scale))
        (problem,) = caught.value.problems
        assert [dict(fix.settings)["scale"] for fix in problem.fixes] == offered


def test_two_studies_with_one_control_group_get_a_warning():
    fit = live(
        trials((12, 150, 31, 147), (19, 151, 31, 147), (1, 20, 2, 20), (3, 20, 2, 20)), scale="risk_ratio"
    )
    found = [each for group in fit.warnings.values() for each in group if not isinstance(each, str)]
    assert [(each.code, each.studies) for each in found] == [("same_control_events", ("A", "B"))]


@pytest.mark.parametrize("scale", ["odds_ratio", "risk_ratio"])
def test_a_group_of_one_is_counted(scale):
    table = trials((30, 100, 45, 100), (1, 1, 0, 1), (0, 6, 1, 1))
    fit = meta_did(table, scale=scale, engine="live", priors=COMMON_EFFECT)
    # The exact posterior integrates each trial's level, which has a flat prior, on a grid.
    effects, levels = np.linspace(-2, 1, 601), np.linspace(-15, 15, 6001)[:, None]
    density = np.ones_like(effects)
    for treated, n, control, m in table.iloc[:, :4].to_numpy():
        p, q = (expit(x) if scale == "odds_ratio" else np.exp(x) for x in (levels + effects, levels))
        density *= np.nansum(binom.pmf(treated, n, p) * binom.pmf(control, m, q), axis=0)
    median = np.interp(0.5, (np.cumsum(density) - density / 2) / density.sum(), effects)
    assert len(fit.model.studies) == 3 and fit.estimate().value == pytest.approx(median, abs=0.02)


def test_a_ratio_beside_counts_is_said_to_be_unused():
    ratio = {"effect_ratio": 0.9, "ratio_lower": 0.8, "ratio_upper": 1.01, "effect_scale": "risk ratio"}
    fit = meta_did(
        trials((200, 1000, 400, 1000), **ratio), scale="risk_ratio", engine="live", priors=COMMON_EFFECT
    )
    assert np.exp(fit.estimate().value) == pytest.approx(0.5, abs=0.005)
    assert "its reported effect was not used" in fit.details


def test_a_ratio_far_from_the_middle_of_its_interval_gets_a_warning():
    limits = {"ratio_lower": [0.5, 0.1, 0.03], "ratio_upper": [0.98, 0.75, 2.1]}  # C is an exact interval
    table = pd.DataFrame({"study_id": list("ABC"), "effect_ratio": [0.7, 0.7, 0.33], **limits})
    table = table.assign(design="rct", randomised="yes", effect_scale="odds ratio")
    (warning,) = meta_did(table, scale="odds_ratio", engine="live").warnings["Unusual effects"]
    assert (warning.code, warning.studies) == ("off_centre_ratio", ("B",))
