"""Each chart is a valid specification that draws, with its numbers and with names as they were typed."""

from xml.etree import ElementTree

import pytest
import vl_convert

from metadid_core.charts import sensitivity as charts
from metadid_core.model.analysis import Scenario
from metadid_core.model.settings import NAIVE, Settings
from metadid_core.results.sensitivity import specifications
from metadid_core.results.sensitivity.influence import leave_one_out
from metadid_core.results.sensitivity.overview import overview
from metadid_core.results.sensitivity.scenarios import fit_scenarios
from metadid_core.results.sensitivity.sweeps import knobs, sweep
from metadid_core.results.sensitivity.tipping import tipping_point
from tests.sensitivity.helpers import literature
from tests.tables import live

NAMES = ["王 2021", "O'Brien *et al*", "$5 vs $10", "007", "NA", "![x](y.png)", "</script><b>", "=1+1"]


@pytest.fixture(scope="module")
def fit():
    return live(literature(4, 1, 3).assign(study_id=NAMES), threshold=0.1, interval=0.9)


def words(chart):
    picture = ElementTree.fromstring(vl_convert.vegalite_to_svg(chart.to_dict()))
    return {element.text for element in picture.iter() if element.text}


def test_the_overview_shows_the_tables_numbers(fit):
    found = overview(fit)
    drawn = words(charts.overview_chart(fit, found))
    assert {"Effect (% of baseline), with 90% interval", "Contrast only", "Cannot be fitted"} <= drawn
    for name, effect, interval, *_ in found.table().itertuples(index=False):
        assert name in drawn
        assert not effect or f"{effect} ({interval})" in drawn


def test_study_and_scenario_names_are_literal(fit):
    assert set(NAMES) <= words(charts.trial_chart(fit, leave_one_out(fit).trials))
    found = fit_scenarios(fit, [Scenario(name, Settings(**NAIVE)) for name in NAMES])
    assert {f"“{name}”" for name in NAMES} <= words(charts.scenario_chart(found))


def test_the_curve_names_its_alternatives_and_the_naive_model(fit, monkeypatch):
    monkeypatch.setattr(specifications, "MOST_COMBINATIONS", 6)
    curve = specifications.specification_curve(fit)
    expected = {"Your analysis", "Naive model", "with 90% interval", *(o.label for o in curve.options)}
    assert expected <= words(charts.specification_chart(curve))


def test_sweeps_and_the_tipping_point_are_labelled(fit):
    found = sweep(fit, knobs(fit)["Pooled effect: prior width (SD)"])
    assert "Pooled effect: prior width (SD), in % of baseline" in words(charts.sweep_chart(found))
    assert {"Tipping point", "with 90% interval"} <= words(charts.tipping_chart(tipping_point(fit)))
