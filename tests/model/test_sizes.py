"""A sample size for each cell, and fresh samples, against values worked out by hand."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from metadid_core.model import correlations, normalisation
from metadid_core.results import change_and_final, ordinary_analysis, per_study
from tests.model.test_readings import DID
from tests.model.test_rows import effect_covariance, review
from tests.tables import assert_same_posterior, borrowing, fault, literature, live

# Control: the means have variances 100/100 = 1 and 225/25 = 9, and covariance 0.5 × 10 × 15 / 100 = 0.75.
# Treatment: variances 100/100 = 1 and 100/50 = 2, and covariance 0.5 × 10 × 10 / 100 = 0.5.
SIZES = {"n_pre_control": 100, "n_post_control": 25, "n_pre_treatment": 100, "n_post_treatment": 50}
ROW = {name: cell for name, cell in DID.items() if not name.startswith("n_")} | SIZES | {"rho": 0.5}
CELLS = np.array([[1, 0.75, 0, 0], [0.75, 9, 0, 0], [0, 0, 1, 0.5], [0, 0, 0.5, 2]])
CONTRASTS = np.array([[1, -1, -1, 1], [-1, 1, 0, 0], [-1, 0, 1, 0]])
POST_ONLY = {name: cell for name, cell in ROW.items() if "_pre_" not in name} | {"design": "rct"}


def contrasts(row, **settings):
    taken = live(pd.DataFrame([row]), **settings).model.contrasts
    return taken.values[0], taken.covariance(0.5)[0]


def test_own_units():
    values, covariance = contrasts(ROW, scale="absolute")
    assert values == approx([-10, -5, 2])
    assert covariance == approx(np.array([[10.5, -8.5, -0.75], [-8.5, 8.5, 0.25], [-0.75, 0.25, 2]]))


def test_the_covariance_is_that_of_people_of_whom_some_drop_out():
    rng = np.random.default_rng(1)
    people = rng.multivariate_normal([0, 0], [[100, 75], [75, 225]], (20_000, 100))
    changes = people[:, :25, 1].mean(axis=1) - people[:, :, 0].mean(axis=1)
    assert contrasts(ROW, scale="absolute")[1][1, 1] == approx(changes.var(), rel=0.03)


def test_a_percentage_carries_the_error_of_the_baseline_at_its_own_n():
    values, covariance = contrasts(ROW, scale="relative")
    slopes = (CONTRASTS - np.outer([-0.2, -0.1, 0.04], [1, 0, 0, 0])) / 50
    assert values == approx([-0.2, -0.1, 0.04])
    assert covariance == approx(slopes @ CELLS @ slopes.T)


@pytest.mark.parametrize(
    ("standardiser", "df", "variance"),
    [("baseline", 198, (99 * 100 + 99 * 400) / 198), ("post", 73, (24 * 225 + 49 * 100) / 73)],
)
def test_an_sd_is_pooled_and_corrected_by_the_sizes_at_its_own_time(standardiser, df, variance):
    values, covariance = contrasts(ROW | {"sd_pre_treatment": 20}, scale="smd", standardiser=standardiser)
    divisor = variance**0.5 / normalisation.hedges_factor(df)
    assert values[0] == approx(-10 / divisor)
    # The treated change now has variance 4 + 2 − 2 × 1.
    assert covariance[0, 0] == approx((8.5 + 4) / divisor**2 + values[0] ** 2 / (2 * df))


@pytest.mark.parametrize(
    ("cells", "variance"),
    [
        ({"same_people": "no"}, 1 + 9 + 1 + 2),
        ({"same_people": "no", "rho": None}, 13),
        ({"rho": None}, 10.5),
        ({"same_people": "yes", "n_pre_control": 25, "n_post_control": 100}, (4 + 2.25 - 1.5) + 2),
        # The design effects are 1 + 19 × 0.1 and 1 + 4 × 0.1. The clusters themselves are all there both times.
        ({"clusters_control": 5, "icc": 0.1}, 2.9 + 9 * 1.4 - 2 * 75 * (0.1 / 5 + 0.9 / 100) + 2),
    ],
    ids=["fresh", "fresh with no rho", "assumed rho", "grown", "clusters"],
)
def test_the_variance_of_the_effect(cells, variance):
    assert effect_covariance([ROW | cells]).item() == approx(variance)


def test_an_uncontrolled_study():
    row = {name: cell for name, cell in ROW.items() if "control" not in name} | {"design": "pp"}
    assert effect_covariance([row], time_trend="fixed_zero").item() == approx(2)


LATER = {"follow_up": 24, "mean_post_control": 44, "n_post_control": 10, "n_post_treatment": 20}


@pytest.mark.parametrize(
    ("both", "other", "shared", "own"),
    [
        ({}, {"arm": "b", "mean_post_treatment": 40}, 8.5, 10.5),
        ({}, {"measure": "b", "mean_post_control": 44}, 0.6 * 10.5, 10.5),
        # var(before) − 2 cov(before, after) + cov(after, later), the last being ρ × SD² / the larger n.
        ({}, LATER, (1 - 1.5 + 112.5 / 25) + (1 - 1 + 50 / 50), (1 + 22.5 - 1.5) + (1 + 5 - 1)),
        ({"same_people": "no"}, LATER, 1 + 1, 1 + 22.5 + 1 + 5),
    ],
    ids=["shared control", "two measures", "two follow-ups", "three fresh samples"],
)
def test_what_two_rows_of_a_study_share(both, other, shared, own):
    first = ROW | {"arm": "a", "measure": "a", "follow_up": 12} | both
    assert effect_covariance([first, first | other])[1] == approx([shared, own])


def test_a_post_only_study_with_another_name_shares_the_control_after():
    other = POST_ONLY | {"study_id": "B", "mean_post_treatment": 40, "randomised": "yes"}
    assert effect_covariance([ROW, other])[1] == approx([9 - 0.75, 9 + 2])


def test_fresh_samples_say_nothing_about_the_correlation():
    table = pd.DataFrame(
        [ROW | {"rho": 0.8}, ROW | {"study_id": "B", "same_people": "no", "mean_post_control": 44}]
    )
    fit = live(table, scale="absolute")
    assert list(correlations.rho_reports(fit.model.studies, fit.settings)) == [
        approx((np.arctanh(0.8), 1 / 72))
    ]
    assert any("Different people were measured before and after in: B" in line for line in fit.notes)


def test_nor_about_the_one_that_standardises_a_change():
    changes = {"design": "did_change", "n_control": 30, "n_treatment": 30, "mean_change_control": 0}
    changes |= {"sd_change_control": 4, "mean_change_treatment": -2, "sd_change_treatment": 4}
    fresh = changes | {"study_id": "B", "same_people": "no", "mean_change_control": 1}
    table = pd.DataFrame([ROW | {"rho": 0.875}, fresh, changes | {"study_id": "C"}])
    divisors = live(table, scale="smd").model.contrasts.divisors
    assert divisors[1:] * normalisation.hedges_factor(58) == approx([4 / 2**0.5, 8])


def test_the_classical_comparators():
    table = pd.DataFrame([ROW])
    table[["mean_pre_treatment", "mean_post_treatment"]] += 50  # so that changes and final values disagree
    fit = live(table, scale="absolute")
    model, ways = fit.model, change_and_final(fit)
    errors = [each.error for each in (ordinary_analysis(model), ways.changes, ways.final_values, ways.start)]
    assert np.square(errors) == approx([10.5, 10.5, 9 + 2, 1 + 1])


def test_surveys_with_a_small_baseline_are_no_longer_taken_as_large():
    fit = live(fault("n_before"), scale="absolute")
    assert per_study.independent_estimates(fit)[1][0] == approx(2.52, abs=0.005)
    assert fit.draws().std() > 0.99


@pytest.mark.parametrize("scale", ["relative", "absolute", "smd"])
def test_equal_sizes_give_exactly_the_result_of_the_short_form(scale):
    short = review()
    cells = {name: short["n_" + name.rpartition("_")[2]] for name in SIZES}
    long = short.drop(columns=["n_control", "n_treatment"]).assign(**cells, same_people="yes")
    one, other = (live(table, scale=scale, measures_share_unit=True) for table in (short, long))
    assert one.estimate() == other.estimate()


def test_a_study_with_dropouts_leaves_the_short_form_of_the_others_as_it_is():
    def rows(name, **cells):
        first = DID | {"study_id": name, "follow_up": 12, "mean_post_control": ord(name)} | cells
        return [first, first | {"follow_up": 24, "n_control": 10, "mean_post_control": ord(name) / 2}]

    def covariance(*studies):
        taken = live(
            pd.DataFrame([row for rows in studies for row in rows]), scale="absolute"
        ).model.contrasts
        return taken.joint_covariance(np.arange(2 * len(studies)).reshape(-1, 2), 0.5)[0]

    assert (covariance(rows("A"), rows("B", n_pre_control=40)) == covariance(rows("A"))).all()


@pytest.mark.stan
def test_both_engines_agree():
    table = literature((8, 0, 4, 6))
    table = table.assign(n_pre_control=2 * table["n_control"], n_pre_treatment=2 * table["n_treatment"])
    table["same_people"] = ["yes", "no"] * 9
    assert_same_posterior(live(table), borrowing(table, engine="stan"))
