"""A mean difference, and real units, belong to one instrument."""

import pytest

from metadid_core import DataError
from metadid_core.model import scale_conversion
from tests.problems import refused
from tests.tables import fault, live


def test_a_mean_difference_across_instruments_needs_confirming():
    with refused("units_unconfirmed", "PHQ-9, BDI-II and HAM-D", "measures_share_unit=True"):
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
    typical = {
        name: scale_conversion.typical_yardstick(studies, settings, name)
        for name in scale_conversion.yardsticks(studies, settings)
    }
    assert typical == pytest.approx({"PHQ-9": 5, "BDI-II": 9, "HAM-D": 6})
    assert scale_conversion.typical_yardstick(studies, settings) is None


def test_own_units_are_not_offered_as_a_remedy_across_instruments():
    with pytest.raises(DataError) as error:
        live(fault("baseline_lent_across_measures"))
    assert {fix.label for problem in error.value.problems for fix in problem.fixes} == {
        "Use the standardised scale"
    }
