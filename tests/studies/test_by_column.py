"""Conversions that a column of the sheet calls for. The studies are invented, but for those of nmn.csv."""

import math

import pytest
from pydantic import TypeAdapter
from pytest import approx

from metadid_core.studies.checks import check
from metadid_core.work.splitting import split
from pages.data.wizard.steps import Answers, Import
from tests.studies.samples import RCT, asked, checked, imported, refusal, replied, said

EITHER = "Study,Control n,Control mean,Control dispersion,Treatment n,Treatment mean,Treatment dispersion"


def sds(result):
    return [sd for study in result.studies for sd in (study.control.post.sd, study.treatment.post.sd)]


def test_a_plain_flag_says_which_rows_hold_standard_errors():
    sheet = f"{EITHER},Kind\nA,16,10,2,25,8,3,SD\nB,16,10,0.5,25,8,0.4,SEM\nC,9,10,1,9,8,1,s.e.\n"
    for result in (imported(Import.of(sheet)), checked(sheet)):
        assert sds(result) == approx([2, 3, 2, 2, 3, 3])
        assert "Where Kind is “SEM”, the spreads were read as standard errors." in said(result)


def test_a_flag_that_is_blank_or_names_something_else_is_asked_about():
    sheet = f"{EITHER},Kind\nA,16,10,2,25,8,3,SD\nB,16,10,0.5,25,8,0.4,\nC,9,10,1,9,8,1,IQR\n"
    assert asked(Import.of(sheet)) == ["spread:Kind:", "spread:Kind:IQR"]
    assert sds(imported(replied(Import.of(sheet), {"Kind:": "se", "IQR": "out"}))) == approx([2, 3, 2, 2])


def test_a_dispersion_without_a_flag_is_never_taken_for_an_sd():
    sheet = f"{EITHER}\nA,16,10,0.5,25,8,0.4\n"
    assert "Control dispersion" in refusal(sheet)
    assert sds(imported(replied(Import.of(sheet), {"dispersions": "se"}))) == approx([2, 2])


def test_each_arm_may_have_its_own_flag():
    sheet = (
        f"{EITHER.replace('dispersion', 'SD/SEM')},Control kind,Treatment kind\nA,16,10,2,25,8,0.6,SD,SE\n"
    )
    assert sds(imported(Import.of(sheet))) == approx([2, 3])


def test_a_flag_tells_the_second_number_of_a_cell():
    sheet = "Study,Control n,Control mean,Treatment n,Treatment mean,Kind\n"
    sheet += "A,16,10 (2),25,8 (3),SD\nB,7,10 (1),7,8 (2),SEM\n"
    assert sds(imported(Import.of(sheet))) == approx([2, 3, math.sqrt(7), 2 * math.sqrt(7)])


def outcomes(work):
    assert work.ready, (asked(work), work.draft.obstacles)
    return {part.name: check(part.data) for part in split(work.draft.data)}


def test_units_are_asked_about_only_where_an_outcome_has_several():
    rows = [
        "A,9,10,2,9,8,3,Weight,kg",
        "B,9,20,4,9,16,6,Weight,lb",
        "A,9,5,1,9,4,1,Insulin,µU/mL",
        "B,9,6,1,9,4,1,Insulin,uU/ml",
    ]
    work = Import.of("\n".join([f"{RCT},outcome,unit", *rows])).replying("outcome:outcome", "each")
    assert asked(work) == ["unit:Weight:unit"]
    assert sds(outcomes(replied(work, {"unit": "own"}))["Weight"]) == [2, 3, 4, 6]
    work = replied(work, {"unit": "as kg"})
    assert not any(replied(work, {"lb": factor}).ready for factor in ("", "0", "-2", "half"))
    weight, insulin = outcomes(replied(work, {"lb": "0.4536"})).values()
    assert sds(weight) == approx([2, 3, 1.8144, 2.7216])
    assert "the results of B were multiplied by 0.4536, from “lb” to “kg”" in said(weight)
    assert (sds(insulin), "multiplied" in said(insulin)) == ([1, 1, 1, 1], False)


def test_the_triglycerides_of_a_real_review_agree_with_a_calculation_by_hand(shared):
    work = Import.of((shared / "sheets" / "nmn.csv").read_bytes()).keeping(0, "outcome", ["TG"])
    work = replied(replied(work, {":unit": "as mg/dL", "Crossover RCT": "yes"}), {"mmol/L": "88.57"})
    found = {study.id: study for study in imported(work).studies}
    by_hand = {  # The treated arm's mean and SD before and after, then the control's after.
        "Yoshino_2021": [130, 75.717, 117, 54.083, 120, 72.746],  # SEM × √13, and × √12
        "Huang_2022": [177.1, 41.2, 165.4, 42.2, 183.1, 46.1],
        "Katayoshi_2023": [102, 66, 85, 30, 90, 52],
        "Morifuji_2024": [120.455, 46.056, 116.912, 46.942, 116.912, 56.685],  # × 88.57
        "Dollerup_2018": [132.855, 79.219, 115.141, 39.610, 141.712, 79.219],  # SEM × √20 × 88.57
        "Conze_2019": [117.798, 57.571, 122.227, 61.113, 138.169, 84.142],
        "Remie_2020": [math.nan, math.nan, 144.369, 121.351, 139.055, 111.770],  # SEM × √13 × 88.57
    }
    assert [name for name, study in found.items() if study.crossover] == ["Remie_2020"]
    assert found.keys() == by_hand.keys()
    for name, study in found.items():
        cells = (study.treatment.pre, study.treatment.post, study.control.post)
        assert [x for cell in cells for x in (cell.mean, cell.sd)] == approx(
            by_hand[name], abs=1e-3, nan_ok=True
        )


ARMS = "Study,Group,N,{}\nA,Treatment,16,{}\nA,Control,16,{}\n"


@pytest.mark.parametrize(
    "parts",
    [
        ("Mean,95% CI lower,95% CI upper", "8,7,9", "-1,-3,1"),
        ("Mean,95% CI", "8,7 to 9", '-1,"(−3, 1)"'),
        ("Mean (95% CI)", "8 (7-9)", "-1 [-3; 1]"),
        ("Mean,SD,Lower 95% CI,Upper 95% CI", "8,,7,9", "-1,3.75332,-9,7"),
    ],
)
def test_an_interval_gives_the_sd_by_students_t(parts):
    result = imported(Import.of(ARMS.format(*parts)))
    assert sds(result) == approx([2 * 4 / 2.13145, 4 / 2.13145], rel=1e-5)  # t with 15 degrees of freedom
    assert [result.studies[0].treatment.post.mean, result.studies[0].control.post.mean] == [8, -1]
    assert "A: an SD was derived from the 95% confidence interval 7 to 9" in said(result)


def test_limits_of_no_stated_level_are_asked_about():
    sheet = RCT.replace("sd_post_control", "ll_post_control,ul_post_control") + "\nA,16,10,9,11,16,8,3\n"
    work = replied(Import.of(sheet), {"limits": "90"})
    assert sds(imported(work)) == approx([4 / 1.75305, 3], rel=1e-5)
    answers = TypeAdapter(Answers)
    saved = answers.dump_json(work.planned(work.plan).answers)
    assert Import.of(sheet, answers.validate_json(saved)).draft.data == work.draft.data


def test_an_interval_that_is_not_the_means_own_gives_no_sd():
    work = Import.of(ARMS.format("Mean,95% CI", "8,-3 to -1", "10,9 to 11"))
    assert not imported(work).studies
    assert "The mean is not midway between -3 and -1." in " ".join(work.warnings())


@pytest.mark.parametrize(
    ("parts", "kind"),
    [
        (("Mean change,t", "-4,2.13145", "2,-2.94671"), "t"),
        (("Mean change,p value", "-4,0.05", "2,p = .01"), "p"),
        (("Baseline mean,Post mean,p", "30,26,0.05", "30,32,0.01"), "p"),
    ],
)
def test_the_paired_test_of_a_change_gives_its_sd(parts, kind):
    work = Import.of(ARMS.format(*parts))
    assert not imported(replied(work, {f"test:{kind}": "no"})).studies
    result = imported(replied(work, {f"test:{kind}": "paired"}))
    treated, control = result.studies[0].treatment.change, result.studies[0].control.change
    assert [treated.mean, treated.sd, control.mean, control.sd] == approx(
        [-4, 16 / 2.13145, 2, 8 / 2.94671], rel=1e-5
    )
    assert f"derived from its paired t test, with a {kind} of" in said(result)


@pytest.mark.parametrize("p", ["<0.05", "< .001", "NS", "0.000"])
def test_a_bound_on_p_gives_no_sd(p):
    work = replied(Import.of(ARMS.format("Mean change,p", f"-4,{p}", "2,0.2")), {"test:p": "paired"})
    assert not imported(work).studies
    assert "exact p" in " ".join(work.warnings())


@pytest.mark.parametrize("heading", ["SD or SEM", "SD/SE", "SD/SEM", "Error", "sd"])
def test_a_column_of_the_words_is_the_flag_whatever_its_heading(heading):
    rows = [
        "A,Control,16,10,2,SD",
        "A,Treatment,25,8,3,SD",
        "B,Control,16,9,0.5,SEM",
        "B,Treatment,25,7,0.8,SEM",
    ]
    sheet = "\n".join([f"Study,Group,n,Mean,Spread,{heading}", *rows])
    assert sds(imported(Import.of(sheet))) == approx([2, 3, 2, 4])
