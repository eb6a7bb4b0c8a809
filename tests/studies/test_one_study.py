"""Rows of one study: values typed once, names spelt twice, rescaled copies, and numbers that rows share."""

import pandas as pd
import pytest

from metadid_core import meta_did
from metadid_core.importing import to_dataset, to_frame
from metadid_core.model import Settings, grouping
from metadid_core.results import risk_of_bias, subgroup_effects
from metadid_core.review import edits
from metadid_core.studies import (
    MEANS,
    Dataset,
    Entry,
    Table,
    TypedArm,
    TypedCell,
    check,
    columns,
    find_warnings,
    tables,
)
from pages.data import study_entry
from pages.data.remedies import remedies
from pages.data.study_entry import convert
from tests.problems import refused
from tests.tables import fault

CELLS = "n_control mean_pre_control sd_pre_control mean_post_control sd_post_control"
COLUMNS = f"study_id arm measure follow_up {CELLS} {CELLS.replace('control', 'treatment')}".split()
ROWS = (
    "Ash,CBT,PHQ,8,40,15.2,5.1,13.1,5.3,41,15.4,4.9,10.2,5.2",
    "Ash,Yoga,PHQ,8,40,15.2,5.1,13.1,5.3,38,14.9,5.5,11.7,5.6",
    "Ash,CBT,PHQ,26,40,15.2,5.1,12.4,5.7,41,15.4,4.9,10.9,5.4",
    "Ash,Yoga,BDI,8,40,28.3,9.1,24.6,9.4,38,27.5,8.7,22.0,9.9",
    "Birch,,PHQ,8,40,15.2,5.1,12.2,4.4,44,15.0,5.0,9.1,4.1",
)


def typed(rows=ROWS, **more):
    columns = tables.by_column(Table(tuple(COLUMNS), tuple(tuple(row.split(",")) for row in rows)))
    return Dataset(tables.from_columns(columns | more))


def control_groups(data):
    return len(set(grouping.group_rows(check(data).studies, Settings()).people[:, 0]))


def hinted(data):
    return [hint.code for hint in find_warnings(check(data).studies, "smd")]


def test_subgroups_are_right_when_their_column_is_typed_on_each_first_row():
    fit = meta_did(fault("multi_first_row_only"), scale="smd", engine="live")
    found = {group.name: group.effect.value for group in subgroup_effects(fit, "format").groups}
    assert found == pytest.approx({"Group": -0.3, "Individual": -0.8}, abs=0.05)
    assert any("Blank cells under “format”" in note for note in fit.notes)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["", "a", "", "", ""], ["a", "a", "a", "a", ""]),
        (["10", "20", "", "", ""], ["10", "20", "10", "20", ""]),
        (["points", "", "", "score", ""], ["points", "", "points", "score", ""]),
        (["a", "NA", "", "", "b"], ["a", "NA", "a", "NA", "b"]),
    ],
)
def test_a_blank_takes_the_value_typed_once_for_its_study_arm_or_measure(cells, expected):
    assert check(typed(own=cells)).cells["own"] == expected


def test_a_cell_that_says_na_stays_so_in_an_exported_table():
    data = typed(dose=["10", "NR", "", "", "5"])
    assert [row.extras["dose"] for row in check(to_dataset(to_frame(data))).studies] == [
        10,
        None,
        10,
        None,
        5,
    ]


@pytest.mark.parametrize("cells", [["a", "b", ""], ["a", "a", ""]])
def test_a_blank_stays_in_a_column_that_is_typed_row_by_row(cells):
    rows = [ROWS[0].replace(",8,", f",{weeks},") for weeks in (4, 8, 12)]
    assert check(typed(rows, own=cells)).cells["own"] == cells


def test_allocation_and_risk_of_bias_hold_for_a_study_and_direction_for_a_measure():
    data = typed(randomised=["yes", "", "", "", "no"], bias=["-", "", "", "", "+"])
    assert edits.allocations_by_study([data]) == {"Ash": True, "Birch": False}
    fit = meta_did(pd.DataFrame(tables.by_column(data.table)), scale="smd", engine="live")
    assert risk_of_bias.domains(fit.analysis)[0].risks == ("high",) * 4 + ("low",)
    problems = check(typed(direction=["lower", "", "", "", "lower"])).problems
    assert [(problem.row, problem.column) for problem in problems] == [(3, "direction")]


@pytest.mark.parametrize("spelling", ["smith 2020", "Smith, 2020", "Smith (2020)", "SMITH2020"])
def test_a_name_that_is_spelt_in_two_ways_is_asked_about(spelling):
    data = typed(ROWS[:2], study_id=["Smith 2020", spelling])
    with refused("similar_name", "“Smith 2020”"):
        meta_did(pd.DataFrame(tables.by_column(data.table)), engine="live")
    (problem,) = check(data).problems
    mended = check(edits.edit(data, remedies(data, problem)[0].changes).data)
    assert ([study.name for study in mended.studies], mended.problems) == (["Smith 2020"] * 2, ())
    assert check(data).problems_without(["Smith 2020"]) == ()


@pytest.mark.parametrize("names", [["Smith 2020a", "Smith 2020b"], ["Trial 1.1", "Trial 11"], ["N+", "N-"]])
def test_names_that_really_differ_are_not(names):
    assert check(typed(ROWS[:2], study_id=names)).problems == ()


def test_scores_that_are_rescaled_as_a_second_measure_are_pointed_out():
    fit = meta_did(fault("four_trials_rescaled"), scale="smd", engine="live")
    assert sum("another scale" in doubt for doubt in fit.doubts) == 4
    assert "rescaled_copy" not in hinted(to_dataset(fault("multi")))


@pytest.mark.parametrize(("start", "factor"), [(0, 3.7), (100, -1), (-20, 0.9)])
@pytest.mark.parametrize("renamed", [False, True])
def test_a_rescaled_copy_may_be_shifted_reversed_rounded_or_renamed(start, factor, renamed):
    table = fault("four_trials").assign(measure="raw")
    copy = table.head(1).assign(measure="other", **({"study_id": "Again"} if renamed else {}))
    means, sds = (table.columns.intersection(names) for names in (MEANS, columns.SDS))
    copy[means], copy[sds] = (start + factor * copy[means]).round(1), (abs(factor) * copy[sds]).round(1)
    assert hinted(to_dataset(pd.concat([table, copy]))).count("rescaled_copy") == 1


@pytest.mark.parametrize(
    ("cell", "copies"),
    [
        ((0, "mean_post_control"), [1]),
        ((1, "n_control"), [0]),
        ((0, "sd_pre_control"), [1, 2]),
        ((0, "mean_pre_treatment"), [2]),
        ((0, "mean_post_treatment"), []),
        ((4, "mean_pre_control"), []),
    ],
)
def test_a_corrected_number_changes_in_every_row_that_shares_it(cell, copies):
    edited = edits.edit_with_copies(typed(), {cell: "14"})
    assert edited.followed == {(row, cell[1]): "14" for row in copies}
    assert tables.column(edited.data.table, cell[1]).count("14") == 1 + len(copies)
    assert control_groups(edited.data) == control_groups(typed()) == 2


def test_a_control_that_two_named_studies_share_follows_too():
    data = typed(ROWS[:2], study_id=["Ash CBT", "Ash Yoga"])
    assert control_groups(edits.edit_with_copies(data, {(0, "mean_post_control"): "14"}).data) == 1


def test_a_row_that_is_deleted_replaced_or_typed_itself_is_not_followed():
    data, cell = typed(), (0, "mean_post_control")
    assert edits.edit_with_copies(data, edits.deletion(data, [0])).followed == {}
    assert edits.edit_with_copies(data, {cell: "14", (0, "study_id"): "Cedar"}).followed == {}
    assert edits.edit_with_copies(data, {cell: "14", (1, cell[1]): "13.1"}).followed == {}


def test_a_correction_in_the_form_is_followed():
    def entry(arm, control, treated):
        means = {"control": control, "treatment": treated}
        arms = (TypedArm(group, "30", (TypedCell("post", "sd", cell),)) for group, cell in means.items())
        return Entry("Ash", "rct", tuple(arms), arm=arm)

    control = ("20", "4")
    data = edits.appended(
        convert(entry("CBT", control, ("15", "5"))), convert(entry("Yoga", control, ("17", "3")))
    ).data
    old = data.entries[0]
    new = entry("CBT", ("21", "4.5"), ("15", "5"))
    corrected = study_entry.corrected(data, old, new).data
    assert [(s.control.post.mean, s.control.post.sd) for s in check(corrected).studies] == [(21, 4.5)] * 2


def test_controls_that_differ_in_one_number_are_pointed_out():
    assert "nearly_same_control" not in hinted(typed())
    slipped = edits.edit(typed(), {(0, "mean_post_control"): "13.7"}).data
    (hint,) = (
        hint for hint in find_warnings(check(slipped).studies, "smd") if hint.code == "nearly_same_control"
    )
    assert "“control after”" in hint.text


@pytest.mark.parametrize(
    ("name", "scale", "columns"),
    [
        ("rho_once", "smd", ["rho"]),
        ("npre_once", "absolute", ["n_pre_control", "n_pre_treatment"]),
        ("fu_once", "absolute", ["follow_up"]),
    ],
)
def test_a_value_typed_once_gives_the_result_of_typing_it_on_every_row(name, scale, columns):
    once, everywhere = fault(name), fault(name)
    everywhere[columns] = once[columns].ffill()
    short, full = (meta_did(table, scale=scale, engine="live").estimate() for table in (once, everywhere))
    assert short == full


def test_a_measure_typed_on_one_arm_holds_for_the_other():
    data = typed(ROWS[:2], measure=["PHQ", ""])
    assert ([row.measure for row in check(data).studies], control_groups(data)) == (["PHQ", "PHQ"], 1)


@pytest.mark.parametrize(
    "labels", [{"follow_up": ["8", ""]}, {"follow_up": ["8", ""], "measure": ["PHQ", ""]}]
)
def test_a_label_is_not_copied_if_two_rows_would_become_the_same(labels):
    result = check(typed((ROWS[0], ROWS[2]), **labels))
    assert ({name: result.cells[name] for name in labels}, result.problems) == (labels, ())


@pytest.mark.parametrize(
    ("column", "value", "rows"),
    [
        ("rho", "0.6", [0, 1, 2]),
        ("rho_treatment", "0.6", [0, 2]),
        ("n_pre_control", "45", [0, 1, 2]),
        ("n_pre_treatment", "45", [0, 2]),
    ],
)
def test_a_correlation_or_baseline_size_stays_with_its_measure_and_group(column, value, rows):
    cells = check(typed(**{column: [value, "", "", "", ""]})).cells[column]
    assert cells == [value if row in rows else "" for row in range(5)]


def test_a_row_whose_sds_imply_a_correlation_is_not_given_another():
    data = typed(ROWS[:3], rho=["0.6", "", ""], sd_change_treatment=["", "", "4"])
    assert check(data).cells["rho"] == ["0.6", "0.6", ""]


def test_a_change_score_has_no_more_people_than_were_measured_after():
    table = fault("ch_npost")
    plain = table.drop(columns=["n_post_control", "n_post_treatment"]).assign(n_control=25, n_treatment=25)
    found, expected = (meta_did(each, scale="absolute", engine="live").estimate() for each in (table, plain))
    assert found == expected
