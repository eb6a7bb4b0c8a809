"""Unusual calls end in the right number or in an error that names the cause."""

import numpy as np
import pandas as pd
import pytest

from metadid_core import FitError, cauchy, gamma, lkj, lognormal, meta_did_naive, normal
from metadid_core.model import disabled_reason
from metadid_core.results import model_verdict, predictive
from tests.model.test_validation import problems
from tests.problems import codes, refused
from tests.tables import literature, live

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def table():
    return literature((3, 1, 2, 2))


@pytest.mark.parametrize("exclude", [3, 3.0, [np.float64(3)], pd.Series([3.0]), np.array(3), " 3 "])
def test_a_numbered_study_is_left_out_however_its_number_is_written(table, exclude):
    fit = live(table.assign(study_id=np.arange(8.0)), exclude=exclude)
    assert [study.id for study in fit.model.studies] == list("0124567")


def test_faults_of_settings_and_of_included_rows_come_together(table):
    table.loc[:1, "n_control"] = 1
    found = problems(table, scale="percent", exclude="study_2")
    assert [(p.study, p.column) for p in found] == [("study_1", "n_control"), (None, "scale")]


def test_the_naive_model_does_not_overrule_a_setting_in_silence(table):
    with refused("fixed_by_naive_model", column="time_trend"):
        meta_did_naive(table, engine="live", time_trend="pooled")


@pytest.mark.parametrize("family", [normal, cauchy, gamma, lognormal, lkj])
@pytest.mark.parametrize("width", [-1, 1e-200, "wide"])
def test_an_impossible_prior_is_a_data_error(family, width):
    with refused("invalid_setting"):
        family(0, width) if family in (normal, lognormal) else family(width)


@pytest.mark.parametrize(
    "settings", [{"pp_trend_shift": 1e300}, {"priors": {"treatment_effect_mean": normal(1e200, 1)}}]
)
def test_settings_that_rule_out_the_data_are_a_fit_error(table, settings):
    with pytest.raises(FitError, match="no probability"):
        live(table, **settings)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_a_covariate_too_extreme_to_square_is_refused(table, unit):
    found = problems(table.assign(dose=unit * np.arange(8)), covariates="dose")
    assert codes(found) == ["covariate_out_of_range"] * 7


def test_a_standard_column_is_not_said_to_be_absent(table):
    assert problems(table, covariates="n_treatment")[0].remedy.startswith("Copy it under another name.")


def test_blank_directions_are_asked_about_and_one_direction_changes_nothing(table):
    found = problems(table.assign(direction=["lower"] * 6 + [None] * 2))
    assert [(p.study, p.column) for p in found] == [("study_7", "direction"), ("study_8", "direction")]
    fit = live(table.assign(direction="lower"))
    assert (fit.draws() == live(table).draws()).all()
    assert "can separate the effect" in disabled_reason("allow_no_did", fit.model.studies, fit.settings)


def test_an_uncontrolled_baseline_is_not_given_as_an_imbalance(table):
    imbalances = live(table, scale="absolute", pp_likelihood="bivariate").study_draws("imbalance")
    assert imbalances.any(axis=1).tolist() == table["design"].isin(["did", "rct"]).tolist()


def test_the_predictive_verdict_gives_the_level_in_full(table):
    fit = live(table, interval=0.975)
    assert (
        "97.5% interval"
        in model_verdict.predictive_verdict(
            fit, predictive.study_checks(fit, predictive.replicated_effects(fit)), []
        )[1]
    )
