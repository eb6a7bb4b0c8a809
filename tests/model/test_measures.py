"""A mean difference, and real units, belong to one instrument."""

import json

import pytest

from metadid_core import DataError
from metadid_core.model.conversion import typical_yardstick, yardsticks
from metadid_core.model.validation import find_problems
from metadid_core.work import saved
from tests.tables import DATA, fault, live


def test_a_mean_difference_across_instruments_needs_confirming():
    with pytest.raises(DataError, match=r"Do PHQ-9, BDI-II and HAM-D have.*measures_share_unit=True"):
        live(fault("multi"), scale="absolute")
    assert live(fault("multi"), scale="absolute", measures_share_unit=True).estimate().value < 0


def test_one_instrument_or_another_scale_needs_no_confirming():
    table = fault("multi")
    fit = live(table, scale="smd")
    others = [row.id for row in fit.model.studies if row.measure != "PHQ-9"]
    assert {row.measure for row in live(table, scale="absolute", exclude=others).model.studies} == {"PHQ-9"}


def test_real_units_are_those_of_one_instrument():
    fit = live(fault("multi"), scale="smd")
    studies, settings = fit.model.studies, fit.settings
    typical = {name: typical_yardstick(studies, settings, name) for name in yardsticks(studies, settings)}
    assert typical == pytest.approx({"PHQ-9": 5, "BDI-II": 9, "HAM-D": 6})
    assert typical_yardstick(studies, settings) is None


def test_a_mean_difference_that_version_2_saved_opens_as_confirmed():
    document = json.loads((DATA / "saved" / "version-2.json").read_bytes())
    table = document["data"]["table"]
    table["columns"].append("measure")
    for at, row in enumerate(table["rows"]):
        row.append("AB"[at % 2])
    for own in (document, *document["scenarios"]):
        own["settings"]["scale"] = "absolute"
    work = saved.loads(json.dumps(document).encode()).work
    assert find_problems(work.analysis) == []
    assert {scenario.settings.measures_share_unit for scenario in work.scenarios} == {True}
