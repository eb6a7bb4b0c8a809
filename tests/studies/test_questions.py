"""What a guess cannot settle is asked in an import, and is a problem elsewhere. The studies are invented."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from pydantic import TypeAdapter
from pytest import approx
from scipy.optimize import minimize_scalar

from metadid_core.reading.load import load_files, read_table, to_dataset, to_frame
from metadid_core.studies.checks import check
from metadid_core.studies.columns import STANDARD
from metadid_core.studies.problems import DataError
from pages.data.conversions import change_sd
from pages.data.wizard.steps import Answers, Import
from pages.data.wizard.understood import examples, sentence
from tests.studies.samples import (
    CLEAN,
    FAULTS,
    RCT,
    asked,
    imported,
    refusal,
    replied,
    same,
    studies,
    workbook,
)

ARMS = "Study,{},N,Baseline mean,Baseline SD,Post mean,Post SD\nA,{},20,30,5,29,5\nA,{},22,31,5,24,5\n"
PAIN = {"Outcome": "only Pain", "Exercise": "treatment", "Yoga": "treatment", "Pilates": "treatment"}
CONTROLS = dict.fromkeys(["No treatment", "Treatment as usual", "No intervention"], "control")


def opened(name):
    return Import.of((FAULTS / name).read_bytes())


def with_column(heading, *cells):
    rows = (f"S{at},20,10.5,2,21,8.{at},3,{cell}" for at, cell in enumerate(cells))
    return "\n".join([f"{RCT},{heading}", *rows])


def contrast(study):
    """A study's mean difference and its variance at face value, with ρ = 0.5 where none is given."""
    effect = variance = 0
    for sign, arm in [(1, study.treatment), (-1, study.control)][: 1 if study.design == "pp" else 2]:
        cell = arm.change if study.design == "did_change" else arm.post
        mean, sd = cell.mean, cell.sd
        if study.design in ("did", "pp"):
            mean, sd = mean - arm.pre.mean, change_sd(arm.pre.sd, sd, 0.5 if np.isnan(arm.rho) else arm.rho)
        effect, variance = effect + sign * mean, variance + sd**2 / arm.n
    return -effect if study.direction == "lower" else effect, variance


def pooled(found):
    """By restricted maximum likelihood."""
    effects, variances = np.array([contrast(study) for study in found]).T

    def deviance(tau2):
        weights = 1 / (variances + tau2)
        residuals = effects - np.average(effects, weights=weights)
        return weights @ residuals**2 - np.log(weights).sum() + np.log(weights.sum())

    return np.average(effects, weights=1 / (variances + minimize_scalar(deviance, bounds=(0, 50)).x))


@pytest.mark.parametrize(
    ("name", "replies", "designs", "difference"),
    [
        ("control_label.csv", CONTROLS, {"did": 6}, -4.99),
        ("arm_column.csv", {"Zorvatin": "treatment", "Melquine": "treatment"}, {"did": 5}, -4.69),
        ("reverse_flag.csv", {"FALSE": "higher", "TRUE": "lower"}, {"did": 6}, 3.28),
        (
            "change_as_post.csv",
            {"treated": "1", "raw": "final", ":change": "change"},
            {"rct": 4, "did_change": 4},
            5.93,
        ),
        ("paired_metafor.csv", {"paired": "2"}, {"pp": 5}, -5.96),
        ("paired_metafor.csv", {"paired": "1"}, {"pp": 5}, 5.96),
    ],
)
def test_a_sheet_waits_for_its_answers_and_then_gives_the_right_studies(name, replies, designs, difference):
    work = opened(name)
    assert (work.ready, len(asked(work))) == (False, len(replies))
    result = imported(work := replied(work, replies))
    assert (Counter(study.design for study in result.studies), result.problems) == (designs, ())
    assert pooled(result.studies) == approx(difference, abs=0.006)
    # As the exported script hands the table back.
    assert same(check(to_dataset(to_frame(work.draft.data))).studies, result.studies)


@pytest.mark.parametrize(
    ("name", "cause", "remedy"),
    [
        ("control_label.csv", "No column is recognised", "dashboard"),
        ("arm_column.csv", "No column is recognised", "dashboard"),
        ("reverse_flag.csv", "reverse_means_pre_post", "column called direction"),
        ("change_as_post.csv", "“type” is “change”", "mean_change_control"),
        ("paired_metafor.csv", "Which came first", "mean_pre_treatment"),
        ("people_999.csv", "Own trial A, row 4, post: “999”", "blank"),
    ],
)
def test_with_nobody_to_ask_a_question_is_a_problem(name, cause, remedy):
    file = FAULTS / name
    for load in (lambda: load_files([file]), lambda: to_dataset(read_table(file))):
        with pytest.raises(DataError, match=f"(?s){cause}.*{remedy}"):
            load()
    with pytest.raises(DataError, match=remedy):
        to_dataset(pd.read_csv(file))


def test_a_table_of_several_outcomes_can_be_read_and_then_filtered():
    frame = read_table(FAULTS / "mixed_outcomes.csv")
    assert len(check(to_dataset(frame[frame["outcome"] == "Fatigue score"])).studies) == 4


@pytest.mark.parametrize("heading", ["Group", "Intervention", "Medication", "Gruppe"])
@pytest.mark.parametrize(
    "control", ["Standard care", "No treatment", "Active control", "None", "C", "Kontrolle"]
)
def test_no_label_but_a_plain_one_is_taken_on_trust(heading, control):
    work = Import.of(ARMS.format(heading, control, "A"))
    (study,) = imported(replied(work, {f":{control}": "control", ":A": "treatment"})).studies
    assert (study.control.n, study.treatment.n) == (20, 22)


def test_plain_labels_need_no_question():
    (study,) = imported(Import.of(ARMS.format("Group", "Control group", "Intervention 1"))).studies
    assert sentence(study) == "A: treated 31 → 24, control 30 → 29"


def test_several_arms_without_a_control_are_asked_about():
    work = Import.of(ARMS.format("Group", "Treatment 1", "Treatment 2"))
    assert [row.treatment.n for row in imported(replied(work, {"control:A": "none"})).studies] == [20, 22]
    assert imported(replied(work, {"control:A": "arm Treatment 1"})).studies[0].control.n == 20


def sides(*names):
    headings = (f"{name} {statistic}" for name in names for statistic in ("N", "mean", "SD"))
    return ",".join(["Study", *headings]) + "\nA" + "".join(f",20,{30 - at},5" for at in range(len(names)))


def test_columns_of_arms_that_are_not_plain():
    work = replied(Import.of(sides("No treatment", "Treatment")), {"sides": "Treatment mean"})
    assert imported(work).studies[0].control.post.mean == 30
    assert "“High mean”" in Import.of(sides("Low", "High", "Placebo")).warnings()[0]


def test_rows_that_nothing_tells_apart_are_not_dropped_unasked():
    work = Import.of("Study,N,Baseline mean,Baseline SD,Post mean,Post SD\nA,20,30,5,29,5\nA,20,30,5,24,5")
    for part in ("arm", "measure"):
        rows = imported(replied(work, {"twins:A": part})).studies
        assert [(getattr(row, part)[-1], row.treatment.post.mean) for row in rows] == [("1", 29), ("2", 24)]


def test_a_label_that_only_might_mean_a_change_is_judged_by_the_numbers():
    text = f"{RCT},kind\nA,20,30,5,20,24,5,usual\nB,20,{{}},5,20,{{}},5,adjusted difference"
    assert (len(asked(Import.of(text.format(-1, -6)))), asked(Import.of(text.format(31, 25)))) == (2, [])


@pytest.mark.parametrize(("plain", "unclear"), [("mean", "mean (reduction)"), ("SD", "SD (SE)")])
def test_brackets_that_change_the_meaning_are_not_passed_over(plain, unclear):
    work = Import.of(sides("Control", "Treated").replace(plain, unclear))
    assert not check(work.draft.data).studies


def test_people_under_labels_that_are_not_plain():
    rows = (f"{arm},{20 + at},{15 + at % 3}" for at, arm in enumerate(["No treatment", "Treatment"] * 4))
    work = replied(Import.of("\n".join(["Group,Baseline,Follow-up", *rows])), {"No treatment": "control"})
    assert imported(work).studies[0].control.pre.mean == 23


def test_merged_cells_keep_their_outcome():
    work = opened("merged_cells.xlsx")
    assert len(work.answered(keep={"Outcome": ("Pain",)}).rows) == 16
    result = imported(replied(work, PAIN))
    assert [study.design for study in result.studies] == ["did", "did", "did", "did", "pp"]
    result = imported(replied(opened("merged_cells_two_outcomes.xlsx"), PAIN))
    assert {study.name for study in result.studies} == {"Adams 2015", "Baker 2018", "Diaz 2021"}


def test_an_outcome_written_once_for_its_rows_is_filled_down():
    text = opened("merged_cells.xlsx").sheet.cells
    blanked = text.mask(text.eq(text.shift()) & text.columns.isin(["Study", "Outcome", "Arm"]), "")
    work = replied(Import.of(blanked.to_csv(index=False)), PAIN)
    merged = replied(opened("merged_cells.xlsx"), PAIN)
    assert list(map(sentence, imported(work).studies)) == list(map(sentence, imported(merged).studies))


def test_outcomes_are_told_apart_under_any_heading_and_without_a_repeated_study():
    text = (FAULTS / "mixed_outcomes.csv").read_text()
    assert asked(Import.of(text.replace("Analysis name", "Zielgröße"))) == ["outcome:Zielgröße"]
    distinct = Import.of(with_column("Outcome", "Pain", "pain", "Sleep", "Sleep"))
    assert imported(replied(distinct, {"Outcome": "only Pain"})).ids == ("S0", "S1")
    pooled_anyway = replied(distinct, {"Outcome": "all"})
    assert len(check(to_dataset(to_frame(pooled_anyway.draft.data))).studies) == 4


@pytest.mark.parametrize(
    ("heading", "one", "other"),
    [
        ("increase_decrease", "increase", "decrease"),
        ("Reversed", "x", ""),
        ("sign", "-1", "1"),
        ("Richtung", "lower better", "higher better"),
        ("direction", "-1", "1"),
        ("Scoring", "Lower scores mean improvement", "Higher scores mean improvement"),
    ],
)
def test_a_flag_of_direction(heading, one, other):
    work = Import.of(with_column(heading, one, other))
    answered = replied(work, {f"{heading}:{one}": "lower", f"{heading}:{other}": "higher"})
    assert [study.direction for study in imported(answered).studies] == ["lower", "higher"]
    assert [study.direction for study in imported(replied(work, {f":{one}": "neither"})).studies] == [
        None
    ] * 2


def test_arms_marked_as_changes_or_percent_changes():
    rows = ["Study,Group,Data,N,Mean,SD", "A,control,CFB,25,-5,10", "A,treated,CFB,25,-20,10"]
    work = Import.of("\n".join(rows))
    assert imported(replied(work, {"CFB": "change"})).studies[0].treatment.change.mean == -20
    assert imported(replied(work, {"CFB": "percent"})).studies[0].reported.effect == approx(-0.15)


@pytest.mark.parametrize(
    "column",
    [
        ("therapy", "behaviour change", "exercise"),
        ("risk of bias", "high", "low"),
        ("instrument (covariate)", "BDI", "HAMD", "BDI", "BDI"),
        ("outcome_type", "self-report", "rated", "rated", "rated"),
        ("percent women", "45%", "60%"),
        ("blinded", "yes", "no"),
        ("duration (weeks)", "12", "99"),
        ("benefit type", "housing", "income"),
        ("r (covariate)", "0.3", "0.4"),
        ("Outcome (covariate)", "Pain", "Sleep"),
    ],
    ids=lambda column: column[0],
)
def test_an_ordinary_covariate_raises_nothing(column):
    text = with_column(*column)
    assert same(imported(Import.of(text)).studies, studies(text))
    assert list(studies(text)[0].extras) == [column[0]]


def test_a_frame_can_say_which_columns_are_covariates():
    frame = pd.DataFrame([line.split(",") for line in with_column("outcome", "a", "b").split("\n")[1:]])
    frame.columns, frame.attrs["covariates"] = [*RCT.split(","), "outcome"], ["outcome"]
    assert check(to_dataset(frame)).extra_columns == ("outcome",)


def test_a_bare_r():
    text = CLEAN.replace(",rho,", ",r,")
    assert "rename the column rho" in refusal(text)
    assert same(imported(replied(Import.of(text), {"r": "yes"})).studies, studies(CLEAN))
    assert all(
        np.isnan(study.treatment.rho) for study in imported(replied(Import.of(text), {"r": "no"})).studies
    )


def test_metafors_paired_columns_with_one_n_only():
    frame = pd.read_csv(FAULTS / "paired_metafor.csv").drop(columns=["n1i", "n2i"])
    study = imported(replied(Import.of(frame.to_csv(index=False)), {"paired": "2"})).studies[0]
    assert (sentence(study), study.treatment.n, study.treatment.rho) == (
        "Rowan 2013: treated 29.4 → 22.3, no control group",
        47,
        0.75,
    )


def test_headings_in_different_units():
    text = "Study,Control N,Control mean (kg),Control SD,Treated N,Treated mean (lb),Treated SD\nA,9,80,9,9,170,20"
    assert (asked(Import.of(text)), "different units" in refusal(text)) == (["units"], True)


def test_a_bad_cell_in_one_of_two_arms_spoils_only_that_arm():
    result = imported(replied(opened("three_arms_one_bad_cell.xlsx"), PAIN))
    assert [row.arm for row in result.studies if row.name == "Baker 2018"] == ["Pilates"]
    assert {problem.row for problem in result.problems} == {1}


def test_one_study_of_each_kind_is_said_back():
    work = replied(opened("control_label.csv"), CONTROLS)
    assert list(map(sentence, examples(imported(work).studies))) == [
        "Nettle 2015: treated 30.4 → 24.1, control 30.6 → 31.1"
    ]


def test_the_answers_and_the_file_give_the_import_again():
    arms = replied(opened("three_arms_one_bad_cell.xlsx"), PAIN)
    arms = arms.answered(keep={"Outcome": ("Pain",)}, drop=(("Study", "Chen"),))
    rows = [line.split(",") for line in CLEAN.splitlines()]
    adapter = TypeAdapter(Answers)
    for work in (
        arms,
        Import.of(workbook(Pain=rows, Sleep=rows[:3]), Answers(sheet="Sleep")),
        Import.of(CLEAN.replace("S01", "Dvořák").encode("cp1250"), Answers(encoding="cp1250")),
    ):
        again = Import.of(work.content, adapter.validate_json(adapter.dump_json(work.answers)))
        assert (again.answers, again.draft, again.ready) == (work.answers, work.draft, True)
    assert again.accented() == ["“Dvořák”"]


@pytest.mark.parametrize("heading", [name for name in STANDARD if name not in RCT.split(",")])
@pytest.mark.parametrize("last", ["S2", "Total"])
def test_a_frame_under_our_own_headings_is_read_as_it_is_beside_another_column(heading, last):
    frame = pd.DataFrame(
        [[name, 20, 10.5, 2, 21, 8.125, 3] for name in (" S0", "S1 ", last)], columns=RCT.split(",")
    )
    frame[heading] = ["higher", "lower", "higher"] if heading == "direction" else [0.5, None, "1,5"]
    own, wider = to_dataset(frame), to_dataset(frame.assign(source="a paper"))
    assert own.table.rows == tuple(row[:-1] for row in wider.table.rows)
    assert (own.table.columns, own.notes) == (wider.table.columns[:-1], wider.notes)
    assert [row[0] for row in own.table.rows] == ["S0", "S1", "S2"][: 3 if last == "S2" else 2]
