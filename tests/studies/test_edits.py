from dataclasses import replace

import pytest

from metadid_core.review import edits
from metadid_core.studies import Dataset, Entry, Table, TypedArm, TypedCell, check
from pages.data import study_entry
from pages.data.remedies import remedies
from pages.data.study_entry import convert
from tests.problems import refused
from tests.studies.samples import CLEAN, RCT, dataset, said, same, studies


def typed(name="New", mean="1.125"):
    cells = (TypedCell("post", "se", (mean, "0.2")),)
    return convert(Entry(name, "rct", (TypedArm("control", "25", cells), TypedArm("treatment", "25", cells))))


def test_a_renamed_study_keeps_its_notes_its_entry_and_its_exclusion():
    before = edits.appended(dataset(CLEAN), typed()).data
    edited = edits.edit(before, {(10, "study_id"): "Renamed", **edits.deletion(before, [0])})
    assert {note.study for note in edited.data.notes} == {"Renamed"}
    assert said(edited.data).startswith("Renamed: control")
    assert edited.data.entries[0].study == "Renamed"
    assert [edited.moved(check(before).ids).get(name) for name in ("S01", "S02", "New")] == [
        None,
        "S02",
        "Renamed",
    ]


def test_a_typed_study_stays_correctable_and_the_form_shows_the_tables_edits():
    data = edits.edit(typed(), {(0, "mean_post_control"): "7", (0, "sd_post_control"): "3"}).data
    assert "then edited" in said(data)
    (entry,) = data.entries
    shown = study_entry.up_to_date(data, entry)
    assert shown.arms[0].cells[0].values == ("7", "0.2")
    assert study_entry.edits_beyond(data, entry) == {"sd_post_control": "3"}

    (renamed,) = check(study_entry.corrected(data, entry, replace(shown, study="Other")).data).studies
    assert (renamed.id, renamed.control.post.mean, renamed.control.post.sd) == ("Other", 7, 3)
    larger = replace(shown, arms=(replace(shown.arms[0], n="100"), shown.arms[1]))
    assert check(study_entry.corrected(data, entry, larger).data).studies[0].control.post.sd == 2


def test_a_correction_takes_the_studys_place_and_keeps_its_own_columns():
    data = edits.appended(typed("S00", "5"), dataset(CLEAN)).data
    data = edits.edit(data, {(0, "dose"): "3.4"}).data
    data = study_entry.corrected(data, data.entries[0], typed("S00").entries[0]).data
    study, *others = check(data).studies
    assert (study.id, study.design, study.control.post.sd, study.extras) == ("S00", "rct", 1, {"dose": 3.4})
    assert same(study.control, check(typed()).studies[0].control)
    assert same(tuple(others), studies(CLEAN))
    assert "edited" not in said(data)


def test_a_study_added_under_a_name_in_use_keeps_its_own_notes():
    data = edits.appended(dataset(CLEAN), typed("S03")).data
    assert {note.study for note in data.notes} == {entry.study for entry in data.entries} == {"S03 (row 11)"}


def test_a_typed_study_does_not_disturb_a_table_with_decimal_commas():
    commas = dataset(RCT.replace(",", ";") + "\nA;1.200;44,809;2,5;20;41,125;2,125")
    first, second = check(edits.appended(commas, typed()).data).studies
    assert same(first.control, check(commas).studies[0].control)
    assert (first.control.n, second.control.post.mean) == (1200, 1.125)


def test_the_form_does_not_drop_a_percent_sign():
    with refused("percent_sign"):
        typed(mean="-15%")


def test_a_new_column_goes_by_its_standard_name():
    assert edits.with_column(dataset(CLEAN), " Randomized").table.columns[-1] == "randomised"


def mended(text, label):
    data = dataset(text)
    (remedy,) = (
        remedy for remedy in remedies(data, check(data).problems[0]) if remedy.label.startswith(label)
    )
    result = check(edits.edit(data, remedy.changes).data)
    assert not result.problems
    return result.studies


@pytest.mark.parametrize(
    ("label", "means"), [("It means 1.25", [1.25, 1.1]), ("It means 1250", [1250, 1100])]
)
def test_one_answer_settles_every_number_in_doubt(label, means):
    (study,) = mended(f'{RCT}\nA,20,"1,250",3,20,"1,100",3', label)
    assert [study.control.post.mean, study.treatment.post.mean] == means


def test_remedies_for_a_repeated_name():
    twice = CLEAN.replace("S04", "S03")
    assert [study.id for study in mended(twice, "Number")[2:4]] == ["S03", "S03 (2)"]
    assert len(mended(twice, "Delete")) == 9


def test_a_pair_in_one_cell_is_split_as_the_user_says():
    pair = f"{RCT}\nA,25,10.5 (2),,20,8.5,3"
    assert [mended(pair, f"2 is the {kind}")[0].control.post.sd for kind in ("SD", "SE")] == [2, 10]


def test_a_study_with_a_gap_can_take_a_lesser_design():
    assert mended(CLEAN.replace("15.239", ""), "Use it as post-only")[2].design == "rct"


def test_a_design_column_that_means_something_else_is_cleared_at_once():
    assert same(mended(CLEAN.replace(",did,", ",parallel,"), "Infer"), studies(CLEAN))


def test_reported_effects_get_their_scale_at_once():
    found = mended("study,design,yi,vi\nA,rct,0.5,0.04\nB,did,0.2,0.09", "Standardised in all 2")
    assert [study.reported.scale for study in found] == ["smd", "smd"]


def test_a_name_of_spaces_is_missing_and_not_a_repeat():
    data = Dataset(Table(("study_id", "direction"), ((" ", "NR"),)))
    assert [remedies(data, problem) for problem in check(data).problems] == [[], []]
