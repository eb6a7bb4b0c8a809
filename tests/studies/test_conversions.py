"""The formulas against their check values, and the form that applies them."""

import math

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from metadid_core.importing import conversions
from metadid_core.model import correlations
from metadid_core.studies import Arm, Cell, DataError, Entry, TypedArm, TypedCell, check
from pages.data.study_entry import convert
from tests.problems import refused
from tests.studies.samples import said


def test_sd_from_an_se_or_an_interval():
    assert conversions.sd_from_se(2, 25) == 10
    assert conversions.sd_from_interval(30.0, 34.2, 25) == approx(5.087459, abs=1e-6)
    assert conversions.sd_from_interval(81.5261, 84.2739, 360) == approx(13.255, abs=1e-3)


def test_change_sd_and_correlation():
    assert conversions.change_sd(2.38, 2.21, 0.68) == approx(1.842599, abs=1e-6)
    assert conversions.change_sd(4.0, 4.4, 0.8) == approx(2.683282, abs=1e-6)
    assert correlations.correlation(9, 11, 8) == approx(0.696970, abs=1e-6)
    assert correlations.correlation(6.4, 7.1, 4.5) == approx(0.782570, abs=1e-6)


@pytest.mark.parametrize(
    ("groups", "mean", "sd", "tolerance"),
    [
        ([(145, 2.2, 2.7), (81, 2.2, 2.7)], 2.2, 2.694, 5e-4),
        ([(145, 2.2, 2.7), (81, 2.2, 2.7), (90, 10, 10)], 4.4215, 6.77, 5e-3),
        ([(50, 26.5, 4.5), (50, 32.9, 5.8)], 29.7, 6.084099, 1e-6),
        ([(10, -2, 1), (10, 2, 1)], 0, 2.271100, 1e-6),
    ],
)
def test_merging_groups(groups, mean, sd, tolerance):
    merged = conversions.merge_cells([n for n, _, _ in groups], [Cell(m, s) for _, m, s in groups])
    assert (merged.mean, merged.sd) == approx((mean, sd), abs=tolerance)


def test_merged_arms_have_the_correlation_of_their_people_pooled():
    def arm(values):
        pre, post = (Cell(column.mean(), column.std(ddof=1)) for column in values.T)
        return Arm(len(values), pre, post, rho=np.corrcoef(values.T)[0, 1])

    rng = np.random.default_rng(1)
    one, other = rng.normal((10, 8), 1, (15, 2)), rng.normal((14, 15), 2, (25, 2))
    merged = conversions.merge_arms([arm(one), arm(other)])
    assert merged.rho == approx(arm(np.vstack([one, other])).rho)
    assert math.isnan(merged.change.mean)


@pytest.mark.parametrize(
    ("five", "mean", "sd"),
    [
        (conversions.FiveNumbers(30, 4, minimum=1, maximum=10), 4.356748, 2.205578),
        (conversions.FiveNumbers(20, 6, minimum=2, maximum=14), 6.594468, 3.211576),
        (conversions.FiveNumbers(20, 6, q1=4, q3=10), 6.719500, 4.787076),
        (conversions.FiveNumbers(20, 6, 2, 4, 10, 14), 6.938841, 3.679435),
    ],
)
def test_mean_and_sd_from_a_median(five, mean, sd):
    assert (five.mean(), five.sd()) == approx((mean, sd), abs=1e-6)
    assert not five.skewed()


@pytest.mark.parametrize(
    "five",
    [
        conversions.FiveNumbers(20, 6, 2, 4, 14, 20),
        conversions.FiveNumbers(20, 6, q1=4, q3=14),
        conversions.FiveNumbers(20, 6, minimum=2, maximum=20),
    ],
)
def test_the_skew_screen(five):
    assert five.skewed()


def arm(group, n, given, *values):
    return TypedArm(group, n, (TypedCell("post", given, values),))


def test_the_form_converts_merges_and_keeps_what_was_typed():
    arms = (
        arm("control", "25", "ci", "32,1", "30,0", "34,2"),
        arm("treatment", "50", "sd", "26,5", "4,5"),
        arm("treatment", "50", "sd", "32,9", "5,8"),
    )
    data = convert(entry := Entry("A", "rct", arms, randomised=True))
    (study,) = check(data).studies
    assert (study.control.post.sd, study.treatment.n, study.treatment.post.sd) == approx(
        (5.087459, 100, 6.084099)
    )
    assert (study.randomised, data.entries) == (True, (entry,))
    assert all(part in said(data) for part in ("lower 30, upper 34.2", "95% confidence", "n = 50 + 50"))
    assert "centre" not in said(data)


def test_the_form_warns_of_a_lopsided_interval_and_a_skewed_median():
    arms = (
        arm("control", "25", "ci", "31", "30", "35"),
        arm("treatment", "20", "five", "6", "4", "14", "2", "20"),
    )
    notes = said(convert(Entry("A", "rct", arms)))
    assert "not at the interval's centre" in notes
    assert "skewed" in notes


def test_a_change_score_study_may_give_only_a_baseline_mean():
    cells = (TypedCell("pre", "se", ("40", "")), TypedCell("change", "se", ("−2", "2")))
    entry = Entry("A", "did_change", (TypedArm("control", "25", cells), TypedArm("treatment", "25", cells)))
    control = check(convert(entry)).studies[0].control
    assert (control.pre.mean, control.change) == (40, Cell(-2, 10))


def test_the_form_reports_every_fault():
    arms = (
        arm("control", "1", "se", "high", "-2"),
        arm("treatment", "20", "quartiles", "6", "7", "10"),
        arm("treatment", "4", "range", "6", "2", "9"),
    )
    with pytest.raises(DataError) as error:
        convert(Entry("", "rct", arms))
    assert [problem.column for problem in error.value.problems] == [
        "name",
        "control, n",
        "control, after, Mean",
        "control, after, SE",
        "treatment arm 1, after",
        "treatment arm 2, after",
    ]


def test_a_paired_test_gives_back_the_sd_of_the_changes():
    changes = np.array([-4.0, 1.5, -2.5, -7.0, 0.5, -3.0, -5.5, -1.0])
    test, sd = stats.ttest_1samp(changes, 0), changes.std(ddof=1)
    for t in (test.statistic, -test.statistic):
        assert conversions.sd_from_t(changes.mean(), t, 8) == approx(sd)
    assert conversions.sd_from_p(changes.mean(), test.pvalue, 8) == approx(sd)


@pytest.mark.parametrize(("mean", "p"), [(2, 0), (2, 1), (2, 1.2), (2, -0.1), (0, 0.4)])
def test_a_p_that_fixes_no_sd_is_refused(mean, p):
    with pytest.raises(ValueError, match="SD"):
        conversions.sd_from_p(mean, p, 20)


def change_entry(given, *values, **details):
    cells = (TypedCell("pre", "sd", ("40", "")), TypedCell("change", given, values))
    arms = tuple(TypedArm(group, "25", cells) for group in ("control", "treatment"))
    return Entry("A", "did_change", arms, **details)


@pytest.mark.parametrize(
    ("given", "value", "noted"),
    [("t", "2,063899", "t 2.063899"), ("t", "−2.063899", "paired t"), ("p", ".05", "exact two-sided p")],
)
def test_the_form_takes_the_test_of_a_change(given, value, noted):
    data = convert(change_entry(given, "-4", value))
    # With 24 degrees of freedom, p = 0.05 at t = 2.063899, and 4 / 2.063899 × √25 = 9.690397.
    change = check(data).studies[0].treatment.change
    assert (change.mean, change.sd) == approx((-4, 9.690397))
    assert noted in said(data) and "SD 9.69" in said(data)


@pytest.mark.parametrize("p", ["<0.05", "< .001", "≤0.01", ">0.05", "ns", "n.s.", "0.000", "1"])
def test_the_form_refuses_a_p_that_is_not_exact(p):
    with refused("cannot_convert" if p in ("0.000", "1") else "inexact_p", "exact p"):
        convert(change_entry("p", "-4", p))


def test_the_form_takes_labels_clusters_and_a_crossover():
    clusters = {"clusters_control": "5", "clusters_treatment": "6", "icc": "0,025"}
    labels = {"arm": "Yoga", "measure": "BAI", "follow_up": "6 months"}
    (row,) = check(convert(change_entry("sd", "-4", "9", crossover=True, **labels, **clusters))).studies
    assert (row.arm, row.measure, row.follow_up, row.crossover) == ("Yoga", "BAI", 26, True)
    assert (row.control.clusters, row.treatment.clusters, row.icc) == (5, 6, 0.025)


@pytest.mark.parametrize(
    ("details", "code"),
    [
        ({"clusters_control": "30"}, "too_many_clusters"),
        ({"clusters_control": "5", "icc": "1.5"}, "out_of_range"),
        ({"follow_up": "later"}, "not_a_time"),
    ],
)
def test_the_form_refuses_impossible_details(details, code):
    with refused(code):
        convert(change_entry("sd", "-4", "9", **details))
