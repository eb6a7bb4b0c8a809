import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from metadid_core.model import Analysis, Settings
from metadid_core.review import edits
from metadid_core.review.migration import from_version_1
from metadid_core.studies import STANDARD, Dataset, ReportedEffect, Table, check, find_warnings
from pages.data.remedies import remedies
from tests.studies.samples import AWKWARD, CLEAN, RCT, checked, dataset, places, quick, said, same, studies

EFFECTS = "study_id,design,effect,effect_se,effect_scale,trend,trend_se\n"
PP = "study_id,n_treatment,mean_pre_treatment,sd_pre_treatment,mean_post_treatment,sd_post_treatment"


def test_every_problem_is_reported_with_its_place_and_the_sound_rows_are_kept():
    result = checked((AWKWARD / "three_problems.csv").read_text())
    assert places(result) == [("S01", "n_treatment"), ("S03", "sd_post_control"), ("S08", "rho")]
    assert [problem.row for problem in result.problems] == [0, 2, 7]
    assert (len(result.studies), len(result.ids)) == (7, 10)


def test_an_se_stands_in_for_an_sd_but_never_replaces_one():
    result = checked(f"{RCT},se_post_control,se_post_treatment\nA,25,10.5,,25,8.5,3,2,2")
    assert (result.studies[0].control.post.sd, result.studies[0].treatment.post.sd) == (10, 3)
    assert "standard errors" in said(result)


def test_an_arms_own_correlation_wins():
    (study,) = studies(f"{PP},rho,rho_treatment\nA,20,10,2,8,2,0.3,0.7")
    assert study.treatment.rho == 0.7


def test_cells_that_the_design_does_not_need_are_kept():
    (study,) = studies(f"{PP},sd_change_treatment\nA,20.5,10,2,8,2,1.5")
    assert (study.design, study.treatment.n, study.treatment.change.sd) == ("pp", 20.5, 1.5)


def with_gap(*columns):
    data = dataset(CLEAN)
    return edits.edit(data, {(2, name): "" for name in ("design", *columns)}).data


@pytest.mark.parametrize("column", ["sd_post_control", "sd_pre_control", "sd_pre_treatment"])
def test_a_blank_sd_is_a_problem_that_borrowing_mends_and_does_not_change_the_design(column):
    data = with_gap(column)
    assert places(check(data)) == [("S03", column)]
    assert check(edits.edit(data, edits.borrowed_sds(data)).data).studies[2].design == "did"


@pytest.mark.parametrize("column", ["n_control", "mean_post_control"])
def test_no_gap_costs_a_row_its_control_group(column):
    assert places(check(with_gap(column))) == [("S03", column)]


@pytest.mark.parametrize(("column", "design"), [("sd_post_control", "pp"), ("sd_pre_control", "rct")])
def test_version_1_keeps_the_design_that_it_inferred_past_a_gap(column, design):
    work = from_version_1(Analysis(with_gap(column), Settings()), ())
    assert work.analysis.studies[2].design == design


def test_a_design_inferred_past_a_gap_says_what_is_lacking():
    result = check(with_gap("mean_pre_control"))
    assert result.studies[2].design == "rct"
    assert "would also need: control before." in said(result)


def test_a_trial_marked_rct_that_has_baselines_is_pointed_out():
    assert "S03: analysed as post-only, as its design says" in said(
        checked(CLEAN.replace("S03,did", "S03,RCT"))
    )


def test_an_unreadable_cell_is_a_problem_and_does_not_change_the_design():
    result = checked(CLEAN.replace("S03,did", "S03,").replace("44.809", "see figure"))
    assert places(result) == [("S03", "mean_pre_control")]


def test_names_that_only_look_the_same_are_repeats():
    result = checked(CLEAN.replace("S01", "Müller 2019").replace("S02", "Mu\u0308ller\u00a02019"))
    assert [problem.row for problem in result.problems] == [0, 1]


def test_a_blank_direction_is_a_problem_where_other_rows_give_one():
    def table(*directions):
        return checked(
            "\n".join([f"{PP},direction", *(f"S{at},20,10,2,8,2,{d}" for at, d in enumerate(directions))])
        )

    assert (table("lower", "").mixed_directions, places(table("lower", ""))) == (False, [("S1", "direction")])
    assert places(table("", "")) == []
    mixed = table("Decrease", "higher is better", "")
    assert (mixed.mixed_directions, places(mixed)) == (True, [("S2", "direction")])
    assert [study.direction for study in mixed.studies] == ["lower", "higher"]


def test_the_users_own_columns():
    result = checked(
        f'{PP}, Dose (mg) ,Support,Randomized\nA,20,10,2,8,2,"1,5",none,Yes\nB,20,10,2,8,2,NR,phone,'
    )
    assert result.extra_columns == ("Dose (mg)", "Support")
    assert [list(study.extras.values()) for study in result.studies] == [[1.5, "none"], [None, "phone"]]
    assert [study.randomised for study in result.studies] == [True, None]


def test_a_list_in_a_users_column_does_not_change_how_results_are_read():
    (study,) = studies(f'{PP},arms\nA,20,10.125,2.125,8.125,2.125,"1,2"')
    assert study.treatment.pre.mean == 10.125


def test_a_reported_effect():
    first, second = studies(EFFECTS + "A,did,-0.4,0.2,Hedges' g,0.1,0.15\nB,rct,2,1,MD,,")
    assert repr(first.reported) == repr(ReportedEffect(-0.4, 0.2, "smd", 0.1, 0.15))
    assert same(second.reported, ReportedEffect(2.0, 1.0, "absolute"))


def test_metafors_variance_gives_the_se():
    assert studies("slab,design,yi,vi,effect_scale\nA,rct,0.5,0.04,smd")[0].reported.effect_se == 0.2


def test_the_cells_win_over_an_effect_computed_from_them():
    assert studies(f"{RCT},yi,vi\nA,20,10.5,2,21,8.5,3,-0.7,0.1")[0].reported is None


@pytest.mark.parametrize(
    ("row", "columns"),
    [
        ("A,,0.5,,,,", ["design", "effect_scale", "effect_se"]),
        ("A,rct,0.5,0,smd,,", ["effect_se"]),
        ("A,rct,0.5,0.2,odds ratio,,", ["effect_scale"]),
        ("A,pp,0.5,0.2,smd,0.1,0.1", ["trend"]),
        ("A,did,0.5,0.2,smd,0.1,", ["trend_se"]),
        ("A,did,0.5,0.2,smd,0.1,0.2", ["trend_se"]),
    ],
)
def test_faults_of_a_reported_effect(row, columns):
    assert [column for _, column in places(checked(EFFECTS + row))] == columns


CELLS = st.sampled_from(
    [
        "",
        "",
        "NR",
        "0",
        "-1",
        "2",
        "30",
        "0.5",
        "1,250",
        "1e60",
        "1e-40",
        "3 (1)",
        "did",
        "pp",
        "smd",
        "lower",
    ]
)


@quick
@given(
    st.lists(
        st.lists(CELLS | st.text(max_size=4), min_size=len(STANDARD), max_size=len(STANDARD)), max_size=3
    ),
    st.sets(st.sampled_from(STANDARD)),
)
def test_any_table_is_checked_and_each_row_is_a_study_or_has_a_problem(rows, absent):
    kept = [at for at, name in enumerate(STANDARD) if name not in absent]
    table = Table(tuple(STANDARD[at] for at in kept), tuple(tuple(row[at] for at in kept) for row in rows))
    result = check(Dataset(table))
    filled = sum(any(map(str.strip, row)) for row in table.rows)
    assert len(result.studies) + len({problem.row for problem in result.problems}) == filled
    for problem in result.problems:
        assert all(remedy.changes for remedy in remedies(Dataset(table), problem))


@quick
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=5, max_size=5))
def test_a_study_that_passes_can_be_computed_with(values):
    result = check(Dataset(Table(tuple(PP.split(",")), (("A", *map(repr, values)),))))
    assert bool(result.studies) != bool(result.problems)
    for study in result.studies:
        assert 0 < study.treatment.pre.sd**2 / study.treatment.n < math.inf
        assert all(hint.studies == ("A",) for hint in find_warnings([study], "absolute"))
