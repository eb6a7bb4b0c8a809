"""What is refused, and what the refusal says."""

import numpy as np
import pandas as pd
import pytest

from metadid_core import DataError, cauchy, meta_did_naive, set_priors
from tests.problems import refused
from tests.tables import literature, live, reference


def problems(table, **settings):
    with pytest.raises(DataError) as caught:
        live(table, **settings)
    return caught.value.problems


def test_problems_of_table_scale_and_covariate_come_together():
    table = literature().assign(dose=lambda t: np.arange(len(t), dtype=float))
    table.loc[0, "sd_pre_control"], table.loc[1, "mean_pre_control"], table.loc[2, "dose"] = -1, 0.001, np.nan
    found = problems(table, covariates=["dose"])
    assert [(p.study, p.column) for p in found] == [
        ("study_1", "sd_pre_control"),
        ("study_2", "mean_pre_control"),
        ("study_3", "dose"),
    ]
    assert (
        live(table, covariates=["dose"], exclude=[p.study for p in found]).study_count == "25 of 28 studies"
    )


def test_without_did_studies_each_offered_fix_gives_a_fit():
    table = literature((0, 0, 4, 4))
    (problem,) = problems(table)
    trusting, by_prior = (live(table, **dict(fix.settings)) for fix in problem.fixes)
    assert (trusting.draws() == meta_did_naive(table, engine="live").draws()).all()
    assert not trusting.caveats
    assert "priors drive" in by_prior.caveats[0]


def test_each_direction_must_be_identified_by_itself():
    table = literature((3, 0, 0, 3))
    (problem,) = problems(table.assign(direction=np.where(table["design"] == "pp", "lower", "higher")))
    assert (problem.code, "lower is better" in problem.cause) == ("unidentified", True)


def test_studies_whose_imbalance_nobody_measured_are_named():
    (caveat,) = live(literature((0, 4, 2, 0)), scale="absolute").caveats
    assert "baseline imbalance" in caveat and caveat.endswith("study_5 and study_6.")


def test_a_baseline_is_not_borrowed_from_nowhere_or_from_mixed_instruments():
    assert {p.study for p in problems(literature((0, 2, 0, 0)))} == {"study_1", "study_2"}
    table = literature((2, 1, 0, 0))
    table.loc[0, [name for name in table if name.startswith(("mean_p", "sd_p"))]] *= 4
    (problem,) = problems(table)
    assert (problem.study, problem.column) == ("study_3", "mean_pre_control")
    assert "too far apart" in problem.cause


def test_a_reported_effect_must_be_on_the_analysis_scale():
    table = pd.DataFrame(
        {"study_id": ["A"], "design": "did", "effect": 0.5, "effect_se": 0.1, "effect_scale": "smd"}
    )
    (problem,) = problems(table)
    assert live(table, **dict(problem.fixes[0].settings)).estimate().value == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize(
    ("column", "settings", "cause"),
    [
        (lambda t: 3, {}, "constant"),
        (lambda t: "same", {}, "constant"),
        (lambda t: 2 * t["dose"] + 1, {}, "collinear"),
        (lambda t: (t["design"] == "pp").astype(int), {"design_effects": True}, "collinear"),
        (lambda t: t["study_id"], {}, "coefficients"),
        (lambda t: t["dose"].astype(object).where(t.index > 0, "high"), {}, "“high”"),
    ],
)
def test_an_unusable_covariate_says_why(column, settings, cause):
    (problem,) = problems(reference().assign(x=column), covariates=["dose", "x"], **settings)
    assert problem.column == "x" and cause in problem.cause


@pytest.mark.parametrize(
    ("settings", "mention"),
    [
        ({"scale": "log"}, "scale"),
        ({"robust": True}, "no such setting"),
        ({"assumed_rho": 1}, "assumed_rho"),
        ({"exclude": ["nobody"]}, "nobody"),
        ({"exclude": 7}, "No study is called “7”"),
        ({"covariates": ["age"]}, "dose, setting"),
        ({"priors": {"treatment_effect_mean": {"family": "normal", "sd": -1}}}, "treatment_effect_mean.sd"),
    ],
)
def test_a_bad_setting_is_named(settings, mention):
    assert mention in str(problems(reference(), **settings)[0])


def test_a_prior_of_the_wrong_family_is_refused():
    with refused("invalid_setting", "treatment_effect_mean"):
        set_priors(treatment_effect_mean=cauchy(1))


@pytest.mark.parametrize(
    ("counts", "assumption"),
    [((0, 0, 0, 4), "nothing changes without treatment"), ((0, 0, 4, 0), "the arms started level")],
)
def test_only_a_bias_that_the_studies_have_is_offered_to_be_assumed_away(counts, assumption):
    (problem,) = problems(literature(counts))
    assert [fix.label for fix in problem.fixes] == [f"Assume that {assumption}", "Let the priors decide"]


def test_only_scales_that_suit_the_whole_table_are_offered():
    def offered(table, **settings):
        return [dict(fix.settings)["scale"] for fix in problems(table, **settings)[0].fixes]

    changes = literature((0, 3, 0, 0))
    assert offered(changes) == ["absolute", "smd"]
    assert "leave" not in problems(changes)[0].remedy
    unlike = literature((2, 1, 0, 0))
    unlike.loc[0, [name for name in unlike if name.startswith(("mean_p", "sd_p"))]] *= 4
    assert offered(unlike) == ["smd"]
    effects = {"study_id": ["A", "B"], "design": "did", "effect": 0.5, "effect_se": 0.1}
    assert offered(pd.DataFrame(effects | {"effect_scale": ["smd", "relative"]})) == []


@pytest.mark.parametrize(
    ("spelt", "ours"),
    [
        ({"normalise_by_baseline": False}, 'scale="absolute"'),
        ({"multiplicative_covariate": "setting"}, "Write multiplicative_covariates"),
        ({"prob": 0.9}, "Write interval"),
        ({"method": "optimize"}, 'engine="live"'),
        ({"adapt_delta": 0.99}, "smaller steps"),
        ({"priors": {"sigma": {"family": "cauchy", "scale": 5}}}, "taken as reported"),
    ],
)
def test_an_r_spelling_gets_an_error_that_names_ours(spelt, ours):
    with refused("invalid_setting", ours):
        live(reference(), **spelt)


def test_so_does_an_r_function_and_prob_sets_a_summarys_level():
    with pytest.raises(ImportError, match=r"use fit\.summary"):
        from metadid_core import tidy  # noqa: F401
    assert live(reference()).summary(prob=0.9).equals(live(reference(), interval=0.9).summary())


@pytest.mark.parametrize("lacking", [1, 2, 3, 4])
def test_a_value_that_most_rows_lack_points_to_the_mapping(lacking):
    table = literature((0, 0, 4, 0))
    table.loc[: lacking - 1, "sd_post_treatment"] = np.nan
    assert (problems(table)[-1].code == "unread_column") == (lacking > 2)


def test_the_arms_of_a_study_that_is_left_out_count_once():
    table = literature()
    arms = table.iloc[[0, 0]].assign(arm=["low", "high"], sd_pre_control=-1)
    fit = live(pd.concat([arms, table.iloc[1:]]), leave_out_incomplete=True)
    assert fit.study_count == "27 of 28 studies"
