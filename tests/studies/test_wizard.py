"""Made-up sheets in each layout."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from metadid_core.studies.checks import check
from pages.data.wizard.plan import LAYOUTS, swapped
from pages.data.wizard.steps import Answers, Import
from tests.studies.samples import AWKWARD, CLEAN, asked, imported, quick, replied, same, workbook

COMPARISONS = """\
Study,Arm,Outcome,n_a,pre_m_a,pre_sd_a,post_m_a,post_sd_a,n_b,pre_m_b,pre_sd_b,post_m_b,post_sd_b
A,low dose,pain,50,40,5,26.5,4.5,30,41,5,39,6
A,high dose,pain,50,42,5,32.9,5.8,30,41,5,39,6
A,low dose,sleep,50,7,1,8,1,30,7,1,7.2,1
B,drug,pain,20,44,6,30,6,22,43,6,42,7
"""
PAIRS = """Author\tYear\tGroup\tN\tBaseline\tFollow-up
A\t2019\tYoga\t25\t12.3 (2)\t9.1 ± 1.5
\t\tWaitlist\t16\t12,1 (1)\t11.8 (1)
"""
TIMES = """Study,Group,Time,N,Mean,SE
A,Intervention,Baseline,36,10,1
A,Intervention,Follow-up,25,7,1
A,Control,Baseline,16,10.5,1
A,Control,Follow-up,16,10,1
"""
PEOPLE = """Patient,Arm,Weight before,Weight after
1,Diet,80,75
2,Diet,90,86
3,Diet,70,68
4,Usual care,81,80
5,Usual care,92,93
6,Usual care,75,73
"""


def comparisons(text=COMPARISONS):
    return Import.of(text).replying("sides", "post_m_a")


@pytest.mark.parametrize("file", sorted(AWKWARD.glob("*.csv")), ids=lambda file: file.stem)
def test_a_table_in_our_layout_needs_no_wizard_even_with_faults(file):
    work = Import.of(file.read_bytes())
    assert (work.ready, work.draft.as_typed) == (True, True)


def test_each_arm_is_a_row_beside_the_control_that_they_share():
    work = comparisons()
    assert (asked(work), work.outcomes) == (["outcome:Outcome"], ["Outcome"])
    pain = work.answered(keep={"Outcome": ("pain",)})
    assert list(pain.steps()) == ["Filter", "Columns", "Review"]
    assert [
        (row.name, row.arm, row.treatment.post.mean, row.control.n) for row in imported(pain).studies
    ] == [
        ("A", "low dose", 26.5, 30),
        ("A", "high dose", 32.9, 30),
        ("B", "drug", 30, 22),
    ]


def test_the_arms_can_be_swapped():
    work = replied(Import.of(COMPARISONS), {"Outcome": "only pain"})
    assert asked(work) == ["sides"]
    assert imported(work.replying("sides", "post_m_a")).studies[2].treatment.n == 20
    other = work.replying("sides", "post_m_b")
    assert imported(other).studies[2].treatment.n == 22
    assert imported(other.answered(extras=())).studies[2].treatment.n == 22
    assert (
        imported(other.answered(columns=swapped(other.plan).columns, sides_known=True)).studies[2].treatment.n
        == 20
    )


def test_a_dropped_code_does_not_take_longer_codes_with_it():
    work = comparisons(COMPARISONS.replace("\nA,", "\n12,").replace("\nB,", "\n112,"))
    assert imported(work.answered(drop=(("Study", "12"),))).ids == ("112",)


def test_pairs_are_split_only_once_the_user_says_what_they_are():
    work = replied(Import.of(PAIRS), {"Yoga": "treatment"})
    assert (work.plan.layout, asked(work)) == ("arm", ["spread"])
    sd, se = (imported(work.replying("spread", spread)).studies[0] for spread in ("sd", "se"))
    assert (sd.id, sd.design, sd.control.pre.mean, sd.treatment.post.sd) == ("A 2019", "did", 12.1, 1.5)
    assert (se.treatment.pre.sd, se.control.post.sd) == (10, 4)


def test_a_heading_may_say_what_the_second_number_is():
    assert Import.of(PAIRS.replace("Baseline", "Baseline mean (SE)")).plan.spread == "se"


def test_a_number_in_doubt_is_put_to_the_user():
    work = Import.of('Study,Group,n,Mean,SD\nA,control,20,"3,250",400\nA,treated,20,"3,400",410')
    assert ["3,250" in question.text for question in work.interview.unanswered] == [True]
    means = [imported(work.replying("decimal", mark)).studies[0].control.post.mean for mark in ".,"]
    assert means == [3250, 3.25]


def test_each_se_goes_with_its_own_n_and_the_study_with_the_final_n():
    work = Import.of(TIMES)
    arm = imported(work).studies[0].treatment
    assert (work.plan.layout, arm.n, arm.pre.sd, arm.post.sd, arm.post.mean) == ("time", 25, 6, 5, 7)


@pytest.mark.parametrize("cell", ["see figure", "-4.5", "999", ""])
def test_a_bad_cell_is_mended_before_two_controls_are_merged(cell):
    heading = COMPARISONS.splitlines()[0]
    rows = [f"A,drug,pain,30,41,5,39,6,50,40,5,26.5,{cell}", "A,drug,pain,30,41,5,39,6,50,42,5,32.9,5.8"]
    work = comparisons("\n".join([heading, *rows]))
    (key,) = asked(work)
    assert (key, work.replying(key, "about 4").ready) == ("cell:A:2:post_sd_b", False)
    (study,) = imported(work.replying(key, "4.5")).studies
    assert (study.treatment.n, study.control.n, study.control.post.sd) == approx((30, 100, 6.084099))


def test_a_covariate_keeps_its_meaning_when_decimal_commas_become_points():
    work = Import.of("Study;Group;n;Mean;SD;Dose\nA;control;20;9,5;2;1,250\nA;treated;20;8,5;2;1,250")
    assert imported(work.answered(extras=("Dose",))).studies[0].extras == {"Dose": 1.25}


def test_a_fault_that_no_step_could_mend_is_said_at_once():
    (problem,) = Import.of("study_id,group,time,value\nA,control,post,1.5\nA,treatment,post,3 or 4").problems
    assert "“3 or 4” is not a number" in problem.cause


def test_a_row_for_each_person():
    work = replied(Import.of(PEOPLE), {"Diet": "treatment"})
    (study,) = imported(work).studies
    assert (work.plan.layout, study.individual, study.treatment.pre.mean, study.treatment.pre.sd) == (
        "person",
        True,
        80,
        10,
    )


def test_reported_effects_among_several_outcomes():
    work = Import.of(
        "Study,Outcome,Design,Effect measure,ES,SE of effect\nA,pain,rct,smd,0.5,0.2\nA,sleep,rct,smd,0.1,0.3"
    )
    (study,) = imported(work.answered(keep={"Outcome": ("sleep",)})).studies
    assert (study.design, study.reported.effect, study.reported.scale) == ("rct", 0.1, "smd")


def test_our_own_layout_goes_through_the_wizard_unchanged():
    work = Import.of(CLEAN)
    for built, read in zip(imported(work.answered(spread="sd")).studies, imported(work).studies, strict=True):
        assert same(
            (built.design, built.treatment.post, built.control.change, built.extras["dose"]),
            (read.design, read.treatment.post, read.control.change, read.extras["dose"]),
        )


def test_another_sheet_can_be_chosen_when_the_first_is_hopeless():
    content = workbook(
        Screening=[["Study", "Design", "Author", "Trial"], list("abcd")],
        Data=[line.split(",") for line in TIMES.split("\n")],
    )
    work = Import.of(content)
    assert (next(work.steps()), work.sheets, bool(work.problems)) == (
        "Sheet",
        ("Screening", "Data"),
        True,
    )
    assert len(imported(Import.of(content, Answers(sheet="Data"))).studies) == 1


@quick
@given(
    st.sampled_from([COMPARISONS, PAIRS, TIMES, PEOPLE]),
    st.sampled_from(list(LAYOUTS)),
    st.integers(0, 300),
    st.integers(0, 20),
    st.text(",\t\n-0e9.( a", max_size=4),
)
@pytest.mark.slow
def test_any_sheet_in_any_layout_gives_studies_or_obstacles(sheet, layout, at, cut, text):
    work = Import.of(sheet[:at] + text + sheet[at + cut :])
    work = work if work.problems else work.laid_out(layout).answered(spread="se")
    for _ in range(8):
        for question in work.interview.unanswered[:1]:
            work = work.replying(
                question.key, list(question.options or ["2"])[at % len(question.options or "2")]
            )
    assert not work.ready or check(work.draft.data).ids
    assert work.ready or work.problems or work.draft.obstacles or asked(work)
    assert list(work.steps())[-1] == "Review"
