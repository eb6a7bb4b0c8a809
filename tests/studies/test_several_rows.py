"""Studies with several arms, measures or follow-ups, and cluster and crossover trials."""

import json
import math

import pandas as pd
import pytest
from pytest import approx

from metadid_core.importing import load_files, to_dataset
from metadid_core.model import Analysis, find_problems, with_requested_settings
from metadid_core.review import OutcomeAnalysis, Review, edits, saved
from metadid_core.studies import Dataset, Note, Table, check, find_warnings
from pages.data.remedies import remedies
from tests.importing.sheets import doubted, imported, opened
from tests.studies.samples import RCT, checked, dataset, places, said, studies
from tests.tables import literature, live

DID = (
    "n_control,mean_pre_control,sd_pre_control,mean_post_control,sd_post_control,"
    "n_treatment,mean_pre_treatment,sd_pre_treatment,mean_post_treatment,sd_post_treatment"
)


def table(headings, *rows):
    """Each row's own cells, and then results that no other row has."""
    lines = (
        f"{row},30,20.5,4.1,{19 + at / 100},4.2,30,20.7,4.3,{15 + at / 100},4.4"
        for at, row in enumerate(rows)
    )
    return "\n".join([f"study_id,{headings},{DID}", *lines])


HOYER = ("Hoyer,relaxation,PSWQ,15", "Hoyer,exposure,PSWQ,15", "Hoyer,Relaxation ,HAMA,6 months")
OTHERS = ("Ost,cbt,PSWQ,8", "Ost,cbt,PSWQ,52", "Wells,mct,PSWQ,12")
LABELS = "arm,measure,follow_up"


def test_an_id_names_what_differs_within_the_study_whatever_the_order():
    ids = checked(table(LABELS, *HOYER, *OTHERS)).ids
    assert ids == (
        "Hoyer (Relaxation, PSWQ, 15 weeks)",
        "Hoyer (exposure, PSWQ, 15 weeks)",
        "Hoyer (Relaxation, HAMA, 26 weeks)",
        "Ost (8 weeks)",
        "Ost (52 weeks)",
        "Wells",
    )
    assert checked(table(LABELS, *OTHERS[::-1], *HOYER[::-1])).ids == ids[::-1]
    assert checked(table("arm", "A,", "A,cbt")).ids == ("A (arm not stated)", "A (cbt)")


def test_the_labels_are_read_and_stay_covariates():
    row = studies(table(LABELS, *HOYER))[2]
    assert (row.name, row.arm, row.measure, row.follow_up) == ("Hoyer", "Relaxation", "HAMA", 26)
    assert row.extras == {"arm": "Relaxation", "measure": "HAMA", "follow_up": 26}


@pytest.mark.parametrize(("name", "left"), [("Hoyer", 3), ("Ost (8 weeks)", 5), ("Wells", 5)])
def test_a_studys_name_leaves_out_all_its_rows_and_an_id_one(name, left):
    analysis = with_requested_settings(Analysis(dataset(table(LABELS, *HOYER, *OTHERS))), {"exclude": [name]})
    assert len(analysis.studies) == left
    assert name not in {called for row in analysis.studies for called in (row.id, row.name)}


def test_ticks_and_notes_follow_a_row_whose_study_gains_or_loses_another():
    data = Dataset(dataset(table("arm", "A,cbt", "B,cbt")).table, notes=(Note("A: checked.", "A"),))
    work = OutcomeAnalysis(Analysis(data).with_settings(exclude=["A"])).with_reason(["A"], "Too short")
    work = work.with_more(dataset(table("arm", "A,yoga")))
    assert (work.settings.exclude, work.reasons) == (("A (cbt)",), (("A (cbt)", "Too short"),))
    data = work.analysis.data
    assert data.notes == (Note("A (cbt): checked.", "A (cbt)"),)
    edited = edits.edit(data, edits.deletion(data, [2]))
    work = work.with_data(edited.data, edited.moved(check(data).ids))
    assert (work.settings.exclude, edited.data.notes) == (("A",), (Note("A: checked.", "A"),))


def test_numbering_the_repeats_breaks_up_no_other_study():
    data = dataset(table(LABELS, *OTHERS, OTHERS[2]))
    numbering = remedies(data, check(data).problems[0])[0]
    assert numbering.changes == {(3, "study_id"): "Wells (2)"}


def test_case_spaces_and_units_tell_no_rows_apart():
    result = checked(table(LABELS, "A,Group CBT,BDI,52", "A,groupcbt,bdi,1 year", "A,yoga,BDI,52"))
    assert [(problem.row, problem.column) for problem in result.problems] == [
        (0, "study_id"),
        (1, "study_id"),
    ]
    assert not result.problems_without([result.ids[1]])


@pytest.mark.parametrize(
    ("heading", "cell", "weeks"),
    [
        ("follow_up", "12 weeks", 12),
        ("follow_up", "3 mo", 13),
        ("follow_up", "1 year", 52),
        ("follow_up", "Week 8", 8),
        ("follow_up", "14-day", 2),
        ("follow_up", "NR", None),
        ("Follow-up", "10", 10),
        ("Follow-up (months)", "1.5", 6.5),
        ("Follow-up (months)", "6 weeks", 6),
        ("Years of follow-up", "2", 104),
    ],
)
def test_a_follow_up_becomes_weeks(heading, cell, weeks):
    result = checked(table(heading, f"A,{cell}"))
    assert (result.studies[0].follow_up, result.studies[0].extras) == (weeks, {"follow_up": weeks})
    assert ("read as weeks" in said(result)) == (heading == "Follow-up")


@pytest.mark.parametrize(
    ("heading", "cell"), [("Follow-up (%)", "85"), ("Lost to follow-up", "4"), ("Follow-up", "yes")]
)
def test_a_column_that_gives_no_time_is_the_users_own(heading, cell):
    (study,) = studies(table(heading, f"A,{cell}"))
    assert (study.follow_up, list(study.extras)) == (None, [heading])


def test_clusters_and_crossovers_under_everyday_headings():
    headings = "Control clusters,Number of clusters treatment,ICC,Cross-over,randomised"
    a, b, c = studies(table(headings, "A,5,6,0.05,no,", "B,,,,yes,", "C,,,,yes,no"))
    assert (a.control.clusters, a.treatment.clusters, a.icc, a.extras) == (5, 6, 0.05, {})
    assert [(s.crossover, s.randomised) for s in (a, b, c)] == [(False, None), (True, True), (True, False)]


@pytest.mark.parametrize(
    ("headings", "cells", "code"),
    [
        ("clusters_control", "0", "out_of_range"),
        ("clusters_control", "2.5", "out_of_range"),
        ("clusters_treatment", "31", "too_many_clusters"),
        ("icc,clusters_control", "1,5", "out_of_range"),
        ("icc,clusters_control", "-0.1,5", "out_of_range"),
        ("icc", "0.05", "icc_without_clusters"),
        ("crossover,design", "yes,pp", "crossover_without_control"),
        ("crossover", "perhaps", "unknown_word"),
        ("follow_up", "0", "out_of_range"),
        ("follow_up", "-2 weeks", "out_of_range"),
        ("follow_up", "long-term", "not_a_time"),
    ],
)
def test_an_impossible_value_is_a_named_problem(headings, cells, code):
    result = checked(table(headings, f"A,{cells}"))
    assert places(result) == [("A", headings.split(",")[0])]
    assert result.problems[0].code == code


def test_the_limit_on_rows_that_are_fitted_jointly():
    result = checked(table("follow_up", *(f"A,{week}" for week in range(1, 152))))
    assert places(result) == [("A", None)]
    assert not result.problems_without(["A (1 week)"])
    rows = (f"{'AB'[at % 2]},30,20.5,4.1,30,{15 + at / 100},4.4,arm {at},yes" for at in range(152))
    (problem,) = find_problems(
        Analysis(dataset("\n".join([f"{RCT},arm,randomised", *rows]))).with_settings(allow_no_did=True)
    )
    assert (problem.code, "150 rows" in problem.cause) == ("over_limit", True)


@pytest.mark.parametrize(("second", "controls"), [("A", 40), ("B", 20)])
def test_a_control_of_percent_changes_is_divided_only_between_studies(second, controls):
    first, _ = studies(
        "study_id,arm,change_unit,n_control,mean_change_control,sd_change_control,"
        "n_treatment,mean_change_treatment,sd_change_treatment\n"
        f"A,low,percent,40,-2,10,40,-8,11\n{second},high,percent,40,-2,10,40,-12,12"
    )
    assert first.reported.trend_se == approx(0.1 / math.sqrt(controls))


def test_version_1_keeps_columns_of_these_names_out_of_the_model():
    own = (
        *LABELS.split(","),
        "clusters_control",
        "clusters_treatment",
        "icc",
        "crossover",
        "arm (covariate)",
    )
    lines = table(",".join(own), "A,x,y,post,2,2,7,yes,k", "B,z,y,6,3,3,8,no,l").splitlines()
    header, *rows = (tuple(line.split(",")) for line in lines)
    analysis = Analysis(Dataset(Table(header, tuple(rows)))).with_settings(
        covariates=["icc"], multiplicative_covariates=["arm"]
    )
    document = json.loads(saved.dumps(Review.of(OutcomeAnalysis(analysis)))) | {"version": 1}
    (work,) = saved.loads(json.dumps(document).encode()).outcomes
    assert work.settings.covariates == ("icc (covariate)",)
    assert work.settings.multiplicative_covariates == ("arm (covariate) (covariate)",)
    a, _ = work.analysis.studies
    assert (a.arm, a.measure, a.follow_up, a.icc, a.crossover) == ("", "", None, None, False)
    assert math.isnan(a.control.clusters)
    assert list(a.extras.values()) == ["x", "y", "post", 2, 2, 7, "yes", "k"]


def test_one_studys_rows_are_no_repeats_and_share_a_hint():
    # The two arms share their control exactly, and no row is nearly a copy of another.
    text = table(LABELS, *HOYER).replace("19.01", "19.0").replace("15.01", "16.3").replace("19.02", "18.1")
    assert find_warnings(studies(text), "absolute") == ()
    (hint,) = find_warnings(studies(text.replace(",30,20.7", ",3,20.7")), "absolute")
    assert (hint.code, len(hint.studies)) == ("tiny_group", 3)


@pytest.mark.parametrize("headings", [LABELS, "Arm,Instrument,Follow-up (weeks)"])
def test_a_real_table_of_rows_is_imported_whole_and_unasked(shared, headings):
    path = shared / "real" / "metapsy_gad_rows.csv"
    text = path.read_text().replace(LABELS, headings, 1)
    work = opened(text.encode())
    assert doubted(work) == []
    assert imported(work).ids == checked(text).ids == check(load_files([path])).ids
    assert len(imported(work).studies) == 120


def people(**labels):
    rows = [
        {"study_id": "A", "subject_id": person, "group": group, "time": time, "value": person * (2 + at) % 7}
        | {name: label(person, group, time) for name, label in labels.items()}
        for group in ("control", "treatment")
        for person in range(6)
        for at, time in enumerate(("pre", "post"))
    ]
    return to_dataset(individual_data=pd.DataFrame(rows))


def test_peoples_values_keep_their_one_arm_and_follow_up():
    data = people(
        arm=lambda _, group, __: "cbt" if group == "treatment" else "waiting",
        follow_up=lambda _, __, time: 12 * (time == "post"),
    )
    (study,) = check(data).studies
    assert (study.arm, study.follow_up, study.treatment.n) == ("cbt", 12, 6)


@pytest.mark.parametrize("column", LABELS.split(","))
def test_peoples_values_are_not_pooled_across_several(column):
    def label(person, group, _):
        return "" if (column, group) == ("arm", "control") else 4 + person % 2

    assert [row.treatment.n for row in check(people(**{column: label})).studies] == [3, 3]


def test_an_instrument_that_tells_no_rows_apart_stays_a_column_of_the_users_own():
    table = literature((6, 0, 0, 0)).assign(instrument=["BDI", "PHQ-9"] * 3)
    assert "beta_cov[instrument=PHQ-9]" in live(table, covariates="instrument").parameters
