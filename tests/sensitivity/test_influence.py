from dataclasses import replace

import numpy as np
import pytest

from metadid_core import normal, read_table, set_priors, simulate_review
from metadid_core.results.sensitivity.influence import Reweighter, leave_one_out, needs_refit
from metadid_core.results.sensitivity.subsets import FilterColumn, columns, subsets
from tests.sensitivity.helpers import assert_same, literature, reworded
from tests.tables import live, reference


def assert_like_refits(frame, refits, **settings):
    for refit in refits:
        direct = live(frame[frame["study_id"] != refit.label], **settings)
        assert_same(refit.effect, direct)
        total = "treatment_effect_total_sd"
        assert_same(
            refit.result.spread, direct, total if total in direct.parameters else "treatment_effect_sd"
        )


def test_reweighting_equals_a_direct_fit_for_every_study():
    frame = reference("readme_mixed")
    found = leave_one_out(live(frame))
    assert sorted(refit.label for refit in found.refits) == sorted(frame["study_id"])
    assert found.refitted < 10
    assert_like_refits(frame, found.refits)


@pytest.mark.parametrize(
    "settings",
    [
        {"covariates": ["dose"]},
        {
            "covariates": ["dose"],
            "trend_covariates": [],
            "priors": set_priors(treatment_effect_mean=normal(0, 0.01), beta_cov=normal(0, 17)),
        },
        {"covariates": ["dose"], "priors": set_priors(treatment_effect_mean=normal(0, 0.05))},
        {"covariates": ["dose"], "center_covariates": False},
        {"design_effects": True, "scale": "absolute"},
        {"robust_heterogeneity": True},
    ],
)
def test_it_does_so_with_other_options_and_missing_correlations(settings):
    # A steep slope, so that moving the covariate's centre moves the pooled effect by many times its error.
    dose = np.linspace(-1, 1, 36)[np.random.default_rng(1).permutation(36)]
    slope = -0.3 if "covariates" in settings else 0
    frame = literature(14, 10, 12, covariates={"dose": dose}, beta_cov=slope)
    frame.loc[::2, "rho"] = np.nan
    found = leave_one_out(live(frame, **settings))
    assert found.refitted < 18
    assert_like_refits(frame, found.refits[:12:2], **settings)


def long_review(**settings):
    """Steep slopes, so that moving the typical follow-up moves both means by many times their error."""
    rows = {"arms": 2, "measures": 2, "weeks": (4, 8, 16, 32), "sigma_effect": 0.03, "sigma_trend": 0.02}
    slopes = {"effect_per_doubling": -0.1, "trend_per_doubling": 0.08}
    return simulate_review({"did": 26, "pp": 14}, (150, 300), **rows | slopes | settings, seed=2)


@pytest.mark.parametrize("priors", [None, set_priors(time_trend_mean=normal(-0.15, 0.002))])
def test_a_study_goes_with_all_its_rows_and_the_typical_follow_up_moves(priors):
    frame = long_review()
    found = leave_one_out(live(frame, priors=priors))
    assert sorted(refit.label for refit in found.refits) == sorted(set(frame["study_id"]))
    assert found.rows(1)[0].label == "All 40 studies"
    assert priors or found.refitted < 20
    assert all(len(t.changes["exclude"]) == (frame["study_id"] == t.label).sum() for t in found.refits)
    assert_like_refits(frame, found.refits[:12:2], priors=priors)


def test_the_only_study_of_another_length_or_with_several_rows_is_refitted():
    frame = simulate_review({"did": 30, "pp": 8}, seed=1)
    frame.loc[3, "follow_up"] = 52
    frame.loc[6, ["study_id", "arm"]] = frame.loc[5, "study_id"], "Arm 2"
    assert np.flatnonzero(needs_refit(live(frame))).tolist() == [3, 5]


def test_on_a_large_real_table(shared):
    frame = read_table(shared / "real" / "metapsy_depression_phq9.csv")
    found = leave_one_out(live(frame, scale="absolute"))
    assert found.refitted < len(frame) / 4
    assert_like_refits(frame, found.refits[:5], scale="absolute")


@pytest.mark.parametrize("counts", [(4, 4, 4), (20, 20, 20)])
def test_a_planted_outlier_tops_the_list(counts):
    frame = literature(*counts)
    frame.loc[2, "mean_post_treatment"] += 0.6
    found = leave_one_out(live(frame))
    top = found.table().iloc[0]
    assert top["Study left out"] == frame.loc[2, "study_id"]
    assert max(top["Change in estimate"], top["Change in interval width"], top["Change in heterogeneity"]) < 0
    assert f"“{top['Study left out']}” has the most influence" in found.verdict
    assert_like_refits(frame, found.refits[:1])


def test_weights_too_uneven_to_trust_are_refused():
    frame = literature(20, 20, 20)
    frame.loc[2, "mean_post_treatment"] += 0.6
    reweighter = Reweighter(live(frame))
    assert reweighter.without(frame.loc[2, "study_id"]) is None
    assert reweighter.without(frame.loc[3, "study_id"]) is not None


def test_studies_that_shape_the_model_are_refitted():
    frame = literature(36, 2, 0)
    control = [column for column in frame if column.endswith("_control")]
    frame.loc[1, control] = frame.loc[0, control]
    frame["setting"] = ["ward" if row == 5 else "home" for row in frame.index]
    flagged = needs_refit(live(frame, covariates=["setting"]))
    assert np.flatnonzero(flagged).tolist() == [0, 1, 5, 36, 37]


def test_the_only_controlled_study_cannot_be_left_out():
    frame = literature(1, 0, 3)
    found = leave_one_out(live(frame))
    assert [refit.label for refit in found.refits if not refit.effect] == [frame.loc[0, "study_id"]]
    assert "The totals omit 1 analysis that gave no result" in found.verdict
    assert np.isnan(found.table().loc[0, "Change in estimate"])


def test_a_study_that_decides_the_conclusion_is_named_and_shown():
    fit = live(reference("readme_mixed"))
    weakest, next_weakest = sorted(leave_one_out(fit).refits, key=lambda refit: -refit.effect.upper)[:2]
    found = leave_one_out(reworded(fit, threshold=-(weakest.effect.upper + next_weakest.effect.upper) / 2))
    assert f"The conclusion is no longer certain enough without “{weakest.label}”." in found.verdict
    assert [refit.label for refit in found.leading(1)] == [weakest.label]


def test_cancelled_work_resumes_where_it_stopped(monkeypatch):
    fit, reweighted, without = live(literature(40, 0, 0, seed=7)), [], Reweighter.without
    monkeypatch.setattr(Reweighter, "without", lambda *args: reweighted.append(args[1]) or without(*args))
    with pytest.raises(ZeroDivisionError):
        leave_one_out(fit, lambda done, _: 1 / (10 - done))
    assert reweighted == [study.id for study in fit.model.studies[:10]]
    assert len(leave_one_out(fit).refits) == 40
    assert reweighted == [study.id for study in fit.model.studies]


@pytest.mark.parametrize("only", [False, True])
def test_subsets_equal_direct_fits_and_keep_earlier_exclusions(only):
    frame = literature(12, 0, 0).assign(risk=["low", "high", None] * 4)
    first = frame.loc[0, "study_id"]
    fit = live(frame, exclude=[first])
    found = subsets(fit, columns(fit)["risk"], only=only)
    word = "Only" if only else "Without"
    assert [t.label for t in found.subsets] == [
        f"{word} risk: {g}" for g in ("high (4)", "low (3)", "(blank) (4)")
    ]
    rest = frame[1:]
    assert found.subsets[0].effect == live(rest[(rest["risk"] == "high") == only]).estimate()


def test_numbers_are_cut_in_two_and_rare_words_are_merged():
    years = FilterColumn("year", (*map(float, range(2010, 2002, -1)), None))
    assert years.groups(years.middle) == {
        "below 2007": [4, 5, 6, 7],
        "2007 or more": [0, 1, 2, 3],
        "(blank)": [8],
    }
    groups = FilterColumn("country", ("z", "z", *"abcdefghijklmn")).groups()
    assert len(groups) == 12
    assert groups["z"] == [0, 1]
    assert sorted(place for places in groups.values() for place in places) == list(range(16))


def test_a_subset_in_other_units_is_said_to_be():
    fit = live(literature(5, 5, 0).assign(randomised="yes"))
    verdict = subsets(fit, columns(fit)["design"], only=True).verdict
    assert (
        "of baseline. In 1 of these analyses the effect has another unit (% of the control mean)," in verdict
    )


def test_under_another_engine_the_first_row_is_still_the_analysis_and_the_shifts_are_the_same():
    fit = live(literature(8, 0, 0))
    found, other = leave_one_out(fit), live(literature(8, 0, 0), seed=2)
    swapped = replace(found, fit=other)
    assert swapped.rows(3)[0].effect == other.estimate() != fit.estimate()
    shifts = [finding.table()["Change in estimate"].tolist() for finding in (found, swapped)]
    assert shifts[1] == pytest.approx(shifts[0])
