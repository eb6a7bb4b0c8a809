"""Published reviews of ratios and mixed designs, against their published figures. See docs/benchmarks.md."""

import math
from dataclasses import astuple

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from metadid_core import classical_meta_analysis, meta_did, meta_did_naive, read_table


@pytest.fixture
def review(shared):
    return lambda name: read_table(shared / "real" / "reviews" / f"{name}.csv")


def pooled(table, scale, model=meta_did, **settings):
    """The median and the 95% limits."""
    return astuple(model(table, scale=scale, engine="live", **settings).estimate())


def ordinary(table, scale, **settings):
    fit = meta_did(table, scale=scale, engine="live", **settings)
    return astuple(classical_meta_analysis(fit).effect)


def test_the_bcg_trials_have_their_exact_posterior_and_metafors_estimate(review):
    table = review("colditz1994_bcg")
    # The exact posterior is from quadrature over each trial's level and effect, with the default priors.
    assert pooled(table, "risk_ratio") == approx((-0.717, -1.102, -0.353), abs=0.01)
    assert ordinary(table, "risk_ratio") == approx((-0.715, -1.067, -0.362), abs=0.001)


def test_rare_catheter_infections_agree_with_metafors_conditional_model(review):
    table = review("nielweise2007_catheters")
    median, *limits = pooled(table, "odds_ratio")
    assert median == approx(-1.30, abs=0.02) and limits == approx([-1.97, -0.64], abs=0.1)
    assert ordinary(table, "odds_ratio")[0] > median + 0.25  # adding 0.5 pulls the ratio towards 1


def test_uncontrolled_mrsa_rates_agree_with_the_review_if_there_is_no_trend(review):
    median, lower, upper = np.exp(pooled(review("langford2023_mrsa"), "rate_ratio", time_trend="fixed_zero"))
    assert median == approx(1.03, abs=0.02) and lower < 0.65 and upper > 1.62


def test_bed_nets_look_better_without_the_correction(review):
    table = review("loeffel2022_nets_prevalence")
    medians = [pooled(table, "risk_ratio", model)[0] for model in (meta_did, meta_did_naive)]
    # These figures are from large-sample logarithms, rather than from the counts.
    assert np.exp(medians) == approx([0.68, 0.51], abs=0.04)


def test_the_treated_groups_of_the_stress_review_give_its_effect_within_groups(review):
    table = review("schulte2024_youth_ptsd")
    assert pooled(table, "relative") == approx((-0.13, -0.41, 0.11), abs=0.01)
    treated = table.filter(regex="^(?!.*_control$)").assign(design="pp")
    assert ordinary(treated, "smd", time_trend="fixed_zero")[0] == approx(-0.39, abs=0.02)


def test_the_aphasia_review_agrees_once_doubtful_sds_are_read_as_standard_errors(review):
    table = review("popescu2022_aphasia")
    cases = table[table.design == "pp"]
    assert pooled(cases, "smd", meta_did_naive, leave_out_incomplete=True)[0] == approx(1.72, abs=0.1)
    trials = table[table.design == "did"].copy()
    doubtful = trials.study_id.str.endswith("2014")
    for name in trials.filter(like="sd_"):
        root_n = np.sqrt(pd.to_numeric(trials[f"n_{name.split('_')[2]}"]))
        trials[name] = pd.to_numeric(trials[name]) * root_n.where(doubtful, 1)
    assert pooled(trials, "smd")[0] == approx(0.31, abs=0.1)


def test_the_trawling_review_is_reproduced_by_taking_its_rows_as_independent_and_unbiased(review, shared):
    sheet = pd.read_csv(shared / "real" / "reviews" / "tiano2024_trawling_chla.csv")
    rows = pd.DataFrame({"effect": sheet.authors_lnRR, "effect_variance": sheet.authors_var})
    rows = rows.assign(design="rct", randomised="yes", effect_scale="log ratio of means")
    assert pooled(rows, "ratio_of_means") == approx((-0.10, -0.16, -0.04), abs=0.015)

    cores = review("tiano2024_trawling_chla").assign(same_people="no")
    fit = meta_did(cores, scale="ratio_of_means", engine="live", borrow_sds=True)
    assert astuple(fit.estimate()) == approx((-0.49, -0.82, -0.18), abs=0.015)
    assert math.exp(fit.estimate("baseline_difference_mean").value) == approx(1.74, abs=0.02)
    assert fit.second_result.estimate().upper > 0
