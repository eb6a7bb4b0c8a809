"""Arms, instruments, follow-ups and outcomes all come through the wizard, from made-up sheets."""

import pytest
from pytest import approx

from metadid_core.work.review import Review
from pages.data.wizard.steps import Import
from tests.studies.samples import FAULTS, asked, imported, replied

ARMS = """Study,Group,Test,Age,N,Baseline mean,Baseline SD,Post mean,Post SD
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
WEEKS = """Study,{},Treated N,Treated mean,Treated SD,Control N,Control mean,Control SD
A,3,20,7,2,20,10,2
A,6,20,6,2,20,9,2
"""


def ends(work):
    return [(row.follow_up, row.treatment.post.mean, row.control.post.mean) for row in imported(work).studies]


def test_instruments_of_one_outcome_each_meet_their_own_control():
    rows = imported(replied(Import.of(ARMS), {"Test": "all"})).studies
    assert [(row.arm, row.measure, row.control.post.mean) for row in rows] == [
        ("Treatment 1", "BAI", 29),
        ("Treatment 2", "BAI", 29),
        ("Treatment 1", "PSWQ", 60),
    ]


def test_each_arm_keeps_its_own_number_for_a_covariate():
    rows = imported(replied(Import.of(ARMS), {"Test": "all"})).studies
    assert [row.extras["Age"] for row in rows] == [38.9, 41.9, 38.9]


def test_a_column_can_be_named_as_the_outcome_or_as_the_instrument():
    apart = Import.of(ARMS).with_column_for("outcome", "Test")
    for work in (apart, replied(Import.of(ARMS), {"Test": "each"})):
        assert (work.ready, work.column_for("outcome")) == (True, "Test")
        assert Review.begun(work.draft.data).names == ["BAI", "PSWQ"]
        pooled = work.with_column_for("measure", "Test")
        assert (pooled.column_for("outcome"), len(pooled.draft.parts)) == (None, 1)


def test_a_control_with_no_treated_arm_is_named():
    work = replied(Import.of(ARMS + "A,Control,HAMA,40,21,20,4,19,4"), {"Test": "all"})
    assert [warning for warning in work.warnings() if warning.endswith("left out: 7.")]


def test_follow_ups_share_their_baseline():
    work = Import.of(TIMES.format("8 weeks", "1 year"))
    assert ends(work) == [(8, 7, 10), (52, 6, 9)]
    assert {(row.treatment.pre.mean, row.control.pre.mean) for row in imported(work).studies} == {(10, 11)}


def test_follow_ups_in_words_are_asked_about():
    work = replied(Import.of(TIMES.format("Post", "Later")), {"Later": "post"})
    assert ends(replied(work, {"weeks:Post": "8", "weeks:Later": "26"})) == [(8, 7, 10), (26, 6, 9)]


def test_two_wordings_of_after_are_both_read():
    lines = TIMES.format("Post", "Post-intervention").splitlines()
    other = [line.replace("A,", "B,") for line in lines[1:] if ",Post," not in line]
    work = Import.of("\n".join([*(line for line in lines if "Post-" not in line), *other]))
    assert ends(work) == [(None, 7, 10), (None, 6, 9)]


@pytest.mark.parametrize(
    ("heading", "replies", "weeks"),
    [("Follow-up (weeks)", {}, 3), ("Months", {}, 13), ("Follow-up", {"Follow-up": "months"}, 13)],
)
def test_the_unit_of_follow_up_is_asked_unless_it_is_stated(heading, replies, weeks):
    assert ends(replied(Import.of(WEEKS.format(heading)), replies))[0] == (approx(weeks), 7, 10)


def test_the_unit_of_follow_up_is_asked_in_a_table_that_needs_no_plan():
    work = replied(Import.of(WEEKS.format("Follow-up").replace("A,6", "B,6")), {"Follow-up": "months"})
    assert (work.draft.as_typed, ends(work)) == (True, [(13, 7, 10), (26, 6, 9)])


def test_clusters_and_crossover_are_mapped():
    text = """Study,Group,N,Mean,SD,Number of clusters,ICC,Cross-over
A,Treated,200,7,2,10,0.05,no
A,Control,180,10,2,9,0.05,no
B,Treated,20,7,2,,,yes
B,Control,20,9,2,,,yes
"""
    cluster, crossover = imported(Import.of(text)).studies
    assert (cluster.treatment.clusters, cluster.control.clusters, cluster.icc) == (10, 9, 0.05)
    assert (cluster.crossover, crossover.crossover) == (False, True)


def test_a_review_keeps_its_outcomes_and_effects_when_its_plan_is_changed():
    work = Import.of((FAULTS / "review.rm5").read_bytes())
    changed = work.answered(spread="sd")
    assert (asked(changed), changed.draft.as_typed, work.draft.faulty) == ([], False, [])

    def read(draft):
        return [
            repr((part.name, row.name, row.design, row.treatment, row.reported, row.extras.get("subgroup")))
            for part, checked in draft.parts
            for row in checked.studies
        ]

    assert sorted(read(changed.draft)) == sorted(read(work.draft))
