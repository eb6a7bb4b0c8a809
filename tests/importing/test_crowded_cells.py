"""Sheets that are laid out as journals print them: several numbers in a cell, and titled sections. All invented."""

import math

import pytest
from pytest import approx

from metadid_core.importing import apply_mapping, as_mapping
from metadid_core.studies import check
from tests.importing.sheets import doubted, imported, mapped, opened, outcomes


def arms(study):
    return [(arm.n, arm.post.mean, arm.post.sd) for arm in (study.treatment, study.control)]


def test_a_groups_label_may_give_its_n():
    sheet = "Study,Group,Final mean (SD)\nA,Exercise 2x (n = 47),8 (2)\nA,Control (n=38),10 (3)\n"
    assert arms(imported(mapped(sheet)).studies[0]) == [(47, 8, 2), (38, 10, 3)]


def test_a_cell_may_say_which_spread_it_holds():
    sheet = "Study,Group,N,Final mean (SD)\nA,Treatment,16,8 (SE 0.5)\nA,Control,16,10 (SD = 3)\n"
    assert arms(imported(opened(sheet)).studies[0]) == [(16, 8, 2), (16, 10, 3)]


@pytest.mark.parametrize("last", ["IG: 20; CG: 21; waiting: 9", "41"])
def test_each_number_of_a_cell_can_be_given_a_role(last):
    sheet = "Study,N,Result\n" + "".join(
        f'{name},{n},"IG: -8.5 (2)\nCG: 10 (3)"\n'
        for name, n in [("A", "IG: 47; CG: 38"), ("B", "IG: 12; CG: 13"), ("C", last)]
    )
    places = [("N", "n", 1, 2), ("Result", "mean", 1, 3), ("Result", "sd", 2, 4)]
    columns = [
        {"column": column, "role": role, "group": group, "position": position}
        for column, role, *positions in places
        for group, position in zip(("treatment", "control"), positions, strict=True)
    ]
    mapping = as_mapping({"columns": [{"column": "Study", "role": "study"}, *columns]})
    checked = check(apply_mapping(opened(sheet).file.sheet, mapping).data)
    assert arms(checked.studies[0]) == [(47, -8.5, 2), (38, 10, 3)]
    # A cell with another count of numbers is never read by position.
    assert {(problem.study, problem.code) for problem in checked.problems} == {("C", "not_a_number")}


def test_a_total_n_gives_the_sizes_that_are_missing():
    sheet = "Study,Total,N treated,Mean treated,SE treated,Mean control,SE control\nA,41,16,8,1,9,1\nB,18,,8,1,9,1\n"
    draft = mapped(sheet, roles={"Total": "n_total"})
    assert list(map(arms, imported(draft).studies)) == [[(16, 8, 4), (25, 9, 5)], [(9, 8, 3), (9, 9, 3)]]
    assert "assumed to be of equal size" in draft.result.origins[1][1][0]


def test_an_effects_p_gives_the_se_where_nothing_else_does():
    sheet = "Study,Adjusted mean difference,95% CI,p value\nA,-4,NR,0.0455\nB,-4,-5.96 to -2.04,0.5\nC,-4,NR,<0.05\n"
    assert "p value" in doubted(opened(sheet))
    checked = imported(mapped(sheet))
    assert [study.reported.effect_se for study in checked.studies] == approx([2, 1], abs=1e-3)
    assert [problem.study for problem in checked.problems] == ["C"]


def stacked(lines):
    """A sheet from words: "head" is the header, a single letter is a study, and any other word is a title."""
    head = "Study,n (I),Mean (I),SD (I),n (C),Mean (C),SD (C)"
    known = {"head": head, "errors": head.replace("SD", "SE")} | {s: f"{s},20,8,2,20,10,3" for s in "AB"}
    return "\n".join(known.get(line, line) for line in lines.split())


@pytest.mark.parametrize(
    ("lines", "reason"),
    [
        ("head A errors B", "Row 3 has the heading “SE (I)” in place of “SD (I)”"),
        ("Pain head A Sleep errors B", "Row 5 has the heading “SE (I)”"),
        ("head A Sleep head B", "titles could not be used"),
        ("Pain Final head A Sleep Final head B", "titles could not be used"),
    ],
)
def test_stacked_tables_that_could_be_confused_are_refused(lines, reason):
    (problem,) = opened(stacked(lines)).file.unreadable
    assert problem.code == "stacked_tables" and reason in problem.cause


@pytest.mark.parametrize("lines", ["head Pain A B Sleep B", "Review Pain head A B Sleep head B"])
def test_the_titles_of_sections_become_a_column(lines):
    sheet = stacked(lines)
    assert doubted(opened(sheet)) == ["Section"]
    assert {name: own.ids for name, own in outcomes(mapped(sheet)).items()} == {
        "Pain": ("A", "B"),
        "Sleep": ("B",),
    }


def test_negative_means_of_no_stated_time_are_asked_about():
    sheet = (
        "Study,N treated,Mean treated,SD treated,N control,Mean control,SD control\nA,20,-5.6,8,20,0.1,8\n"
    )
    assert doubted(opened(sheet)) == ["Mean treated"]


def test_a_length_of_time_keeps_its_decimals():
    rows = [
        f"A,{group},{time},20,8,2"
        for group in ("treatment", "control")
        for time in ("baseline", "1.5 months")
    ]
    (study,) = imported(opened("\n".join(["Study,Group,Time,N,Mean,SD", *rows]))).studies
    assert study.follow_up == 6.5


def test_a_result_under_unknown_words_joins_its_groups_baseline():
    sheet = "Study,Group,N,Baseline mean (SD),LS mean change (95% CI)\n"
    sheet += "A,Treatment,1000,50 (9),-6 (-7 to -5)\nA,Control,1000,51 (9),-1 (-2 to 0)\n"
    assert doubted(opened(sheet)) == ["LS mean change (95% CI)"]
    change = imported(mapped(sheet)).studies[0].treatment.change
    assert (change.mean, change.sd) == approx((-6, math.sqrt(1000) / 1.9623), rel=1e-4)


def test_unused_results_take_one_confirmation():
    sheet = "Study,Group,N,Mean,SD,m_bmi,sd_bmi,m_fat,sd_fat\nA,Treatment,9,8,2,25,3,30,4\nA,Control,9,9,2,26,3,31,4\n"
    assert doubted(opened(sheet)) == ["m_bmi"]


@pytest.mark.parametrize(
    ("headings", "means", "medians"),
    [
        ("Final mean (SD)", "10 (3)", "6 (4-10)"),
        ("Final mean", "10 (3)", "6 [4 to 10]"),
        ("Final mean,Final SD", "10,3", "6,4-10"),
    ],
)
@pytest.mark.parametrize(
    ("kind", "mean", "sd"),
    [
        ("median (IQR)", 6.7156, 4.7167),
        ("median and interquartile range", 6.7156, 4.7167),
        ("median (range)", 6.2635, 1.5273),
    ],
)
def test_a_column_may_say_which_rows_hold_medians(headings, means, medians, kind, mean, sd):
    rows = [f"{name},{group},25,{means},mean (SD)" for name in "AB" for group in ("Treatment", "Control")]
    rows += [f"C,{group},25,{medians},{kind}" for group in ("Treatment", "Control")]
    sheet = "\n".join([f"Study,Group,N,{headings},Reported as", *rows])
    assert doubted(opened(sheet)) == ["Reported as"]
    first, _, last = imported(mapped(sheet)).studies
    assert arms(first) == [(25, 10, 3)] * 2
    assert arms(last) == [approx((25, mean, sd), abs=1e-4)] * 2


def test_the_width_of_an_iqr_is_not_read_as_an_sd():
    rows = [f"A,{group},25,10,3,SD" for group in ("Treatment", "Control")]
    rows += [f"B,{group},25,6,3,IQR" for group in ("Treatment", "Control")]
    draft = mapped("\n".join(["Study,Group,N,Final mean,Final SD,Reported as", *rows]))
    assert [study.id for study in imported(draft).studies] == ["A"]
    assert any("A median needs both quartiles" in note.text for note in draft.result.data.notes)


def test_a_ditto_mark_repeats_the_cell_above():
    sheet = 'Study,Group,N,Final mean,Final SD\nA,Treatment,16,8,2\n"""",Control,〃,10,3\n'
    draft = opened(sheet + "B,Treatment,20,7,2\n”,Control,21,9,3\n")
    first, second = imported(draft).studies
    assert (arms(first), arms(second)) == ([(16, 8, 2), (16, 10, 3)], [(20, 7, 2), (21, 9, 3)])
    assert any("ditto mark under “Study” and “N”" in note.text for note in draft.result.data.notes)
