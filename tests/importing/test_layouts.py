"""A table of sheets, their mappings and the studies that they must give. All the studies are invented."""

from collections import Counter

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from metadid_core.importing import LAYOUTS, ROLES, Assignment, ImportMapping, to_dataset, to_frame
from metadid_core.reading import Region
from metadid_core.studies import check
from pages.data.importer.draft import Draft, sentence
from tests.importing.sheets import doubted, imported, mapped, opened, outcomes, pooled
from tests.studies.samples import AWKWARD, CLEAN, RCT, quick, said, same, studies, workbook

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
TESTS = """Study,Group,Test,Age,N,Baseline mean,Baseline SD,Post mean,Post SD
A,Treatment 1,BAI,38.9,20,30,5,24,5
A,Treatment 2,BAI,41.9,22,31,5,22,5
A,Control,BAI,40,21,30,6,29,6
A,Treatment 1,PSWQ,38.9,20,60,8,50,8
A,Control,PSWQ,40,21,61,8,60,8
"""
TIMES = """Study,Group,Time,N,Mean,SD
A,Treated,Baseline,20,10,2
A,Treated,{0},20,7,2
A,Treated,{1},20,6,2
A,Control,Baseline,20,11,2
A,Control,{1},20,9,2
A,Control,{0},20,10,2
"""
PEOPLE = """Patient,Arm,Weight before,Weight after
1,Diet,80,75
2,Diet,90,86
3,Diet,70,67
4,Usual care,81,80
5,Usual care,92,93
6,Usual care,76,73
"""
ARMS = "Study,{},N,Baseline mean,Baseline SD,Post mean,Post SD\nA,{},20,30,5,29,5\nA,{},22,31,5,24,5\n"
TWINS = "Study,N,Baseline mean,Baseline SD,Post mean,Post SD\nA,20,30,5,29,5\nA,20,30,5,24,5"
SIDES = (
    "Study,{},Treated N,Treated mean,Treated SD,Control N,Control mean,Control SD\n"
    "A,{},20,7,2,20,10,2\nA,{},20,6,2,20,9,2"
)
ONE = ["A: treated 31 → 24, control 30 → 29"]
VISITS = ["A (8 weeks): treated 10 → 7, control 11 → 10", "A (52 weeks): treated 10 → 6, control 11 → 9"]


def sides(*names):
    headings = (f"{name} {statistic}" for name in names for statistic in ("N", "mean", "SD"))
    return ",".join(["Study", *headings]) + "\nA" + "".join(f",20,{30 - at},5" for at in range(len(names)))


def ended(name, treated, control):
    return f"{name}: treated ended at {treated}, control ended at {control}"


#: Each has the sheet, what its proposal doubts, the corrections to that, and every study as it is said back.
SHEETS = {
    "plain groups": (ARMS.format("Group", "Control group", "Intervention 1"), [], {}, ONE),
    **{
        f"{heading}: {control}": (
            ARMS.format(heading, control, "A"),
            [heading],
            {"values": {heading: {control: "control", "A": "treatment"}}},
            ONE,
        )
        for heading in ("Group", "Intervention", "Medication", "Gruppe")
        for control in ("Standard care", "No treatment", "Active control", "None", "C", "Kontrolle")
    },
    "groups as 0 and 1": (ARMS.format("group", 0, 1), ["group"], {}, ONE),
    "two arms and no control": (
        ARMS.format("Group", "Treatment 1", "Treatment 2"),
        [],
        {},
        [
            "A (Treatment 1): treated 30 → 29, no control group",
            "A (Treatment 2): treated 31 → 24, no control group",
        ],
    ),
    "arms that share a control": (
        COMPARISONS,
        ["n_a"],
        {"keep": {"Outcome": ("pain",)}},
        [
            "A (low dose): treated 40 → 26.5, control 41 → 39",
            "A (high dose): treated 42 → 32.9, control 41 → 39",
            "B: treated 44 → 30, control 43 → 42",
        ],
    ),
    "swapped groups": (
        COMPARISONS,
        ["n_a"],
        {"drop": {"Study": ("A",)}, "swap": True},
        ["B: treated 43 → 42, control 44 → 30"],
    ),
    "pairs in one cell": (
        PAIRS,
        ["Group", "spread_type"],
        {},
        ["A 2019: treated 12.3 → 9.1, control 12.1 → 11.8"],
    ),
    "instruments": (
        TESTS,
        ["Test"],
        {},
        [
            "A (Treatment 1, BAI): treated 30 → 24, control 30 → 29",
            "A (Treatment 2, BAI): treated 31 → 22, control 30 → 29",
            "A (Treatment 1, PSWQ): treated 60 → 50, control 61 → 60",
        ],
    ),
    "follow-ups that share a baseline": (TIMES.format("8 weeks", "1 year"), [], {}, VISITS),
    "follow-ups in words": (
        TIMES.format("Post", "Later"),
        ["Time", "repeated_rows"],
        {"values": {"Time": {"Post": "8 weeks", "Later": "1 year"}}},
        VISITS,
    ),
    "follow-ups side by side": (
        "Study,Group,N,Baseline mean,Baseline SD,8 weeks mean,8 weeks SD,Mean 1 year,SD 1 year\n"
        "A,Treated,20,10,2,7,2,6,2\nA,Control,20,11,2,10,2,9,2",
        [],
        {},
        VISITS,
    ),
    "comparisons at one time each": (
        SIDES.format("Time", "Baseline", "Post"),
        [],
        {},
        ["A: treated 7 → 6, control 10 → 9"],
    ),
    "months in the heading": (
        SIDES.format("Months", 3, 6),
        [],
        {},
        [ended("A (13 weeks)", 7, 10), ended("A (26 weeks)", 6, 9)],
    ),
    "a follow-up with no unit": (
        SIDES.format("Follow-up", 3, 6),
        ["Follow-up"],
        {"fields": {"Follow-up": {"time_unit": "months"}}},
        [ended("A (13 weeks)", 7, 10), ended("A (26 weeks)", 6, 9)],
    ),
    **{
        f"repeated rows as {option}": (
            TWINS,
            ["group", "repeated_rows"],
            {"choices": {"repeated_rows": option}},
            [f"A ({label}{n}): treated 30 → {end}, no control group" for n, end in ((1, 29), (2, 24))],
        )
        for option, label in (("arms", "Arm "), ("measures", "Measure "), ("studies", ""))
    },
    "a control that is not plain": (
        sides("No treatment", "Treatment"),
        ["No treatment N"],
        {},
        [ended("A", 29, 30)],
    ),
    "three arms side by side": (
        sides("Low", "High", "Placebo"),
        ["Low N"],
        {},
        [ended("A (low)", 30, 28), ended("A (high)", 29, 28)],
    ),
    **{
        headings: (
            f"study,{headings}\nA,41,24.7,5.7,54,30.7,6.0",
            doubts,
            {"swap": swap},
            [ended("A", 24.7, 30.7)],
        )
        for headings, doubts, swap in [
            ("n.e,mean.e,sd.e,n.c,mean.c,sd.c", [], False),
            ("nT,MpostT,SDpostT,nC,MpostC,SDpostC", [], False),
            ("Ne,Me,SDe,Nc,Mc,SDc", [], False),
            ("N_IG,MW_IG,SD_IG,N_KG,MW_KG,SD_KG", [], False),
            ("n1,mean1,sd1,n0,mean0,sd0", ["n1"], False),
            ("n1i,m1i,sd1i,n2i,m2i,sd2i", ["n1i"], False),
            ("n2i,m2i,sd2i,n1i,m1i,sd1i", ["n2i"], True),
            ("Control n,Control mean,Control SD,n2,mean2,sd2", ["Control n"], True),
        ]
    },
    "terse headings with times": (
        "study,nT,MpreT,SDpreT,MpostT,SDpostT,nC,MpreC,SDpreC,MpostC,SDpostC\nA,20,31,5,24,6,21,30,4,29,7",
        [],
        {},
        ONE,
    ),
    "headings that say nothing": (
        "Quelle,a,b,c,d,e,f\nA,41,24.7,5.7,54,30.7,6.0",
        None,
        {
            "roles": dict(zip("abcdef", ("n", "mean", "sd") * 2, strict=True)),
            "fields": {name: {"group": "treatment" if name < "d" else "control"} for name in "abcdef"},
        },
        [ended("A", 24.7, 30.7)],
    ),
    "people": (PEOPLE, ["Arm", "Weight before"], {}, ["Study 1: treated 80 → 76, control 83 → 82"]),
    "reported effects": (
        "Study,Outcome,Design,Effect measure,ES,SE of effect\nA,pain,rct,smd,0.5,0.2\nA,sleep,rct,smd,0.1,0.3",
        ["Outcome"],
        {"keep": {"Outcome": ("sleep",)}},
        ["A: an effect of +0.1 SDs (SE 0.3)"],
    ),
    "an effect with its interval": (
        "Study,MD (95% CI),Country\nA,-2 (-3.96 to -0.04),Peru",
        ["design"],
        {},
        ["A: an effect of −2 in the outcome's units (SE 1)"],
    ),
}


@pytest.mark.parametrize("name", SHEETS)
def test_a_sheet_and_its_mapping_give_the_studies(name):
    text, doubts, corrections, expected = SHEETS[name]
    assert doubts is None or doubted(opened(text)) == doubts
    draft = mapped(text, **corrections)
    assert list(map(sentence, imported(draft).studies)) == expected
    again = Draft.of(text, ImportMapping.from_json(draft.mapping.to_json()))
    assert (again.ready, again.result.data.table) == (True, draft.result.data.table)


@pytest.mark.parametrize(
    ("name", "doubts", "corrections", "designs", "difference"),
    [
        ("control_label.csv", ["Group"], {}, {"did": 6}, -4.99),
        ("arm_column.csv", ["Intervention"], {}, {"did": 5}, -4.69),
        ("reverse_flag.csv", ["reverse_means_pre_post"], {}, {"did": 6}, 3.28),
        ("change_as_post.csv", ["type", "n1i"], {}, {"rct": 4, "did_change": 4}, 5.93),
        ("paired_metafor.csv", ["m1i"], {}, {"pp": 5}, -5.96),
        ("effect_hides_cells.csv", ["group"], {}, {"pp": 5}, -6.34),
        ("stata.dta", [], {}, {"rct": 5}, -5.33),
        ("terse_headings.csv", ["n1"], {}, {"rct": 5}, -4.90),
        ("terse_headings.csv", ["n1"], {"swap": True}, {"rct": 5}, 4.90),
        ("other_language.csv", [], {}, {"did": 5}, -4.93),
    ],
)
def test_a_file_and_its_mapping_give_the_pooled_difference(name, doubts, corrections, designs, difference):
    assert doubted(opened(name)) == doubts
    result = imported(draft := mapped(name, **corrections))
    assert (Counter(study.design for study in result.studies), result.problems) == (designs, ())
    assert pooled(result.studies) == approx(difference, abs=0.006)
    # As the exported script hands the table back.
    assert same(check(to_dataset(to_frame(draft.result.data))).studies, result.studies)


@pytest.mark.parametrize("file", sorted(AWKWARD.glob("*.csv")), ids=lambda file: file.stem)
def test_a_table_in_our_layout_takes_one_click_even_with_faults(file):
    assert opened(file.read_bytes()).ready


def test_a_standard_table_comes_in_as_it_was_typed():
    table = opened(CLEAN).result.data.table
    assert [",".join(row) for row in (table.columns, *table.rows)] == CLEAN.splitlines()


def test_each_arm_keeps_its_own_number_for_a_covariate():
    assert [row.extras["Age"] for row in imported(mapped(TESTS)).studies] == [38.9, 41.9, 38.9]


def test_a_column_names_outcomes_or_instruments():
    assert list(outcomes(mapped(TESTS, roles={"Test": "outcome"}))) == ["BAI", "PSWQ"]
    assert len(outcomes(mapped(COMPARISONS, roles={"Outcome": "measure"}))) == 1


def test_outcomes_side_by_side():
    text = (
        "Study,Group,N,Pain mean,Pain SD,Sleep mean,Sleep SD\nA,Treated,20,7,2,70,20\nA,Control,21,10,3,60,21"
    )
    found = {name: sentence(checked.studies[0]) for name, checked in outcomes(mapped(text)).items()}
    assert found == {"pain": ended("A", 7, 10), "sleep": ended("A", 70, 60)}


def test_a_control_with_no_treated_arm_is_named():
    draft = mapped(TESTS + "A,Control,HAMA,40,21,20,4,19,4")
    assert list(draft.result.left_out.values()) == [[7]]
    assert "left out (row 7): no treated arm" in said(imported(draft))


def test_arms_without_a_control_are_pointed_out():
    assert (
        "several treated arms with no control"
        in opened(SHEETS["two arms and no control"][0]).result.warnings[0]
    )


def test_clusters_and_crossover():
    text = """Study,Group,N,Mean,SD,Number of clusters,ICC,Cross-over
A,Treated,200,7,2,10,0.05,no
A,Control,180,10,2,9,0.05,no
B,Treated,20,7,2,,,yes
B,Control,20,9,2,,,yes
"""
    cluster, crossover = imported(opened(text)).studies
    assert (cluster.treatment.clusters, cluster.control.clusters, cluster.icc) == (10, 9, 0.05)
    assert (cluster.crossover, crossover.crossover) == (False, True)


def test_merged_cells_and_labels_that_are_typed_once_give_the_same_studies():
    merged = mapped("merged_cells.xlsx", keep={"Outcome": ("Pain",)})
    assert [study.design for study in imported(merged).studies] == ["did", "did", "did", "did", "pp"]
    cells = merged.file.sheet.cells
    blanked = cells.mask(cells.eq(cells.shift()) & cells.columns.isin(["Study", "Outcome", "Arm"]), "")
    once = mapped(blanked, keep={"Outcome": ("Pain",)})
    assert list(map(sentence, imported(once).studies)) == list(map(sentence, imported(merged).studies))
    other = mapped("result_column.xlsx", keep={"Outcome": ("Pain",)})
    assert same(imported(other).studies, imported(merged).studies)


def test_a_bad_cell_in_one_of_two_arms_spoils_only_that_arm():
    result = imported(mapped("three_arms_one_bad_cell.xlsx", keep={"Outcome": ("Pain",)}))
    assert [row.arm for row in result.studies if row.name == "Baker 2018"] == ["Pilates"]
    assert {problem.row for problem in result.problems} == {1}


def test_another_sheet_can_be_chosen_when_the_first_is_hopeless():
    data = [line.split(",") for line in TIMES.format("8 weeks", "1 year").split("\n")]
    draft = opened(workbook(Screening=[["Study", "Design", "Author", "Trial"], list("abcd")], Data=data))
    assert (draft.ready, draft.file.sheets) == (False, ("Screening", "Data"))
    assert list(map(sentence, imported(draft.read_again(sheet="Data")).studies)) == VISITS


ROW = "A,20,10.5,2,21,8.5,3"


@pytest.mark.parametrize(
    ("text", "region"),
    [
        (f"Pain\n{RCT}\nB,9,1,1,9,1,1\nSleep\n{RCT}\n{ROW}\nMood\n{RCT}\nC,9,1,1,9,1,1", Region(5, 1, 6)),
        ("\n".join(map(",".join, zip(RCT.split(","), ROW.split(","), strict=True))), Region(transposed=True)),
        (f",Control,,,Treatment,,\nStudy,n,Mean,SD,n,Mean,SD\n{ROW}", Region(1, 2)),
    ],
    ids=["one of several tables", "a column for each study", "two rows of headings"],
)
def test_a_table_is_read_from_where_the_user_says_that_it_is(text, region):
    assert same(imported(opened(text).read_again(region=region)).studies, studies(f"{RCT}\n{ROW}"))


def test_a_sheet_with_no_headings_gets_numbered_columns():
    draft = opened(f"{ROW}\n{ROW}").read_again(region=Region(1, 0))
    assert (list(draft.cells.columns)[:2], len(draft.cells)) == (["Column 1", "Column 2"], 2)


def test_the_order_of_a_sheets_rows_does_not_matter():
    table = opened(TESTS).cells
    found = [
        sorted(map(sentence, imported(mapped(rows)).studies)) for rows in (table, pd.DataFrame(table[::-1]))
    ]
    assert found[0] == found[1]


@quick
@given(
    st.sampled_from([COMPARISONS, PAIRS, TESTS, TIMES.format("Post", "6 months"), PEOPLE]),
    st.sampled_from(list(LAYOUTS)),
    st.integers(0, 300),
    st.integers(0, 20),
    st.text(",\t\n-0e9.( a", max_size=4),
    st.lists(st.tuples(st.integers(0, 20), st.sampled_from(list(ROLES))), max_size=3),
)
@pytest.mark.slow
def test_any_sheet_with_any_roles_gives_a_table_or_problems(sheet, layout, at, cut, text, roles):
    draft = Draft.of(sheet[:at] + text + sheet[at + cut :])
    if not draft.file.unreadable:
        draft = draft.with_layout(layout)
        for column, role in roles:
            if draft.mapping.columns[column := column % len(draft.mapping.columns)].column:
                draft = draft.with_role(column, role)
    result = draft.result
    assert result.problems or check(result.data).ids
    if not result.problems and layout != "person":
        accounted = {
            row for rows in (*result.left_out.values(), *(rows for rows, _ in result.origins)) for row in rows
        }
        assert accounted == set(draft.cells.index)


def test_a_column_that_is_made_the_time_gives_each_row_its_time():
    rows = ["Treated,eins,31", "Treated,zwei,24", "Control,eins,30", "Control,zwei,29"]
    text = "\n".join(["Study,N,SD,Group,Messung,Mean", *(f"A,20,5,{row}" for row in rows)])
    draft = mapped(text, roles={"Messung": "time"}, values={"Messung": {"eins": "pre", "zwei": "post"}})
    assert list(map(sentence, imported(draft).studies)) == ONE
    (problem,) = mapped(draft, fields={"Mean": {"time": "post"}}).result.problems
    assert (problem.code, problem.column) == ("role_given_twice", "Messung")


@pytest.mark.parametrize(
    ("role", "meanings", "results", "rows"),
    [
        ("statistic", ("mean", "sd"), "mean", ("8", "2", "9", "3")),
        ("time", ("pre", "post"), "mean_sd", ("7 (1)", "8 (2)", "6 (1)", "9 (3)")),
    ],
)
def test_one_column_may_give_the_group_as_well_as_the_statistic_or_time(role, meanings, results, rows):
    labels = ["Warmed a", "Warmed b", "Ambient a", "Ambient b"]
    sheet = "Study,Label,N,Value\n" + "".join(f"A,{a},6,{b}\n" for a, b in zip(labels, rows, strict=True))
    groups = dict(zip(labels, ("treatment", "treatment", "control", "control"), strict=True))
    columns = (
        Assignment(column="Study", role="study"),
        Assignment(column="Label", role="group", values=groups),
        Assignment(column="Label", role=role, values=dict(zip(labels, meanings * 2, strict=True))),
        Assignment(column="N", role="n"),
        Assignment(column="Value", role=results),
    )
    (study,) = imported(opened(sheet).changed(layout="arm", columns=columns)).studies
    found = [(arm.n, arm.post.mean, arm.post.sd) for arm in (study.treatment, study.control)]
    assert found == [(6, 8, 2), (6, 9, 3)]


def test_rows_that_name_a_confidence_interval_are_kept_if_its_limits_have_columns():
    sheet = (
        "Study,Group,N,Mean,SD,Lower 95% CI,Upper 95% CI,Reported\n"
        "A,Treatment,20,8,2,,,SD\nA,Control,20,9,3,,,SD\n"
        "B,Treatment,16,8,,7,9,confidence interval\nB,Control,16,9,,7,11,confidence interval\n"
    )
    found = [study.treatment.post.sd for study in imported(mapped(sheet)).studies]
    assert found == approx([2, 4 / 2.13145])


NAMED_GROUPS = """study,group,n,mean,sd
A,Yoga,20,5,2
A,Pilates,21,6,2
A,Control,22,7,2
B,Yoga,30,4,2
B,Control,31,8,2
"""


def test_a_group_names_its_arm_even_in_a_study_with_one_treated_arm():
    meanings = {"group": {"Yoga": "treatment", "Pilates": "treatment"}}
    rows = imported(mapped(NAMED_GROUPS, values=meanings)).studies
    assert [(row.id, row.arm) for row in rows] == [
        ("A (Yoga)", "Yoga"),
        ("A (Pilates)", "Pilates"),
        ("B", "Yoga"),
    ]
    alike = mapped(NAMED_GROUPS.replace("A,Pilates,21,6,2\n", ""), values={"group": {"Yoga": "treatment"}})
    assert [row.arm for row in imported(alike).studies] == ["", ""]


def test_peoples_group_names_their_arm_too():
    groups = [("A", "Yoga"), ("A", "Control"), ("B", "Pilates"), ("B", "Control")]
    lines = [
        f"{study},{group},{pre},{post}" for study, group in groups for pre, post in ((5, 4), (7, 3), (6, 6))
    ]
    meanings = {"group": {"Yoga": "treatment", "Pilates": "treatment"}}
    rows = imported(mapped("\n".join(["study_id,group,pre,post", *lines]), values=meanings)).studies
    assert [(row.id, row.arm) for row in rows] == [("A", "Yoga"), ("B", "Pilates")]
