"""Conversions that a mapping calls for. The studies are invented."""

import math

import pytest
from pytest import approx

from tests.importing.sheets import doubted, imported, mapped, opened, outcomes
from tests.studies.samples import RCT, assert_refused, checked, said

EITHER = "Study,Control n,Control mean,Control dispersion,Treatment n,Treatment mean,Treatment dispersion"
ARMS = "Study,Group,N,{}\nA,Treatment,16,{}\nA,Control,16,{}\n"


def sds(result):
    return [sd for study in result.studies for sd in (study.control.post.sd, study.treatment.post.sd)]


def test_a_plain_flag_says_which_rows_hold_standard_errors():
    sheet = f"{EITHER},Kind\nA,16,10,2,25,8,3,SD\nB,16,10,0.5,25,8,0.4,SEM\nC,9,10,1,9,8,1,s.e.\n"
    for result in (imported(opened(sheet)), checked(sheet)):
        assert sds(result) == approx([2, 3, 2, 2, 3, 3])
        assert "Where “Kind” is “SEM”, this was read as: Standard error." in said(result)


@pytest.mark.parametrize(
    ("sheet", "doubts", "corrections", "expected"),
    [
        (
            f"{EITHER},Kind\nA,16,10,2,25,8,3,SD\nB,16,10,0.5,25,8,0.4,\nC,9,10,1,9,8,1,IQR",
            ["Kind"],
            {"values": {"Kind": {"": "se"}}},
            [2, 3, 2, 2],
        ),
        (f"{EITHER}\nA,16,10,0.5,25,8,0.4", ["spread_type"], {"constants": {"spread_type": "se"}}, [2, 2]),
        (f"{EITHER}\nA,16,10,4,25,8,9", ["spread_type"], {"constants": {"spread_type": "variance"}}, [2, 3]),
        (
            f"{EITHER.replace('dispersion', 'SD/SEM')},Control kind,Treatment kind\nA,16,10,2,25,8,0.6,SD,SE",
            [],
            {},
            [2, 3],
        ),
        (
            (
                "Study,Control n,Control mean,Treatment n,Treatment mean,Kind\n"
                "A,16,10 (2),25,8 (3),SD\nB,7,10 (1),7,8 (2),SEM"
            ),
            [],
            {},
            [2, 3, math.sqrt(7), 2 * math.sqrt(7)],
        ),
        (ARMS.format("Mean (SE)", "8 (1)", "10 (0.5)"), [], {}, [2, 4]),
        *(
            (
                f"Study,Group,n,Mean,Spread,{heading}\nA,Control,16,10,2,SD\nA,Treatment,25,8,3,SD\n"
                "B,Control,16,9,0.5,SEM\nB,Treatment,25,7,0.8,SEM",
                [],
                {},
                [2, 3, 2, 4],
            )
            for heading in ("SD or SEM", "SD/SE", "SD/SEM", "Error", "sd")
        ),
    ],
)
def test_the_kind_of_spread(sheet, doubts, corrections, expected):
    assert doubted(opened(sheet)) == doubts
    assert sds(imported(mapped(sheet, **corrections))) == approx(expected)


def test_a_dispersion_without_a_flag_is_never_taken_for_an_sd():
    assert_refused(f"{EITHER}\nA,16,10,0.5,25,8,0.4\n", "unconfirmed", "Control dispersion")


def test_each_se_goes_with_the_n_of_its_own_time():
    rows = ["Intervention,Baseline,36,10,1", "Intervention,Follow-up,25,7,1"]
    arm = imported(opened("\nA,".join(["Study,Group,Time,N,Mean,SE", *rows]))).studies[0].treatment
    assert (arm.size("pre"), arm.n, arm.pre.sd, arm.post.sd) == (36, 25, 6, 5)


def test_units_are_converted_only_by_a_given_factor():
    rows = [
        "A,9,10,2,9,8,3,Weight,kg",
        "B,9,20,4,9,16,6,Weight,lb",
        "A,9,5,1,9,4,1,Insulin,µU/mL",
        "B,9,6,1,9,4,1,Insulin,uU/ml",
    ]
    sheet = "\n".join([f"{RCT},outcome,unit", *rows])
    (problem,) = opened(sheet).result.problems
    assert (problem.code, "“Weight”" in problem.cause) == ("mixed_units", True)
    assert sds(outcomes(mapped(sheet, units={"Weight": {}}))["Weight"]) == [2, 3, 4, 6]
    assert not mapped(sheet, units={"Weight": {"to": "kg"}}).ready
    weight, insulin = outcomes(
        mapped(sheet, units={"Weight": {"to": "kg", "factors": {"lb": 0.4536}}})
    ).values()
    assert sds(weight) == approx([2, 3, 1.8144, 2.7216])
    assert "B: its results were multiplied by 0.4536, from “lb” to “kg”" in said(weight)
    assert (sds(insulin), "multiplied" in said(insulin)) == ([1, 1, 1, 1], False)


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
    result = imported(opened(ARMS.format(*parts).replace("Mean", "Final mean")))
    assert sds(result) == approx([2 * 4 / 2.13145, 4 / 2.13145], rel=1e-5)  # t with 15 degrees of freedom
    assert [result.studies[0].treatment.post.mean, result.studies[0].control.post.mean] == [8, -1]
    assert "A: an SD was derived from the 95% confidence interval 7 to 9" in said(result)


def test_limits_of_no_stated_level_are_unconfirmed():
    sheet = RCT.replace("sd_post_control", "ll_post_control,ul_post_control") + "\nA,16,10,9,11,16,8,3\n"
    assert doubted(opened(sheet)) == ["ll_post_control"]
    draft = mapped(sheet, fields={"ll_post_control": {"level": 90}})
    assert sds(imported(draft)) == approx([4 / 1.75305, 3], rel=1e-5)


def test_an_interval_that_is_not_the_means_own_gives_no_sd():
    result = imported(opened(ARMS.format("Mean,95% CI", "8,-3 to -1", "10,9 to 11")))
    assert not result.studies
    assert "The mean is not midway between -3 and -1." in said(result)


@pytest.mark.parametrize(
    ("parts", "column"),
    [
        (("Mean change,t", "-4,2.13145", "2,-2.94671"), "t"),
        (("Mean change,p value", "-4,0.05", "2,p = .01"), "p value"),
        (("Baseline mean,Post mean,p", "30,26,0.05", "30,32,0.01"), "p"),
    ],
)
def test_the_paired_test_of_a_change_gives_its_sd(parts, column):
    sheet = ARMS.format(*parts)
    assert doubted(opened(sheet)) == [column]
    assert not imported(mapped(sheet, roles={column: "ignored"})).studies
    result = imported(mapped(sheet))
    treated, control = result.studies[0].treatment.change, result.studies[0].control.change
    assert [treated.mean, treated.sd, control.mean, control.sd] == approx(
        [-4, 16 / 2.13145, 2, 8 / 2.94671], rel=1e-5
    )
    assert f"derived from its paired t test, with a {column[0]} of" in said(result)


@pytest.mark.parametrize("p", ["<0.05", "< .001", "NS", "0.000"])
def test_a_bound_on_p_gives_no_sd(p):
    result = imported(mapped(ARMS.format("Mean change,p", f"-4,{p}", "2,0.2")))
    assert (result.studies, "exact p" in said(result)) == ((), True)


@pytest.mark.parametrize(
    "parts", [("Median,Q1,Q3", "6,4,10", "6,4,10"), ("Median (IQR)", "6 (4-10)", "6 (4 to 10)")]
)
def test_a_median_with_its_quartiles(parts):
    sheet = ARMS.format(*parts).replace(",16,", ",20,")
    assert not opened(sheet).ready
    cell = imported(mapped(sheet)).studies[0].treatment.post
    assert (cell.mean, cell.sd) == approx((6.7195, 4.787076))


@pytest.mark.parametrize("cell", ["see figure", "-4.5", "999"])
def test_a_bad_cell_is_corrected_before_two_controls_are_merged(cell):
    sheet = f"Study,Group,N,Mean,SD\nA,Treated,30,39,6\nA,Placebo,50,26.5,{cell}\nA,Waitlist,50,32.9,5.8"
    assert doubted(opened(sheet)) == ["several_controls"]
    draft = mapped(sheet, choices={"several_controls": "merge"})
    assert (list(draft.result.faulty_cells), draft.with_correction(3, "SD", "about 4").ready) == (
        [(3, "SD")],
        False,
    )
    result = imported(draft.with_correction(3, "SD", "4.5"))
    (study,) = result.studies
    assert (study.treatment.n, study.control.n, study.control.post.sd) == approx((30, 100, 6.084099))
    assert "2 control arms (n = 50 + 50) were merged" in said(result)


def test_a_number_in_doubt_is_put_to_the_user():
    sheet = 'Study,Group,n,Mean,SD\nA,control,20,"3,250",400\nA,treated,20,"3,400",410'
    assert doubted(opened(sheet)) == ["decimal_mark"]
    drafts = (mapped(sheet, choices={"decimal_mark": mark}) for mark in ".,")
    assert [imported(draft).studies[0].control.post.mean for draft in drafts] == [3250, 3.25]


def test_a_covariate_keeps_its_meaning_when_decimal_commas_become_points():
    draft = opened("Study;Group;n;Mean;SD;Dose\nA;control;20;9,5;2;1,250\nA;treated;20;8,5;2;1,250")
    assert imported(draft).studies[0].extras == {"Dose": 1.25}


def test_arms_marked_as_changes_or_percent_changes():
    sheet = "Study,Group,Data,N,Mean,SD\nA,control,CFB,25,-5,10\nA,treated,CFB,25,-20,10"
    assert doubted(opened(sheet)) == ["Data"]
    assert imported(mapped(sheet)).studies[0].treatment.change.mean == -20
    assert imported(mapped(sheet, values={"Data": {"CFB": "percent"}})).studies[0].reported.effect == approx(
        -0.15
    )
