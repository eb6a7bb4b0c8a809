"""Changes and effects in %, and outcomes that are measured in %. The studies are invented."""

import pytest
from pytest import approx

from metadid_core import meta_did, read_table
from metadid_core.importing import combine, to_dataset, to_frame
from metadid_core.review import edits
from metadid_core.studies import check, tables
from pages.data.remedies import remedies
from tests.importing.sheets import imported, mapped, opened
from tests.problems import refused
from tests.studies.samples import FAULTS, RCT, checked, dataset, places, said, same, studies

CHANGES = (
    "study_id,mean_pre_control,sd_pre_control,n_control,mean_change_control,sd_change_control,"
    "n_treatment,mean_change_treatment,sd_change_treatment\n"
)
EFFECTS = "study_id,design,effect,effect_se,effect_scale\n"
BODY_FAT = CHANGES + "A,35%,6%,25,-0.5%,3%,25,-2.5%,4%"


@pytest.mark.parametrize(
    ("name", "effect"),
    [("effect_in_percent.csv", -0.13), ("percent_change.csv", -0.187), ("change_in_percent.csv", -0.15)],
)
def test_percentages_pool_as_percentages_and_on_no_other_scale(name, effect):
    frame = read_table(FAULTS / name)
    assert same(check(to_dataset(frame)).studies, imported(opened((FAULTS / name).read_text())).studies)
    assert meta_did(frame, engine="live").estimate().value == approx(effect, abs=0.006)
    for scale in ("absolute", "smd"):
        with refused("other_scale", "scale='relative'"):
            meta_did(frame, engine="live", scale=scale)


def test_percent_changes_are_an_effect_and_a_trend():
    (study,) = studies(CHANGES + "A,170,30,25,-5%,15%,25,-20%,20%")
    reported = study.reported
    assert (reported.effect, reported.effect_se, reported.trend, reported.trend_se) == approx(
        (-0.15, 0.05, -0.05, 0.03)
    )


def test_a_shared_control_counts_once():
    both = studies(CHANGES + "A,170,30,50,-5%,15%,25,-20%,20%\nB,170,30,50,-5%,15%,25,-25%,20%")
    assert [study.reported.trend_se for study in both] == approx([0.03, 0.03])


def test_an_outcome_in_percent_is_not_taken_for_a_percent_change():
    (study,) = studies(CHANGES + "A,7.5%,1.1%,25,-0.1%,0.8%,25,-0.9%,0.9%")
    assert (study.reported, study.treatment.change.mean) == (None, -0.9)
    assert studies(RCT + "\nA,20,7.5%,1%,20,6.9%,1%")[0].control.post.mean == 7.5


@pytest.mark.parametrize(
    "text",
    [BODY_FAT, CHANGES + "A,7.5,1.1,25,-0.5%,0.8%,25,-2.5%,0.9%", CHANGES + "A,,,25,-0.5%,3%,25,-2.5%,4%"],
)
def test_where_both_readings_are_possible_the_user_says_which(text):
    data = dataset(text)
    (problem,) = check(data).problems
    assert places(check(to_dataset(to_frame(data)))) == [("A", "change_unit")]
    percent, points, _ = (
        check(edits.edit(data, remedy.changes).data).studies[0] for remedy in remedies(data, problem)
    )
    assert (percent.reported.effect, points.treatment.change.mean) == approx((-0.02, -2.5))
    assert same(imported(mapped(text, choices={"percent_changes": "percent"})).studies, (percent,))


@pytest.mark.parametrize(
    "text",
    [
        "Study,Group,N,Mean % change,SD\nA,control,25,-5,15\nA,treated,25,-20,20",
        "Study,Group,N,Percent change mean,Percent change SE\nA,control,25,-5,3\nA,treated,25,-20,4",
        "Study,Group,N,Change mean,Change SD\n,,,(%),(%)\nA,control,25,-5,15\nA,treated,25,-20,20",
        "Study,Group,Unit,N,Change mean,Change SD\nA,control,%,25,-5,15\nA,treated,%,25,-20,20",
        "Study,Group,N,Change mean (SD)\nA,control,25,-5% (15%)\nA,treated,25,-20% (20%)",
        "Study,Group,Time,N,Mean,SD\nA,control,Baseline,25,40,9\n"
        "A,control,% change,25,-5,15\nA,treated,% change,25,-20,20",
    ],
)
def test_the_sign_is_kept_through_every_layout(text):
    (study,) = imported(mapped(text, choices={"percent_changes": "percent"})).studies
    assert (study.reported.effect, study.reported.effect_se) == approx((-0.15, 0.05))


def test_percent_changes_beside_all_four_cells_do_not_give_a_correlation():
    header = (
        RCT
        + ",mean_pre_control,sd_pre_control,mean_pre_treatment,sd_pre_treatment"
        + ",mean_change_treatment,sd_change_treatment"
    )
    result = checked(header + "\nA,20,49,8,20,40,8,50,8,50,8,-20%,12%")
    assert (result.studies[0].design, "were not used" in said(result)) == ("did", True)
    assert not result.studies[0].treatment.change.sd > 0


@pytest.mark.parametrize(
    ("text", "column"),
    [
        (EFFECTS + "A,did,-15%,3,relative", "effect_se"),
        (EFFECTS + "A,did,-15,3,relative", "effect"),
        (EFFECTS + "A,did,-15%,3%,smd", "effect_scale"),
        (RCT + "\nA,20,-5%,10%,20,-20%,10%", "mean_post_control"),
        (RCT + "\nA,20,50,10,20,80%,10", "mean_post_treatment"),
        (
            RCT.replace("control", "control (%)").replace("n_control (%)", "n_control")
            + "\nA,20,-5,10,20,-20,10",
            "mean_post_control",
        ),
    ],
)
def test_a_percentage_out_of_place_is_a_problem(text, column):
    assert places(checked(text)) == places(check(to_dataset(to_frame(dataset(text))))) == [("A", column)]


def test_an_effect_gets_its_sign_from_a_heading_a_remedy_or_the_grid():
    data = dataset(EFFECTS + "A,did,-15,3,relative")
    (remedy,) = remedies(data, check(data).problems[0])
    for mended in (
        edits.edit(data, remedy.changes).data,
        edits.edit(data, {(0, "effect"): "−15 %", (0, "effect_se"): "3,0%"}).data,
        dataset("Study,Design,Effect (%),SE of effect (%),Effect measure\nA,did,-15,3,relative"),
    ):
        reported = check(mended).studies[0].reported
        assert (reported.effect, reported.effect_se) == approx((-0.15, 0.03))


def test_the_sign_outlasts_joining_a_table_in_another_style():
    commas = dataset((EFFECTS + "A,did,-15.5%,1.250%,relative").replace(",", ";").replace(".", ","))
    joined = combine([commas, dataset(EFFECTS + "B,did,-0.15,0.02,relative\nC,did,-0.1,0.03,relative")])
    assert tables.records(joined.table)[0]["effect"] == "-15.5%"
    assert check(joined).studies[0].reported.effect_se == approx(0.0125)
