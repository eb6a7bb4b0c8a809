"""From a table to contrasts: scales, correlations and shared controls."""

import numpy as np
import pandas as pd
import pytest

from metadid_core.results import model_of
from pages.shared.examples import EXAMPLES
from tests.tables import fault, literature, live

DID = {
    "study_id": "A",
    "design": "did",
    **{
        "n_control": 25,
        "mean_pre_control": 50,
        "sd_pre_control": 10,
        "mean_post_control": 45,
        "sd_post_control": 15,
    },
    **{"n_treatment": 100, "mean_pre_treatment": 52, "sd_pre_treatment": 10},
    **{"mean_post_treatment": 37, "sd_post_treatment": 10},
}


def first_study(rows, **settings):
    fit = live(pd.DataFrame(rows), **settings)
    contrasts = fit.model.contrasts
    return contrasts.values[0], contrasts.covariance(fit.settings.rho_in_use)[0], fit.notes


def test_hedges_g_of_morris_2008():
    values = model_of(EXAMPLES["training"].analysis).contrasts.values[:, 0]
    assert values == pytest.approx([0.7684, 0.8010, 1.2045, 1.0476, 0.4389], abs=5e-5)


def test_absolute_readings_share_their_cells():
    values, covariance, _ = first_study([DID | {"rho": 0.5}], scale="absolute")
    assert values == pytest.approx([-10, -5, 2])
    # The control change has variance 4 + 9 − 2·3, and the treated change 1 + 1 − 2·0.5.
    assert covariance == pytest.approx(np.array([[8, -7, -1.5], [-7, 7, 1], [-1.5, 1, 5]]))


def test_the_divisors_error_is_carried():
    values, covariance, _ = first_study([DID | {"rho": 0.5}])
    rng = np.random.default_rng(1)
    c0, c1 = rng.multivariate_normal([50, 45], [[4, 3], [3, 9]], 400_000).T
    t0, t1 = rng.multivariate_normal([52, 37], [[1, 0.5], [0.5, 1]], 400_000).T
    assert values == pytest.approx([-0.2, -0.1, 0.04])
    assert covariance == pytest.approx(np.cov(np.array([t1 - t0 - c1 + c0, c1 - c0, t0 - c0]) / c0), rel=0.04)


def test_match_r_takes_the_baseline_as_exact():
    _, covariance, _ = first_study([DID], match_r=True, assumed_rho=0.6)
    assert covariance[1, 1] == pytest.approx(9 * (1 - 0.36) / 50**2)
    assert covariance[2, 2] == pytest.approx(1 / 50**2)


@pytest.mark.parametrize(
    ("extra", "settings", "variance", "note"),
    [
        ({}, {}, 7, "assumed to be 0.5"),
        ({}, {"assumed_rho": 0.0}, 13, "assumed to be 0."),
        ({"rho": 0.1, "rho_control": 0.75}, {}, 4, None),
        ({"sd_change_control": 10}, {}, 4, "derived"),
        ({"sd_change_control": 10}, {"match_r": True}, 7, "assumed to be 0.5"),
        ({"sd_change_control": 99}, {}, 7, "cannot all be right"),
    ],
)
def test_where_a_correlation_comes_from(extra, settings, variance, note):
    _, covariance, notes = first_study([DID | extra], scale="absolute", hierarchical_rho=False, **settings)
    assert covariance[1, 1] == pytest.approx(variance)
    assert any(note in text for text in notes) if note else not any("pre-post" in text for text in notes)


def test_a_shared_control_group_counts_once():
    rows = [DID, DID | {"study_id": "B", "mean_post_treatment": 40}]
    joined = live(pd.DataFrame(rows), scale="absolute")
    assert joined.model.grouping.members == [[0, 1]]
    assert any("A; B" in note and "count once" in note for note in joined.notes)
    as_arms = live(pd.DataFrame(rows).assign(study_id="A", arm=["a", "b"]), scale="absolute")
    assert joined.estimate() == as_arms.estimate()
    assert live(pd.DataFrame(rows), scale="absolute", match_r=True).model.grouping.members == [[0], [1]]


def test_controls_that_match_only_in_means_and_sds_get_a_hint():
    rows = [DID, DID | {"study_id": "B", "n_control": 30, "mean_post_treatment": 40}]
    _, covariance, notes = first_study(rows, scale="absolute")
    assert covariance[1, 1] == pytest.approx(7)
    assert any("A" in note and "B" in note and "control" in note for note in notes)


def test_a_change_score_study_uses_its_own_baseline_or_borrows_one():
    table = literature((3, 2, 0, 0))
    table.loc[3, "mean_pre_control"] = 2.0
    lent = table["mean_pre_control"][:3].mean()
    assert live(table).model.contrasts.divisors[3:] == pytest.approx([2, (3 * lent + 2) / 4])
    assert live(table, match_r=True).model.contrasts.divisors[3:] == pytest.approx([lent, lent])


def test_a_change_sd_is_turned_into_a_baseline_sd():
    table = literature((0, 1, 0, 0), n=5000).assign(sd_change_control=4.0, sd_change_treatment=4.0)
    assert live(table, scale="smd", assumed_rho=0.875).model.contrasts.divisors == pytest.approx(
        [8], rel=1e-3
    )
    assert live(
        table.assign(rho=0.5), scale="smd", assumed_rho=0.875
    ).model.contrasts.divisors == pytest.approx([4], rel=1e-3)


def test_changes_are_standardised_by_the_correlation_that_other_studies_give():
    table = fault("smd_change_rho")
    assert live(table, scale="smd").estimate().value == pytest.approx(-0.39, abs=0.015)
    for released in ({"hierarchical_rho": False, "assumed_rho": 0.5}, {"match_r": True}):
        fit = live(table, scale="smd", **released)
        assert fit.model.contrasts.divisors[11] == pytest.approx(5.6, abs=0.01)  # the SD of its change


@pytest.mark.parametrize(
    "lender", [{"rho": 0.875}, {"sd_pre_control": 8, "sd_post_control": 8}], ids=["reported", "implied"]
)
def test_a_change_score_study_can_lend_its_correlation(lender):
    table = literature((0, 2, 0, 0), n=5000).assign(sd_change_control=4.0, sd_change_treatment=4.0)
    table.loc[0, list(lender)] = list(lender.values())
    assert live(table, scale="smd").model.contrasts.divisors[1] == pytest.approx(8, rel=1e-3)


CHANGES = {"mean_change_control": -5, "sd_change_control": 12}
OTHER_ARM = {"study_id": "B", "mean_post_treatment": 40}
CHANGE_ROW = {"study_id": "C", "design": "did_change", "n_control": 25, "n_treatment": 30, **CHANGES}
CHANGE_ROW |= {"mean_change_treatment": -9, "sd_change_treatment": 11}
POST_ROW = {name: x for name, x in (DID | OTHER_ARM).items() if "_pre_" not in name} | {"design": "rct"}


@pytest.mark.parametrize(
    ("rows", "groups"),
    [
        ([DID, DID | OTHER_ARM | {"sd_change_control": 12}], 1),
        ([DID | CHANGES, DID | OTHER_ARM], 1),
        ([CHANGE_ROW, POST_ROW, DID | CHANGES], 1),
        ([DID, DID | OTHER_ARM | {"sd_post_control": 14}], 2),
        ([DID | CHANGES, CHANGE_ROW | {"mean_pre_control": 70}], 2),
    ],
)
def test_a_control_group_is_known_however_much_of_it_each_row_gives(rows, groups):
    fit = live(pd.DataFrame(rows), scale="absolute")
    assert len(set(fit.model.grouping.people[:, 0])) == groups
