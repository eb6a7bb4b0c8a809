"""Several rows of one study, clusters, crossovers, follow-up and the standardiser."""

from dataclasses import astuple
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from benchmarks.real_trials import hiding
from metadid_core import normal, read_table, simulate_review
from metadid_core.model import EFFECT, likelihood, posterior_predictive
from metadid_core.results import per_study
from tests import tables
from tests.model.test_readings import CHANGE_ROW, DID
from tests.problems import refused
from tests.tables import borrowing, literature

# The simulated measures are all in one unit.
live = partial(tables.live, measures_share_unit=True)

MIXED = {"did": 6, "did_change": 2, "rct": 3, "pp": 5}
POST_ONLY = {name: x for name, x in DID.items() if "_pre_" not in name} | {
    "design": "rct",
    "randomised": "yes",
}
TRUTH = {
    "treatment_effect_mean": -0.25,
    "treatment_effect_sd": 0.08,
    "time_trend_mean": -0.15,
    "time_trend_sd": 0.05,
    "effect_trend_correlation": -0.5,
    "study_share[effect]": 0.5,
    "study_share[trend]": 0.5,
    "pp_trend_gap": 0,
    "follow_up_slope[effect]": 0,
    "follow_up_slope[trend]": 0,
}


def review(counts=MIXED, seed=1, **truth):
    shape = {"arms": 2, "measures": 2, "follow_ups": 2, "rho_effect_trend": -0.5}
    return simulate_review(counts, seed=seed, **shape | truth)


def effect_covariance(rows, **settings):
    model = live(pd.DataFrame(rows), scale="absolute", **settings).model
    return model.contrasts.joint_covariance(np.arange(len(rows))[None], 0.5)[0, ::3, ::3]


@pytest.mark.parametrize(
    ("other", "shared"),
    [
        # The control's change has variance 4 + 9 − 6 = 7, and the treated one 1.
        ({"arm": "b", "mean_post_treatment": 40}, 7),
        ({"arm": "b", "mean_post_treatment": 40, "mean_post_control": 44}, 0),
        ({"arm": "b", "mean_post_control": 44}, 1),  # one treated group against two controls
        ({"measure": "b", "mean_post_control": 44}, 0.6 * 8),
        ({"arm": "b", "measure": "b"}, 0.6 * 7),
        # Two changes from one baseline: var(before) − 2 cov(before, after) + cov(after, later).
        ({"follow_up": 24, "mean_post_control": 44}, (4 - 6 + 4.5) + (1 - 1 + 0.5)),
    ],
)
def test_what_two_rows_share_is_worked_out_from_their_cells(other, shared):
    first = DID | {"arm": "a", "measure": "a", "follow_up": 12}
    assert effect_covariance([first, first | other]) == pytest.approx(np.array([[8, shared], [shared, 8]]))


def test_clusters_divide_n_by_their_design_effect():
    clustered = POST_ONLY | {"clusters_control": 5, "clusters_treatment": 10}
    assert effect_covariance([clustered | {"icc": 0.1}]).item() == pytest.approx(9 * 1.4 + 1.9)
    assert effect_covariance([clustered]).item() == pytest.approx(9 * 1.2 + 1.45)
    assert effect_covariance([clustered], assumed_icc=0).item() == pytest.approx(10)
    assert effect_covariance([clustered], match_r=True).item() == pytest.approx(10)


def test_the_arms_of_a_crossover_correlate_by_rho():
    crossed = POST_ONLY | {"crossover": "yes", "n_treatment": 25}
    assert effect_covariance([crossed | {"rho": 0.8}]).item() == pytest.approx(9 + 4 - 2 * 0.8 * 6)
    fit = live(pd.DataFrame([crossed]), scale="absolute", assumed_rho=0.25)
    assert per_study.unadjusted_effects(fit)[1] ** 2 == pytest.approx([9 + 4 - 3])


def test_one_standardiser_serves_every_design():
    big = {"n_control": 10**5, "n_treatment": 10**5 + 1}
    both = DID | big | {"sd_post_control": 20, "sd_post_treatment": 20}
    after = POST_ONLY | big | {"study_id": "B", "sd_post_control": 8, "sd_post_treatment": 8}

    def divisors(**settings):
        return live(pd.DataFrame([both, after]), scale="smd", **settings).model.contrasts.divisors

    assert divisors(standardiser="baseline") == pytest.approx([10, 4], rel=1e-4)
    assert divisors() == pytest.approx([20, 8], rel=1e-4)
    assert divisors(standardiser="post") == pytest.approx([20, 8], rel=1e-4)
    assert divisors(match_r=True) == pytest.approx([10, 8], rel=1e-4)


def from_cells(rows, p):
    """One study's distinct cell means as one normal, with each measure's level all but free."""
    cells = {}
    for i, row in enumerate(rows.itertuples()):
        for group, people in (("control", "control"), ("treatment", row.arm)):
            for time, weeks in (("pre", 0), ("post", row.follow_up)):
                mean, sd, n = (getattr(row, f"{x}_{group}") for x in (f"mean_{time}", f"sd_{time}", "n"))
                cells[people, row.measure, weeks] = mean, sd / n**0.5, i
    people, measure, weeks = (np.equal.outer(x, x) for x in map(np.array, zip(*cells, strict=True)))
    y, se, row = np.array(list(cells.values())).T
    after = np.array([when > 0 for _, _, when in cells])
    treated = after & np.array([who != "control" for who, _, _ in cells])

    r, effect_sd = p["effect_trend_correlation"], p["treatment_effect_sd"]
    on_trend, on_rest = (
        after * p["time_trend_sd"] + treated * r * effect_sd,
        treated * effect_sd * (1 - r**2) ** 0.5,
    )
    covariance = (
        np.outer(se, se) * people * np.where(measure, 1, 0.6) * np.where(weeks, 1, 0.5) + 1e3 * measure
    )
    covariance += np.outer(on_trend, on_trend) * np.where(measure & weeks, 1, p["study_share[trend]"])
    covariance += np.outer(on_rest, on_rest) * np.where(np.equal.outer(row, row), 1, p["study_share[effect]"])
    mean = 1 + after * p["time_trend_mean"] + treated * p["treatment_effect_mean"]
    return stats.multivariate_normal.logpdf(y, mean, covariance)


def test_a_block_has_the_density_of_its_studys_cells():
    table = review({"did": 5}, arms=3, measures=3, follow_ups=3)
    fit = live(table, scale="absolute")
    draws = {name: values[:6] for name, values in fit.posterior.draws.items()}
    points = [{name: values[i] for name, values in draws.items()} for i in range(6)]
    expected = np.array([[from_cells(rows, p) for p in points] for _, rows in table.groupby("study_id")])
    assert max(len(batch.y) for batch in fit.model.blocks.batches) > 24  # which takes the other way to invert
    assert np.ptp(expected, axis=1).min() > 0.1
    assert np.ptp(likelihood.block_log_likelihood(fit.model, draws) - expected, axis=1).max() < 1e-3


@pytest.mark.parametrize("scale", ["relative", "absolute", "smd"])
def test_the_order_of_the_rows_changes_nothing(scale):
    table = review()
    one, other = (live(rows, scale=scale) for rows in (table, table.sample(frac=1, random_state=1)))
    assert astuple(one.estimate()) == pytest.approx(astuple(other.estimate()), abs=1e-6)
    order = table.sample(frac=1, random_state=1).index
    assert per_study.study_weights(one)[order] == pytest.approx(per_study.study_weights(other), abs=1e-6)


def test_an_arm_split_in_two_gives_nearly_the_result_of_the_whole():
    whole = literature((8, 0, 0, 8), n=100)
    halves = pd.concat([whole.assign(arm=arm, n_treatment=50) for arm in "ab"], ignore_index=True)
    one, other = live(whole).estimate(), live(halves).estimate()
    assert astuple(other) == pytest.approx(astuple(one), abs=0.05 * (one.upper - one.lower))


@pytest.mark.parametrize("clusters", [{}, {"cluster_size": 8, "icc": 0.1}, {"crossover": True}], ids=str)
def test_given_the_true_population_each_rows_interval_holds_its_effect(clusters):
    table = review({"did": 150, "rct": 150, "pp": 150}, **clusters)
    model = live(table, scale="absolute").model
    draws = {name: np.full(200, float(value)) for name, value in TRUTH.items()}
    low, high = np.quantile(
        posterior_predictive.draw_study_values(model, draws, np.random.default_rng(1))[..., 0],
        [0.05, 0.95],
        axis=0,
    )
    held = table["true_effect"].between(low, high).groupby(table["design"]).mean()
    assert held.to_numpy() == pytest.approx([0.9] * 3, abs=0.05)


def test_replicated_rows_of_one_study_vary_together_as_simulated_ones_do():
    table = review({"did": 600}, measures=1, follow_ups=1, n=40)
    table = table[table.duplicated("study_id", keep=False)]
    model = live(table, scale="absolute").model
    draws = {name: np.full(20, float(value)) for name, value in TRUTH.items()}
    replicated = posterior_predictive.replicate(model, draws, np.random.default_rng(1))[1][..., EFFECT]
    found, expected = (np.cov(x.reshape(-1, 2).T) for x in (replicated, model.contrasts.values[:, EFFECT]))
    assert found == pytest.approx(expected, rel=0.2)


def test_slopes_on_follow_up_correct_uncontrolled_studies_that_ran_longer():
    lengths = {
        "weeks": [4, 8, 16],
        "uncontrolled_weeks": [16, 32],
        "follow_ups": 1,
        "trend_per_doubling": -0.08,
    }
    table = review({"did": 30, "pp": 90}, **lengths)
    fit = live(table, scale="absolute", pp_trend_discrepancy=0)
    assert fit.estimate().value == pytest.approx(-0.25, abs=0.03)
    assert fit.estimate("follow_up_slope[trend]").value == pytest.approx(-0.08, abs=0.015)
    ignored = live(table, scale="absolute", pp_trend_discrepancy=0, follow_up_slopes=False)
    assert ignored.estimate().upper < -0.25 < fit.estimate().upper
    assert any("doubling of follow-up" in note for note in fit.notes)


def test_a_trend_covariate_gives_each_uncontrolled_study_the_trend_of_its_kind():
    mild, severe = (
        literature(counts, seed=seed, true_trend=trend).assign(severity=name)
        for counts, seed, trend, name in (((12, 0, 0, 2), 1, 0, "mild"), ((6, 0, 0, 30), 2, -0.3, "severe"))
    )
    table = pd.concat([mild, severe.assign(study_id=severe["study_id"] + "s")], ignore_index=True)
    fit = live(table, trend_covariates="severity")
    assert fit.estimate().value == pytest.approx(-0.2, abs=0.02)
    assert fit.estimate("trend_cov[severity=severe]").value == pytest.approx(-0.3, abs=0.04)
    with refused("no_such_covariate", column="age"):
        live(table, trend_covariates="age")


def test_doubt_runs_from_full_trust_to_the_controlled_studies_alone():
    table = literature((12, 0, 0, 20), sigma_trend=0.01)
    table.loc[table["design"] == "pp", "mean_post_treatment"] -= 0.05
    values = [live(table, pp_trend_discrepancy=k).estimate().value for k in (0, 0.25, 1, 100)]
    assert values == sorted(values) and values[0] < values[-1] - 0.015
    assert values[-1] == pytest.approx(live(table[table["design"] == "did"]).estimate().value, abs=0.003)


def test_reproducing_r_turns_off_the_defaults_that_it_lacks():
    fit = live(review(), match_r=True)
    assert len(fit.model.grouping.members) == len(fit.model.studies)
    assert not {"pp_trend_gap", "effect_trend_correlation", "follow_up_slope[trend]"} & set(fit.parameters)
    assert fit.departures.count(":") == 1
    assert fit.settings.replace(match_r=False) == live(review()).settings
    assert "effect_trend_correlation" in live(review(), match_r=True, correlated_effects=True).parameters


@pytest.mark.parametrize(
    ("name", "metafor", "prototype"),
    [
        ("metapsy_gad_rows", (-0.219, -0.262, -0.176), (-0.232, -0.272, -0.193)),
        ("metapsy_depression_rows", (-0.249, -0.273, -0.224), (-0.251, -0.276, -0.227)),
    ],
)
def test_real_reviews_agree_with_multilevel_meta_analysis(name, metafor, prototype, shared, engine):
    found = astuple(borrowing(read_table(shared / "real" / f"{name}.csv"), engine=engine).estimate())
    for expected in (metafor, prototype):
        assert found == pytest.approx(expected, abs=(expected[2] - expected[1]) / 3)


def test_hiding_the_controls_of_long_trials_hardly_moves_the_estimate(shared):
    table = read_table(shared / "real" / "metapsy_depression_rows.csv")
    hidden = live(hiding(table, table["follow_up"] > 10))
    assert hidden.estimate().value == pytest.approx(live(table).estimate().value, abs=0.02)


@pytest.mark.parametrize("scale", ["absolute", "smd"])
def test_mirroring_one_measure_of_each_study_changes_nothing_of_what_they_share(scale):
    table = review({"did": 8, "rct": 4}, true_trend=0).assign(direction="higher")
    mirrored, second = table.copy(), table["measure"] == "Measure 2"
    mirrored.loc[second, table.filter(like="mean_").columns] *= -1
    mirrored.loc[second, "direction"] = "lower"
    no_mean_trend = {"time_trend_mean": normal(0, 1e-6)}  # since each direction has its own
    one, other = (live(rows, scale=scale, priors=no_mean_trend).estimate() for rows in (table, mirrored))
    assert astuple(other) == pytest.approx(astuple(one), abs=0.01 * (one.upper - one.lower))


@pytest.mark.parametrize(
    "design", [{"clusters_control": 5, "clusters_treatment": 10, "icc": 0.1}, {"crossover": "yes"}], ids=str
)
def test_clusters_and_crossing_typed_on_one_row_hold_for_the_study(design):
    first, second = (POST_ONLY | {"measure": measure} for measure in "ab")
    found = effect_covariance([first | design, second])
    assert found == pytest.approx(effect_covariance([first | design, second | design]))
    assert found[1, 1] != pytest.approx(10)


def test_crossing_counts_for_percent_changes_but_not_for_a_published_error():
    changes = {
        "study_id": "A",
        "crossover": "yes",
        "n_control": 25,
        "n_treatment": 25,
        "change_unit": "percent",
    }
    changes |= {"mean_change_control": -5, "mean_change_treatment": -20}
    changes |= {"sd_change_control": 10, "sd_change_treatment": 10}
    assert per_study.unadjusted_effects(live(pd.DataFrame([changes])))[1] == pytest.approx([0.02])
    published = {
        "study_id": "A",
        "design": "rct",
        "effect": -0.1,
        "effect_se": 0.05,
        "effect_scale": "relative",
    }
    assert per_study.unadjusted_effects(live(pd.DataFrame([published | {"crossover": "yes"}])))[
        1
    ] == pytest.approx([0.05])
    with refused("missing_value", column="n_control"):
        live(pd.DataFrame([published | {"clusters_control": 4, "clusters_treatment": 4}]))


@pytest.mark.parametrize(("n", "groups"), [(25, 1), (80, 2)])
def test_controls_with_no_cell_in_common_are_told_apart_by_their_size(n, groups):
    rows = [DID | {"arm": "a"}, CHANGE_ROW | {"study_id": "A", "arm": "b", "n_control": n}]
    assert len(set(live(pd.DataFrame(rows), scale="absolute").model.grouping.people[:, 0])) == groups
