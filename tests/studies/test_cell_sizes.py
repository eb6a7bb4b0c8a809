"""An n for each cell, and fresh samples, in the table, the form, the grid and the exports."""

import io

import pandas as pd
import pytest

from metadid_core import read_table
from metadid_core.importing import to_dataset, to_frame
from metadid_core.review import edits
from metadid_core.studies import CELL_COUNTS, Entry, TypedArm, TypedCell, check, tables
from pages.data import study_entry
from pages.data.grid import GridOrder
from pages.data.remedies import remedies
from pages.data.study_entry import AdditionalRow, convert
from pages.data.template import template
from pages.shared.spreadsheets import to_csv
from tests.problems import refused
from tests.studies.samples import places, said, same

ROW = {"study_id": "A", "n_treatment": 30} | {
    f"{statistic}_{time}_{group}": value
    for statistic, value in (("mean", 50), ("sd", 10))
    for time in ("pre", "post")
    for group in ("control", "treatment")
}


def data(**cells):
    return to_dataset(pd.DataFrame([ROW | cells]))


def control(**cells):
    (study,) = check(data(**cells)).studies
    return study.control


@pytest.mark.parametrize(
    ("cells", "sizes"),
    [
        ({"n_control": 40}, (40, 40)),
        ({"n_pre_control": 40, "n_post_control": 25}, (40, 25)),
        ({"n_control": 40, "n_post_control": 25}, (40, 25)),
        ({"n_control": 25, "n_pre_control": 40}, (40, 25)),
        ({"n_control": 33, "n_pre_control": 40, "n_post_control": 25}, (40, 25)),
        ({"n_post_control": 25}, (25, 25)),
    ],
)
def test_the_short_form_stands_in_for_a_blank(cells, sizes):
    arm = control(**cells)
    assert (arm.size("pre"), arm.size("post")) == sizes


def test_a_change_takes_the_smaller_of_its_groups_n_and_the_n_after():
    changes = {"design": "did_change", "mean_change_control": -1, "se_change_control": 2}
    changes |= {
        "mean_change_treatment": -5,
        "sd_change_treatment": 9,
        "n_pre_control": 50,
        "n_post_control": 36,
    }
    arms = control(**changes, n_control=25), control(**changes)
    assert [(arm.size("change"), arm.change.sd) for arm in arms] == [(25, 10), (36, 12)]


def test_equal_sizes_are_the_short_form():
    assert same(control(n_pre_control=40, n_post_control=40), control(n_control=40))


def test_each_standard_error_is_converted_by_its_own_n():
    errors = {"sd_pre_control": None, "sd_post_control": None, "se_pre_control": 2, "se_post_control": 2}
    arm = control(n_pre_control=100, n_post_control=25, **errors)
    assert (arm.pre.sd, arm.post.sd) == (20, 10)


@pytest.mark.parametrize(
    ("cells", "column"),
    [
        ({"n_pre_control": 40}, "n_control"),
        ({"n_pre_control": 1, "n_control": 40}, "n_pre_control"),
        ({"n_pre_control": 40, "n_post_control": "some"}, "n_post_control"),
        ({"n_control": 40, "same_people": "mostly"}, "same_people"),
        ({"n_post_control": 10, "clusters_control": 12}, "clusters_control"),
    ],
)
def test_a_fault_names_its_column(cells, column):
    assert places(check(data(**cells))) == [("A", column)]


def test_many_more_people_after_than_before_raise_a_question():
    assert not check(data(n_pre_control=40, n_post_control=44)).problems
    grown = data(n_pre_control=40, n_post_control=80)
    (problem,) = check(grown).problems
    assert problem.code == "same_people_unclear"
    answered = [check(edits.edit(grown, remedy.changes).data) for remedy in remedies(grown, problem)]
    assert [each.studies[0].same_people for each in answered] == [True, False]


def test_fresh_samples_have_no_correlation():
    checked = check(data(n_control=40, same_people="no", rho=0.7))
    assert (checked.studies[0].control.rho, checked.studies[0].treatment.rho) == (0, 0)
    assert "its correlation was not used" in said(checked)


def test_the_columns_survive_an_export(tmp_path):
    before = data(n_pre_control=40, n_post_control=80, n_pre_treatment=35, same_people="no")
    (tmp_path / "data.csv").write_bytes(to_csv(to_frame(before)))
    assert same(check(to_dataset(read_table(tmp_path / "data.csv"))).studies, check(before).studies)


def test_the_template_has_the_columns_but_the_grid_hides_them_while_they_are_empty():
    sheet = pd.read_excel(io.BytesIO(template()), dtype=str, engine="openpyxl").fillna("")
    assert {*CELL_COUNTS, "same_people"} <= set(sheet)

    def shown(added=()):
        table = tables.from_columns(sheet.to_dict("list"))
        return [name for name in GridOrder.of(table, 0, added).columns if name in CELL_COUNTS]

    assert (shown(), shown(["n_post_control"])) == ([], ["n_post_control"])
    sheet.loc[0, "n_pre_control"] = "45"
    assert shown() == ["n_pre_control"]


def entry(*arms, **more):
    def arm(before, after, mean):
        cells = (TypedCell("pre", "se", (mean, "2")), TypedCell("post", "se", ("40", "2")))
        return TypedArm("treatment", after, cells, n_pre=before)

    return Entry("A", "pp", tuple(arm(*each) for each in arms), **more)


def test_the_form_converts_and_merges_each_cell_by_its_own_n():
    (study,) = check(convert(entry(("100", "25", "50")))).studies
    assert (study.treatment.size("pre"), study.treatment.pre.sd, study.treatment.post.sd) == (100, 20, 10)
    (merged,) = check(convert(entry(("90", "25", "50"), ("10", "10", "60")))).studies
    assert (merged.treatment.size("pre"), merged.treatment.n, merged.treatment.pre.mean) == (100, 35, 51)


def test_the_form_asks_whether_a_group_that_grew_is_the_same_people():
    with refused("same_people_unclear"):
        convert(entry(("25", "100", "50")))
    typed = entry(("25", "100", "50"), same_people=False)
    table = convert(typed)
    assert study_entry.up_to_date(table, typed) == typed
    start = AdditionalRow(table, check(table).studies[0], "follow_up").start()
    assert (start.same_people, start.arms[0].n_pre, start.arms[0].n) == (False, "25", "")
