import numpy as np
import pytest

from metadid_core import lkj, normal, set_priors, simulate_review
from metadid_core.model import extrapolation, priors
from metadid_core.results import compare_methods, moderators
from metadid_core.results.sensitivity.tipping import tipping_point
from metadid_core.wording import caveats, quantity_label
from pages.results.charts import trend_caption, trend_chart
from pages.shared.fit_sentences import trend_sentence, uncontrolled_weight_sentence
from tests.results.reading import Drawn
from tests.tables import live

TREND = "time_trend_mean"


@pytest.fixture(scope="module")
def table():
    slopes = {"trend_per_doubling": -0.08, "effect_per_doubling": 0.04, "sigma_trend": 0.02}
    weeks = {"weeks": (3, 6, 12), "uncontrolled_weeks": (12, 48)}
    return simulate_review({"did": 24, "pp": 10}, (100, 200), arms=3, measures=2, seed=1, **weeks | slopes)


def test_a_control_that_arms_share_is_drawn_once(table):
    fit, controls = live(table), table[table["design"] == "did"].drop_duplicates(["study_id", "measure"])
    changes = moderators.control_changes(fit)
    assert len(changes) == len(controls) < (table["design"] == "did").sum()
    assert f"({len(controls)}, from 24 studies)" in trend_caption(fit, changes, "follow_up")
    drawn = Drawn(trend_chart(fit, changes, "follow_up"))
    heights = drawn.read(drawn.layers("symbol")[0], "y")
    assert len(heights) == len(controls) + (table["design"] == "pp").sum()
    expected = np.sort(100 * (controls["mean_post_control"] / controls["mean_pre_control"] - 1))
    assert heights[: len(controls)] == pytest.approx(expected, abs=0.1)


def test_the_line_recovers_the_simulated_trend_at_each_length(table):
    for weeks in (3, 12, 48):
        line = moderators.trend_at(live(table), TREND, "follow_up", weeks)
        assert line.value == pytest.approx(-0.15 - 0.08 * np.log2(weeks / 12), abs=0.03)
    assert "With each doubling of follow-up" in dict(moderators.trend_sentences(live(table)))


def test_studies_that_ran_longer_than_any_control_are_marked_and_told(table):
    fit, long = live(table), table["follow_up"] == 48
    assert extrapolation.extrapolated_rows(fit.model, "follow_up").tolist() == long.tolist()
    start = (
        f"{table['study_id'][long].nunique()} uncontrolled studies lie beyond the control groups in follow-up"
    )
    assert fit.caveats == [f"{start} (3 to 12 weeks), so their time trend is extrapolated."]
    assert "may differ from that of the control groups" in live(table, follow_up_slopes=False).caveats[0]
    assert live(table[~long]).caveats == live(table, time_trend="fixed_zero").caveats == []


def test_so_are_those_of_a_category_or_a_size_that_no_control_has():
    frame = simulate_review({"did": 8, "pp": 3}, seed=1)
    frame = frame.assign(place=["home", "ward"] * 5 + ["camp"], age=[*range(30, 38), 33, 20, 35])
    fit = live(frame, trend_covariates=["place", "age"])
    assert extrapolation.trend_columns(fit.model) == ["place", "age"]
    assert [
        np.flatnonzero(extrapolation.extrapolated_rows(fit.model, c)).tolist() for c in ("place", "age")
    ] == [[10], [9]]
    assert "“camp”" in fit.caveats[0] and "1 uncontrolled study lies beyond" in fit.caveats[1]
    for column in ("place", "age"):
        assert (
            "Uncontrolled, outside the control groups' range"
            in Drawn(trend_chart(fit, moderators.control_changes(fit), column)).texts()
        )


def test_the_trend_of_uncontrolled_studies_is_told_with_their_follow_up(table):
    sentence, weeks = (
        trend_sentence(live(table)),
        table[table["design"] == "pp"].groupby("study_id")["follow_up"],
    )
    assert sentence.endswith(
        "in uncontrolled studies, given their follow-up and the difference that the model finds in their results."
    )
    told = float(sentence.split(", and −")[1].split("%")[0])
    assert told == pytest.approx(15 + 8 * np.log2(weeks.first() / 12).mean(), abs=3)


def test_doubt_takes_the_weight_from_uncontrolled_studies(table):
    trusted, doubted = (uncontrolled_weight_sentence(live(table, pp_trend_discrepancy=k)) for k in (0, 100))
    assert int(trusted.removeprefix("The 10 uncontrolled studies have ").split("%")[0]) > 5
    assert doubted in [
        f"The 10 uncontrolled studies have {none} of the weight." for none in ("0%", "under 1%")
    ]


def test_the_tipping_point_is_set_against_what_follow_up_leaves_unexplained(table):
    found = tipping_point(live(table, conclusion="lower", threshold=0.24, pp_trend_discrepancy=0))
    changes = [row.change.value for row in moderators.control_changes(found.fit)]
    assert len(found.seen) == len(changes) and found.seen.std() < 0.7 * np.std(changes)
    assert "like them" in found.verdict and "control changes, from 24 studies," in found.verdict


def test_predictions_at_the_averages_are_the_pooled_effect_where_arms_differ_in_a_covariate(table):
    fit = live(table.assign(dose=table["arm"].str[-1].astype(float)), covariates=["dose"])
    assert [covariate.column for covariate in moderators.covariates(fit)] == ["dose", caveats.WEEKS]
    assert vars(moderators.predict(fit, {})) == pytest.approx(vars(fit.estimate()), abs=1e-4)
    short, long = (moderators.predict(fit, {caveats.WEEKS: weeks}).value for weeks in (6, 12))
    assert long - short == pytest.approx(fit.estimate("follow_up_slope[effect]").value, abs=1e-3)
    assert "With each doubling of follow-up" in moderators.coefficient_sentences(fit)[-1]


def test_the_gap_to_the_naive_model_is_the_trend_that_uncontrolled_studies_had(table):
    found = compare_methods(live(table))
    assert found.gap == pytest.approx(
        {"time trend": found.naive.estimate().value - found.pooled.estimate().value}
    )
    assert found.gap["time trend"] < -0.03


def test_only_priors_that_can_be_set_can_conflict(table):
    moved = table.copy()
    moved.loc[moved["design"] == "pp", "mean_post_treatment"] += 0.5
    assert live(moved, pp_trend_discrepancy=0.01, follow_up_slopes=False).prior_conflicts == []
    fit = live(table, priors=set_priors(follow_up_slope=normal(0.04, 0.002)))
    assert f"“{quantity_label(fit.model, 'follow_up_slope[trend]')}”" in fit.prior_conflicts[0]


def test_a_leaning_prior_has_the_interval_of_its_density():
    prior, x = lkj(2, lean=3), np.linspace(-1, 1, 20001)[1:-1]
    below = np.exp(prior.log_density(x)).cumsum()
    found = priors.prior_interval(prior, "effect_trend_correlation", 0.9)
    assert list(vars(found).values()) == pytest.approx(
        np.interp([0.5, 0.05, 0.95], below / below[-1], x), abs=1e-3
    )
