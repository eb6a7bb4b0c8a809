"""Ratios in sentences, absolute effects, the forest plot and exports."""

import json
import math
from dataclasses import astuple, replace

import pandas as pd
import pytest

from metadid_core import DataError, meta_did, ratio_prior, simulate_ratios
from metadid_core.charts import interval_chart
from metadid_core.model import Analysis, Estimate, Settings, priors
from metadid_core.results import absolute_effects, live_fit
from metadid_core.results.sensitivity.overview import naive_refit, overview
from metadid_core.results.sensitivity.refits import claim
from metadid_core.review import ForestChoices, OutcomeAnalysis, Review, saved
from metadid_core.wording import Units, departures, effect_sentence
from pages.compare.comparison_view import ordinary_sentence
from pages.export import datasheets, methods
from pages.export.script import script
from pages.export.subject import ExportedOutcome
from pages.learn.lessons.guided_lessons import Simulator
from pages.learn.lessons.world import MODELS, both_models
from pages.results.forest.content import forest
from pages.results.forest.layout import ratio_ticks
from pages.shared.examples import EXAMPLES
from pages.shared.slider.ranges import SliderRange
from tests.results.reading import Drawn

RATIO_SCALES = ("ratio_of_means", "odds_ratio", "risk_ratio", "rate_ratio")
COLUMNS = ["study_id", "arm", "events_post_treatment", "n_treatment", "events_post_control", "n_control"]
TRIALS = [
    ["A", "low", 10, 100, 20, 100],
    ["A", "high", 8, 100, 20, 100],
    ["B", "", 0, 50, 5, 50],
    ["C", "", 30, 200, 60, 200],
    ["D", "", 0, 40, 0, 40],
]


def logs(*ratios):
    return Estimate(*map(math.log, ratios))


def example(key, **settings):
    return EXAMPLES[key].analysis.with_settings(engine="live", **settings)


@pytest.fixture(scope="module")
def trials():
    table = pd.DataFrame(TRIALS, columns=COLUMNS).assign(design="rct", randomised="yes")
    return meta_did(table, scale="risk_ratio", engine="live", benefit="lower")


@pytest.mark.parametrize(
    ("scale", "ratios", "expected"),
    [
        ("risk_ratio", (0.72, 0.6, 0.86), "the risk of pain by 28% (risk ratio 0.72; 95% interval 0.60 to 0.86)"),
        ("odds_ratio", (2.5, 1.2, 5.2), "raised the odds of pain by 150% (odds ratio 2.50;"),
        ("rate_ratio", (0.9, 0.7, 1.2), "unclear. The best estimate is that treatment lowered the rate of pain by 10%"),
        ("ratio_of_means", (1.001, 0.8, 1.25), "made no clear difference to pain (ratio of means 1.00;"),
        ("ratio_of_means", (0.8, 0.64, 0.9996), "by 20% (ratio of means 0.80; 95% interval 0.64 to 0.9996)"),
    ],
)  # fmt: skip
def test_the_headline_gives_the_ratio_and_its_percentage(scale, ratios, expected):
    settings = Settings(scale=scale, outcome="pain")
    assert expected in effect_sentence(logs(*ratios), settings, False, Units.of(settings))


def test_changes_are_percentages_unless_the_directions_are_mixed():
    units = Units("odds_ratio")
    assert units.shift(math.log(0.8), False, named=True) == "20% lower"
    assert units.difference(math.log(1.25), False) == "25% higher"
    assert units.difference(math.log(0.8), True) == "a factor of 1.25 worse"
    assert units.full(logs(0.5, 0.25, 12.34)) == "an odds ratio of 0.50 (95% interval 0.25 to 12.3)"
    assert units.apart_from(40, 50, 1) == "over 1,000,000"


def test_a_threshold_is_a_ratio_on_either_side_of_one():
    fit = live_fit(example("bcg", threshold=-math.log(0.8)))
    assert str(claim(fit)) == "treatment lowers the risk of tuberculosis by more than 20%"
    assert claim(fit).criterion.endswith("below a risk ratio of 0.8.")
    track = SliderRange([0.0, 1.0], fit.units.exact, fit.units.display, unsigned=True)
    assert track.read("0.8") == track.read("1.25") == pytest.approx(fit.settings.threshold)


def test_a_prior_can_be_given_as_ratios():
    found = priors.prior_interval(ratio_prior(0.4, 1.6), "treatment_effect_mean", 0.95)
    assert astuple(found) == pytest.approx(astuple(logs(0.8, 0.4, 1.6)))
    for ends in ((2, 0.5), (0, 2), (1, 1)):
        with pytest.raises(DataError):
            ratio_prior(*ends)


@pytest.mark.parametrize(
    ("scale", "setting", "per_1000"),
    [
        ("risk_ratio", "control_risk", (-100, -150, -40)),
        # Odds of 1/4 become 1/8, 1/16 and 1/5.
        ("odds_ratio", "control_risk", (1000 / 9 - 200, 1000 / 17 - 200, 1000 / 6 - 200)),
        ("rate_ratio", "control_rate", (-100, -150, -40)),
    ],
)
def test_the_absolute_effect_at_a_chosen_risk(scale, setting, per_1000):
    found = absolute_effects.absolute_effect(
        example("bcg", scale=scale, **{setting: 0.2}), logs(0.5, 0.25, 0.8), "lower"
    )
    assert astuple(found.per_1000) == pytest.approx(per_1000)
    assert astuple(found.number_needed) == pytest.approx([1000 / change for change in per_1000])


@pytest.mark.parametrize(
    ("ratios", "benefit", "expected"),
    [
        ((0.5, 0.25, 0.8), "lower", ["100 fewer in 1,000", "40 fewer to 150 fewer", "to treat is 10:", "7 to 25)"]),
        ((1.5, 1.25, 2), "lower", ["100 more in 1,000", "50 more to 200 more", "to harm is 10:", "5 to 20)"]),
        ((1.5, 1.25, 2), "higher", ["to treat is 10: one more person"]),
        ((0.8, 0.5, 1.25), "lower", ["100 fewer to 50 more", "every 10, through no effect, to one more for every 20"]),
        ((3, 2, 6), "higher", ["200 more to 800 more", "does not suit so high a risk"]),
    ],
)  # fmt: skip
def test_the_number_needed_to_treat_in_words(ratios, benefit, expected):
    found = absolute_effects.absolute_effect(example("bcg", control_risk=0.2), logs(*ratios), benefit)
    text = " ".join(found.sentences(Units("risk_ratio")))
    assert [part for part in expected if part not in text] == []


def test_the_typical_risk_counts_each_study_once_even_without_events(trials):
    assert absolute_effects.typical_control(trials.analysis) == (
        0.15,
        "the median in the control groups",
    )  # of 0, 0.1, 0.2, 0.3
    rare = trials.analysis.with_settings(exclude=["A (low)", "A (high)", "C"])
    assert absolute_effects.typical_control(rare)[0] == 0.05


def test_without_denominators_there_is_no_absolute_effect_until_a_rate_is_given():
    table = simulate_ratios({"did": 6}, "rate_ratio", seed=1).filter(regex="^(?!exposure|true)")
    fit = meta_did(table, scale="rate_ratio", engine="live")
    assert fit.absolute_effect is None and fit.to_dict()["absolute_effect"] is None
    chosen = replace(fit, analysis=fit.analysis.with_settings(control_rate=3))
    assert chosen.absolute_effect.per_1000.value == pytest.approx(3000 * math.expm1(fit.estimate().value))
    assert "/" not in "".join(forest(fit, ForestChoices()).lines[-2].cells.values())


def test_reported_ratios_have_no_counts():
    ratios = {
        "effect_ratio": [0.5, 0.7, 0.9],
        "ratio_lower": [0.3, 0.5, 0.6],
        "ratio_upper": [0.83, 0.98, 1.35],
    }
    table = pd.DataFrame(ratios).assign(
        study_id=list("ABC"), design="rct", randomised="yes", effect_scale="odds ratio"
    )
    fit = meta_did(table, scale="odds_ratio", engine="live", control_risk=0.5)
    assert (
        next(iter(forest(fit, ForestChoices(group_by=None)).lines[0].cells.values())) == "0.50 (0.30 to 0.83)"
    )
    assert "If 500 in 1,000 people" in repr(fit)
    assert next(methods._data(fit)) == "Effects are odds ratios, and were pooled on the log scale."


def test_the_forest_plot_counts_a_shared_control_group_once_and_names_what_is_left_out(trials):
    plot = forest(trials, ForestChoices(shown=("n", "means")))
    rows = {line.label: list(line.cells.values())[:2] for line in plot.lines}
    assert rows["B"] == ["0/50", "5/50"]
    assert list(plot.lines[-2].cells.values())[:2] == ["48/450", "85/350"]
    left_out = "Left out because nobody had the event, which says nothing about a ratio: D."
    assert left_out in plot.notes and left_out in repr(trials) and left_out in methods._data(trials)
    assert any("0.5 was added" in note for note in plot.notes)


def test_ticks_that_would_touch_are_left_out_but_never_one():
    assert list(ratio_ticks(math.log(0.001), math.log(100), 90).values()) == ["0.001", "0.1", "1", "10"]


def test_the_chosen_risk_is_saved_and_exported():
    fit = live_fit(example("bcg", control_risk=0.05))
    reopened = saved.loads(saved.dumps(Review.of(OutcomeAnalysis.answered(fit.analysis)))).work.analysis
    assert isinstance(reopened, Analysis) and reopened.settings.control_risk == 0.05
    change = 50 * math.expm1(fit.estimate().value)
    printed = json.loads(json.dumps(fit.to_dict(), allow_nan=False))["absolute_effect"]
    assert printed["per_1000"]["value"] == pytest.approx(change)
    sheet = datasheets.statistics(ExportedOutcome(fit)).set_index("Quantity")["Value"]
    assert sheet["Absolute effect"] == pytest.approx(change)
    # metafor's REML estimate of the log risk ratio is −0.715.
    assert sheet["Ordinary meta-analysis (REML)"] == pytest.approx(math.exp(-0.715), abs=0.001)
    names = {"__name__": "analysis"}
    exec(script(ExportedOutcome(fit)), names)
    assert repr(names["fit"]) == repr(fit)


@pytest.mark.parametrize("key", ["infections", "bcg"])
def test_every_alternative_of_an_event_example_is_fitted(key):
    assert all(refit.effect for refit in overview(live_fit(example(key))).refits)


def test_the_correction_matters_in_the_example_of_infections():
    fit = live_fit(example("infections"))
    assert naive_refit(fit).effect.upper < math.log(0.8)
    assert fit.estimate().lower < math.log(0.8) < fit.estimate().upper


@pytest.mark.parametrize("scale", RATIO_SCALES)
def test_the_methods_suit_the_scale(scale):
    fit = meta_did(simulate_ratios({"did": 5, "pp": 4}, scale, seed=2), scale=scale, engine="live")
    text = " ".join([*methods._data(fit), *methods._model(fit)])
    of_events = fit.units.display.of_events
    assert "changed by the same ratio" in text and "same amount" not in text
    assert ("means" in text) != of_events
    assert ("overdispersed" in text) == (scale == "rate_ratio")
    assert [work.split(",")[0] for work in methods.references(text)] == ["Minka" if of_events else "Hedges"]


@pytest.mark.parametrize("scale", RATIO_SCALES)
def test_the_simulator_recovers_a_true_ratio(scale):
    world = Simulator(scale=scale, effect=-30, trend=-20, size=200, did=20, did_change=3, pp=20).world
    pooled, naive = (both_models(world).estimates[model] for model in MODELS)
    assert pooled.lower < math.log(0.7) < pooled.upper
    assert naive.upper < math.log(0.7)


@pytest.mark.parametrize("width", [0.1, 0.21, 0.3, 0.5, 0.57, 0.79, 1.15, 1.3, 2.05, 2.4, 6.1, 7])
def test_a_log_axis_has_at_least_three_ticks(width):
    starts = [
        -width * step / 20 for step in range(27)
    ]  # from an axis that starts at 1 to one that ends below it
    assert min(len(ratio_ticks(low, low + width, 600)) for low in starts) >= 3


def test_ordinary_meta_analysis_is_said_to_add_a_half_only_if_it_does(trials):
    assert "adds 0.5 to the counts" in ordinary_sentence(trials)
    assert "adds 0.5" not in ordinary_sentence(live_fit(example("bcg")))


def test_printing_says_which_ratio_a_threshold_stands_for():
    printed = repr(live_fit(example("bcg", threshold=0.8)))
    assert (
        "matters is a risk ratio of 0.449, because threshold=0.8 is the size of a natural logarithm"
        in printed
    )


def test_a_threshold_is_not_carried_from_one_ratio_to_another():
    work = OutcomeAnalysis.answered(example("bcg", threshold=-math.log(0.8))).with_scale("odds_ratio")
    assert departures.unconverted_sentence(work.conversions).endswith(
        "the smallest effect that matters, a factor of 1.25."
    )


def test_a_minute_rate_is_written_out():
    assert (
        absolute_effects.AbsoluteEffect(6.25e-9, Estimate(0, 0, 0), "", "km", None).control_text
        == "0.00000625"
    )


def test_arms_with_equal_counts_and_their_own_controls_are_said_to_count_once(trials):
    table = pd.DataFrame([["A", "men", 2, 100, 10, 100], ["A", "women", 2, 100, 12, 104]], columns=COLUMNS)
    fit = meta_did(table.assign(randomised="yes"), scale="odds_ratio", engine="live")
    assert "count as one treated group in: A" in fit.details and "one treated group" not in trials.details


@pytest.mark.parametrize(
    ("ends", "ticks"),
    [((0.47, 1.15), "0.5 0.6 0.7 0.8 0.9 1"), ((0.62, 1.02), "0.65 0.7 0.75 0.8 0.85 0.9 0.95 1")],
)
def test_a_chart_labels_every_tick_of_a_log_axis(ends, ticks):
    domain, units = tuple(map(math.log, ends)), Units("risk_ratio", "")
    chart = interval_chart({"A": Estimate(-0.3, -0.4, -0.2)}, units, domain=domain)
    assert ticks in " ".join(Drawn(chart).texts())
