"""Sheets that an earlier import read wrongly, each with its right result. The studies are invented."""

import json
import math
import re

import pytest
from pytest import approx

from metadid_core import meta_did, read_table
from metadid_core.cli import main
from metadid_core.importing import to_frame
from metadid_core.studies import DataError, tables
from tests.importing.sheets import doubted, imported, mapped, opened, outcomes, pooled
from tests.studies.samples import FAULTS, RCT, said

GLUCOSE = {"Fasting glucose": {"to": "mg/dL", "factors": {"mmol/L": 18}}}
NO = {"randomised": "no"}
ZEROS, WORDS = {"choices": {"zeros": "missing"}}, {"choices": {"words": "missing"}}
CHANGES = {
    "roles": {"m_d": "mean", "sd_d": "sd"},
    "fields": {"m_d": {"time": "change"}, "sd_d": {"time": "change"}},
}


def estimate(data, scale="absolute", randomised="yes", **settings):
    frame = to_frame(data)
    frame = frame if "randomised" in frame else frame.assign(randomised=randomised)
    frame.attrs["covariates"] = list(frame.columns)
    settings |= {"measures_share_unit": True} if scale == "absolute" else {}
    found = meta_did(frame, scale=scale, engine="live", leave_out_incomplete=True, **settings).estimate()
    return found.value, found.lower, found.upper


@pytest.mark.parametrize(
    ("name", "doubts", "corrections", "settings", "right", "within"),
    [
        ("sign_flag.csv", ["Invert_NoInvert"], {}, {"scale": "smd"}, (0.57, 0.11, 1.03), 0.05),
        ("sem_flag.csv", ["SEM?"], {"units": GLUCOSE}, {"outcome": "Weight"}, (-3.7, -8.0, 0.5), 0.2),
        ("sem_flag_tick.csv", ["SEM?"], {}, {"scale": "smd"}, (-0.67,), 0.03),
        ("change_columns.csv", ["m_d"], CHANGES, NO, (1.15, 0.29, 2.05), 0.02),
        ("cohort_controls.csv", ["group"], {}, NO, (2.90, 1.72, 4.10), 0.02),
        ("arm_descriptor.csv", ["Position (%)"], {}, NO, (0.59, -0.30, 1.48), 0.02),
        ("effect_se.csv", [], {"roles": {"yi_gain": "ignored"}}, NO, (2.46, 0.90, 4.02), 0.02),
        (
            "outcomes_corrected.xlsx",
            ["SEM?"],
            {"units": GLUCOSE},
            {"outcome": "Fasting glucose"},
            (-19.7,),
            0.3,
        ),
        ("people_dropouts_as_zero.csv", ["zeros"], ZEROS, NO, (-8.2,), 0.05),
        ("half_read.csv", ["nx"], {}, {}, (-12.09,), 0.02),
        ("no_study_column.csv", ["design"], {}, {"scale": "smd"}, (0.29,), 0.01),
        ("needless_questions.csv", [], {}, {"scale": "smd"}, (0.51,), 0.02),
    ],
)
def test_one_confirmation_gives_the_right_estimate(name, doubts, corrections, settings, right, within):
    assert doubted(opened(name)) == doubts
    imported(draft := mapped(name, **corrections))
    assert estimate(draft.result.data, **settings)[: len(right)] == approx(right, abs=within)


def test_headings_with_numbered_visits_and_a_bar_for_the_mean():
    assert doubted(opened("no_suggestion.csv")) == ["t1/x̄/armYOGA"]
    assert pooled(imported(mapped("no_suggestion.csv")).studies) == approx(-7.06, abs=0.006)


def test_each_cohort_keeps_its_own_control():
    rows = {study.id: study.control.n for study in imported(mapped("cohort_controls.csv")).studies}
    assert (len(rows), rows["Brisco 2013 (W)"], rows["Brisco 2013 (M)"]) == (6, 33, 41)
    assert doubted(mapped("cohort_controls.csv", roles={"group": "ignored"})) == ["repeated_rows"]


def test_a_control_that_is_typed_once_is_shared_after_one_confirmation():
    assert doubted(opened("control_typed_once.csv")) == ["blank_controls"]
    shared, apart = (
        imported(mapped("control_typed_once.csv", choices={"blank_controls": option})).studies
        for option in ("share", "uncontrolled")
    )
    assert [(study.design, study.control.n) for study in shared[:4]] == [("did", 27)] * 2 + [("did", 49)] * 2
    assert [study.design for study in apart[:4]] == ["did", "pp"] * 2


def test_a_column_that_describes_the_arms_does_not_part_them_from_their_controls():
    assert [study.design for study in imported(mapped("arm_descriptor.csv")).studies] == ["did"] * 18


def test_every_row_of_the_file_is_accounted_for():
    draft = mapped("bi_ai_columns.csv")
    assert draft.tally() == ["**9 of the sheet's 9 rows** are used.", "**Complete studies:** 4 of 9"]
    assert draft.faulty == [f"Reef {number}" for number in range(1, 6)]


def test_the_n_before_treatment_counts():
    text = (FAULTS / "n_before.csv").read_text()
    everyday = re.sub(r"\bn_pre_", "N baseline ", text)
    assert tables.records(opened(everyday).result.data.table) == tables.records(
        opened(text).result.data.table
    )
    draft = mapped(everyday, constants={"same_people": "no"})
    first = imported(draft).studies[0]
    cells = [
        (getattr(arm, time), arm.size(time))
        for arm in (first.treatment, first.control)
        for time in ("pre", "post")
    ]
    assert math.sqrt(sum(cell.sd**2 / n for cell, n in cells)) == approx(2.52, abs=0.005)
    _, lower, upper = estimate(draft.result.data)
    assert (upper - lower) / (2 * 1.96) >= 0.99


def test_a_unit_of_measurement_is_no_outcome_and_is_converted():
    found = outcomes(mapped("unit_of_measurement.xlsx", units=GLUCOSE))
    assert list(found) == ["Fasting glucose", "Weight", "Systolic BP"]
    assert found["Fasting glucose"].studies[1].treatment.pre.mean == approx(7.9 * 18)


def test_a_corrected_cell_is_converted_with_its_row():
    draft = mapped("bad_cell_in_converted_row.xlsx", units=GLUCOSE)
    ((row, column),) = draft.result.faulty_cells
    draft = draft.with_correction(row, column, "6.8")
    assert outcomes(draft)["Fasting glucose"].studies[1].treatment.post.mean == approx(6.8 * 18)
    assert estimate(draft.result.data, outcome="Fasting glucose")[0] == approx(-17.4, abs=0.3)


def test_people_give_a_row_for_each_arm_and_visit():
    arms = imported(mapped("people_three_arms.csv")).studies
    assert [(row.arm, row.treatment.n, row.control.n) for row in arms] == [
        ("Low dose", 10, 10),
        ("High dose", 10, 10),
    ]
    visits = imported(opened("people_three_visits.csv")).studies
    assert [row.follow_up for row in visits] == [6, 12]


def test_people_with_weeks_in_their_headings_are_one_trial():
    (study,) = imported(mapped("people_weeks.csv", **WORDS)).studies
    (plain,) = imported(mapped("people.csv", **WORDS)).studies
    assert (study.follow_up, study.control.post) == (12, plain.control.post)
    assert repr(study.treatment) == repr(plain.treatment)  # since its missing values are NaN


def test_columns_that_are_typed_on_each_studys_first_row_reach_every_outcome():
    assert doubted(opened("arm_and_time.xlsx")) == ["Group"]
    for found in outcomes(mapped("arm_and_time.xlsx")).values():
        assert (found.studies[0].extras["Country"], found.studies[0].randomised) == ("NZ", True)
        assert all(study.extras["Country"] and study.randomised is not None for study in found.studies)


def test_a_reviews_means_are_final_values_unless_the_user_says_otherwise():
    name = "footnote-data-rows.csv"
    assert {study.design for study in mapped(name).studies} == {"rct"}
    assert "mean_change_control" not in read_table(FAULTS / name)
    changed = outcomes(mapped(name, values={"Possible changes": {"Cognition": "change"}}))
    assert [study.design for study in changed["Cognition"].studies] == ["rct", "rct", "did_change"]


def test_randomisation_is_proposed_from_a_rob_2_column():
    heading, *rows = (FAULTS / "footnote-data-rows.csv").read_text().splitlines()[:3]
    column = "Bias arising from the randomization process (judgement)"
    text = f"{heading},{column}\n{rows[0]},Low risk\n{rows[1]},Some concerns"
    assert doubted(opened(text)) == [column]
    assert [study.randomised for study in imported(mapped(text)).studies] == [True, None]


def test_many_incomplete_rows_are_one_problem_and_can_be_left_out(tmp_path, capsys):
    rows = [
        f"S{at},20,10.{at},{2 if at < 5 else ''},21,8.{at},{3 if at < 5 else ''},yes" for at in range(405)
    ]
    (file := tmp_path / "table.csv").write_text("\n".join([f"{RCT},randomised", *rows]))
    with pytest.raises(SystemExit, match="2"):
        main(["fit", str(file), "--engine", "live"])
    _, problem, perhaps_unread, way_out = capsys.readouterr().err.splitlines()
    assert "metadid map" in perhaps_unread
    assert ("400 rows (S5, S6" in problem, "--leave-out-incomplete" in way_out) == (True, True)
    main(["fit", str(file), "--engine", "live", "--leave-out-incomplete", "--json"])
    result = json.loads(capsys.readouterr().out)
    assert (result["rows"], "400 incomplete rows were left out" in " ".join(result["notes"])) == (5, True)
    with pytest.raises(DataError) as error:
        meta_did(read_table(file), engine="live")
    assert [each.code for each in error.value.problems] == ["missing_value"] * 800 + ["unread_column"]


def test_the_notes_say_what_was_not_used():
    assert "These columns were not used: “Comments”" in said(
        imported(mapped("arm_and_time.xlsx", keep={"Outcome": ("Pain (WOMAC)",)}))
    )
