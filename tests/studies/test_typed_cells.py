"""Cells of workbooks and data files that are neither plain numbers nor text."""

import pytest

from metadid_core import meta_did, read_table
from tests.tables import DATA

STATA, EXCEL = "stata_float_date.dta", "percent_formula_no_cached_value.xlsx"


def test_a_date_that_stata_stores_as_a_float_is_a_date():
    table = read_table(DATA / "faults" / STATA)
    assert list(table["searched"]) == ["2020-03-26", "2020-04-05", "2020-04-15", "2020-04-25"]


def test_a_percent_formula_without_its_result_is_blank():
    assert list(read_table(DATA / "faults" / EXCEL)["dropout"].isna()) == [True] * 4


@pytest.mark.parametrize("name", [STATA, EXCEL])
def test_the_results_beside_them_are_read(name):
    fit = meta_did(read_table(DATA / "faults" / name).assign(randomised="yes"), engine="live")
    assert [study.treatment.post.mean for study in fit.model.studies] == [5.1, 4.8, 5.5, 5.0]
