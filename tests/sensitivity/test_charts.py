"""Each chart is a valid specification whose marks lie at its numbers, with names as they were typed."""

import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from metadid_core.charts import sensitivity as charts
from metadid_core.charts.sensitivity import STATUS_COLOURS
from metadid_core.model import NAIVE, Scenario, Settings
from metadid_core.results.sensitivity import specifications
from metadid_core.results.sensitivity.influence import leave_one_out
from metadid_core.results.sensitivity.overview import LABEL, overview
from metadid_core.results.sensitivity.refits import NotFitted, claim, fitted
from metadid_core.results.sensitivity.scenarios import fit_scenarios
from metadid_core.results.sensitivity.sweeps import knobs, sweep
from metadid_core.results.sensitivity.tipping import tipping_point
from metadid_core.wording import NOT_COUNTED
from tests.results.reading import Drawn, ends, near, values
from tests.sensitivity.helpers import literature
from tests.tables import live

NAMES = ["王 2021", "O'Brien *et al*", "$5 vs $10", "007", "NA", "![x](y.png)", "</script><b>", "=1+1"]


@pytest.fixture(scope="module")
def fit():
    return live(
        literature(4, 1, 3).assign(study_id=NAMES),
        threshold=0.1,
        interval=0.9,
        baseline_imbalance="estimated",
    )


def assert_trials(drawn, fit, refits, axis):
    """A point at each estimate, in the colour of its verdict, and a tint from the threshold down."""
    points, conclusion = drawn.layers("symbol")[0], claim(fit)
    assert drawn.read(points, axis) == near(values(refit.effect for refit in refits))
    colours = [
        STATUS_COLOURS[NOT_COUNTED if t.label in ("Naive model", LABEL) else t.status(conclusion)]
        for t in refits
    ]
    assert [point["fill"] for point in points] == colours
    assert drawn.read(drawn.layers("rect")[0], axis, f"{axis}2").max() == near(-10)
    return points


def assert_rows(drawn, fit, refits):
    """Each fitted trial's point and interval, level with its name."""
    points = assert_trials(drawn, fit, fitted(refits), "x")
    assert drawn.read(drawn.layers("rule")[-1], "x", "x2") == near(ends(t.effect for t in fitted(refits)))
    lines, heights = iter(drawn.layers("text")[0]), {}
    for refit in refits:  # a long name is drawn in two lines, centred on its row
        own = [next(lines)]
        own += [next(lines)] if own[0]["text"] != refit.label else []
        assert " ".join(line["text"] for line in own) == refit.label
        (heights[refit.label],) = {line["y"] for line in own}
    assert next(lines, None) is None
    assert [point["y"] for point in points] == [heights[refit.label] for refit in fitted(refits)]


def test_the_overview_shows_the_tables_numbers(fit):
    found = overview(fit)
    failed = replace(next(iter(found.topics)), label="A failed fit", result=NotFitted("No reason."))
    found = replace(found, topics=found.topics | {failed: "a topic"})
    drawn = Drawn(charts.overview_chart(fit, found))
    assert_rows(drawn, fit, found.refits)
    words = set(drawn.texts())
    assert {"Effect (% of baseline), with 90% interval", NOT_COUNTED, "Cannot be fitted"} <= words
    for _, effect, interval, *_ in found.table().itertuples(index=False):
        assert not effect or f"{effect} ({interval})" in words


def test_on_a_phone_no_vertical_line_crosses_a_label(fit):
    found = overview(fit)
    spec = json.loads(charts.overview_chart(fit, found).to_json().replace("windowSize()[0]", "390"))
    drawn = Drawn(SimpleNamespace(to_dict=lambda: spec | {"background": "#123456"}))
    strips, labels = drawn.layers("rect")[1], [name for name in drawn.layers("text")[0] if name["text"]]
    assert len(strips) == len(found.refits)
    for strip, label in zip(strips, labels, strict=True):
        assert strip["fill"] == "#123456" and strip["x"] < 0 and strip["width"] > spec["width"]
        assert strip["y"] + strip["height"] / 2 == pytest.approx(label["y"] + label["dy"])
        assert strip["height"] > label["fontSize"]


def test_each_study_left_out_has_a_row_under_its_literal_name(fit):
    refits = leave_one_out(fit).refits
    assert {refit.label for refit in refits} == set(NAMES)
    assert_rows(Drawn(charts.refit_chart(fit, refits)), fit, refits)


def test_each_scenario_has_its_interval_shaded_under_its_literal_name(fit):
    found = fit_scenarios(fit, [Scenario(name, Settings(**NAIVE, seed=i)) for i, name in enumerate(NAMES)])
    drawn = Drawn(charts.scenario_chart(found))
    shaded = [drawn.read([area[0], area[-1]], "x") for area in drawn.layers("area")]
    assert np.transpose(shaded) == near(ends([fit.estimate(), *(refit.effect for refit in found.refits)]))
    assert {f"“{name}”" for name in NAMES} <= set(drawn.texts())


def test_each_combination_stands_above_the_marks_of_its_choices(fit, monkeypatch):
    monkeypatch.setattr(specifications, "MOST_COMBINATIONS", 12)
    curve = specifications.specification_curve(fit)
    drawn = Drawn(charts.specification_chart(curve))
    points = assert_trials(drawn, fit, curve.ranked, "y")
    assert (np.diff([point["x"] for point in points]) > 0).all()
    heights = {name["text"]: name["y"] for name in drawn.layers("text")[-1]}
    assert [(mark["x"], mark["y"]) for mark in drawn.layers("symbol")[1]] == [
        (point["x"], heights[option.label])
        for point, refit in zip(points, curve.ranked, strict=True)
        for option in curve.combinations.get(refit, ())
    ]
    assert drawn.read(drawn.layers("rule")[-2], "y") == near(values([curve.naive.effect]))
    assert {"Main analysis", "Naive model", "with 90% interval"} <= set(drawn.texts())


def test_a_sweep_has_a_point_at_each_value_and_marks_the_present_one(fit):
    found = sweep(fit, knobs(fit)["Pooled effect: prior width (SD)"])
    drawn, refits = Drawn(charts.sweep_chart(found)), fitted(found.refits)
    points = assert_trials(drawn, fit, refits, "y")
    assert drawn.read(points, "x", log=True) == pytest.approx(
        [100 * found.values[t] for t in refits], rel=0.01
    )
    assert drawn.read(drawn.layers("rule")[-1], "x", log=True) == pytest.approx([1000], rel=0.01)
    assert "Pooled effect: prior width (SD), in % of baseline" in drawn.texts()


def test_the_tipping_point_is_drawn_where_the_band_meets_the_threshold(fit):
    found = tipping_point(fit)
    drawn = Drawn(charts.tipping_chart(found))
    _, _, ticks, own, tipping, _ = drawn.layers("rule")
    shifts, point = drawn.read(drawn.layers("symbol")[0], "x"), 100 * found.point
    in_view = [t for t, shift in found.shifts.items() if shifts[0] - 0.1 < 100 * shift < shifts[-1] + 0.1]
    assert_trials(drawn, fit, in_view, "y")
    assert shifts == near([100 * found.shifts[refit] for refit in in_view])
    assert drawn.read([*own, *tipping, *ticks], "x") == near([0, point, *np.sort(100 * found.seen)])
    upper = drawn.read(drawn.layers("area")[0], "y", "y2").max(axis=0)
    assert np.interp(point, shifts, upper) == pytest.approx(-10, abs=0.2)
    assert "Tipping point" in drawn.texts()
