"""Workbooks as a spreadsheet program saves them."""

import pytest
from pytest import approx

from metadid_core.reading import read_sheet
from metadid_core.studies import check
from tests.importing.sheets import imported, opened
from tests.studies.samples import AWKWARD, dataset


@pytest.fixture(params=["xlsx", "xls", "ods"])
def content(request):
    return (AWKWARD.with_name("workbooks") / f"trials.{request.param}").read_bytes()


def test_a_merged_cell_counts_for_each_of_its_rows(content):
    cells = read_sheet(content, "Arms").cells
    assert cells["Randomised"].tolist() == ["yes", "yes", "no", "no", "yes", "yes"]
    assert cells["Women"].tolist() == ["55%", "55%", "40%", "40%", "62.5%", "62.5%"]


def test_formulas_give_their_values_under_a_merged_header(content):
    found = imported(opened(content)).studies
    assert [(study.id, study.design, study.randomised) for study in found] == [
        ("Alder 2011", "did", True),
        ("Björk 2014", "did", False),
        ("Cedar 2019", "did", True),
    ]
    treated = found[0].treatment
    assert (treated.n, treated.pre.sd, treated.post.mean) == approx((25, 1.2 * 5, 30.2 - 6.1))


def test_percent_formats_are_read_as_shown(content):
    assert read_sheet(content, "Effects").cells.iloc[0, 2:].tolist() == ["-20%", "4%", "relative", "80"]
    found = [study.reported for study in check(dataset(content, "Effects")).studies]
    assert [reported.effect for reported in found] == approx([-0.2, -0.125, -0.15])
    assert [reported.effect_se for reported in found] == approx([0.04, 0.035, 0.05])
