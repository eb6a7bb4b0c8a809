"""The simulator's arguments, and its views of tables that were cut or joined."""

import numpy as np
import pandas as pd
import pytest

from metadid_core import DataError, as_individual_did, as_summary_did, as_summary_pp, simulate_meta_did
from tests.problems import refused

pytestmark = pytest.mark.filterwarnings("error")


def test_every_faulty_argument_is_named_at_once():
    faulty = {"n_studies": 2.5, "n_control": (50, 10), "n_treatment": 1, "true_effect": "large"}
    faulty |= {"sigma_effect": -1, "within_sd": 0, "rho": 2, "seed": -1, "effect_df": 0}
    with pytest.raises(DataError) as caught:
        simulate_meta_did(**faulty)
    assert [problem.column for problem in caught.value.problems] == list(faulty)


@pytest.mark.parametrize("size", [2.5, (5, 6, 7), (), (5, (6, 7)), None, np.nan, "many"])
def test_a_faulty_argument_is_named_though_given_by_position(size):
    with pytest.raises(DataError) as caught:
        simulate_meta_did(2, size, true_trend=np.inf, sigma_trend=np.nan)
    assert [problem.column for problem in caught.value.problems] == ["n_control", "true_trend", "sigma_trend"]


def test_numpy_numbers_and_lists_serve_as_arguments():
    seed = 2**62 + 1
    given = simulate_meta_did(
        np.int64(2), np.array([5, 9]), [5.0, 9], rho=np.float32(0.5), seed=np.int64(seed)
    )
    pd.testing.assert_frame_equal(given, simulate_meta_did(2, (5, 9), (5, 9), seed=seed))


@pytest.mark.parametrize(
    ("covariates", "beta_cov", "code", "quoted"),
    [
        ({"x": [1, 2, 3]}, None, "wrong_length", "3 rows"),
        ({"x": [1, 2], "y": [1]}, None, "not_a_table", ""),
        ({"x": [1, 2]}, [1, 2], "wrong_length", "beta_cov"),
        (None, {"x": 1}, "no_such_covariate", "“x”"),
        ({"value": [1, 2]}, None, "reserved_name", "“value”"),
        ({"x": ["a", "b"]}, 1, "not_finite", "“x”"),
        ({"x": [1, np.nan]}, 1, "not_finite", "“x”"),
    ],
)
def test_covariates_that_cannot_be_used_are_refused(covariates, beta_cov, code, quoted):
    with refused(code, quoted):
        simulate_meta_did(2, covariates=covariates, beta_cov=beta_cov)


@pytest.mark.parametrize("slopes", [[1, 10], {"y": 10, "x": 1}, pd.Series({"y": 10, "x": 1})])
def test_slopes_go_by_name_or_else_in_order(slopes):
    x = {"x": [1, 2], "y": [False, True]}
    people = simulate_meta_did(2.0, 5.0, true_effect=0, sigma_effect=0, covariates=x, beta_cov=slopes)
    assert people["true_effect"].unique().tolist() == [1, 12]
    assert as_summary_did(people)["n_control"].tolist() == [5, 5]


@pytest.mark.parametrize("view", [as_summary_did, as_individual_did])
def test_two_simulations_are_not_merged_by_their_names(view):
    with refused("duplicate_name", study="study_1", column="study_id"):
        view(pd.concat([simulate_meta_did(2, 5, 5, seed=seed) for seed in (1, 2)]))


def test_a_summary_needs_whole_people_in_the_arms_that_it_reports():
    people = simulate_meta_did(2, 5, 5, seed=1)
    treated = people[people["group"] == "treatment"]
    pd.testing.assert_frame_equal(as_summary_pp(treated), as_summary_pp(people))
    for cut in (people[1:], treated):
        with refused("too_few_people", study="study_1"):
            as_summary_did(cut)
    with refused("not_simulated"):
        as_summary_did(as_individual_did(people))
