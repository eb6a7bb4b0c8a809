"""Events that are typed into the form, and the measures that are offered for them. The studies are invented."""

import pytest

from metadid_core.review import Review, edits
from metadid_core.studies import Entry, TypedArm, TypedCell, check
from pages.data import study_entry
from tests.problems import refused
from tests.studies.samples import CLEAN, dataset


def entry(given, *treated, control=("9", "48")):
    arms = [("control", control), *(("treatment", values) for values in treated)]
    typed = (TypedArm(group, "", (TypedCell("post", given, values),)) for group, values in arms)
    return Entry("A", "rct", tuple(typed))


def counts(data, row=0):
    study = check(data).studies[row]
    return [(arm.post.events, arm.at_risk("post")) for arm in (study.control, study.treatment)]


@pytest.mark.parametrize("given", ["risk", "rate"])
def test_arms_are_merged_by_adding_their_counts(given):
    data = study_entry.convert(entry(given, ("0", "20"), ("4", "30")))
    assert counts(data) == [(9, 48), (4, 50)]
    assert study_entry.count_given_of(check(data).studies[0]) == given


def test_a_group_of_one_can_be_typed():
    assert counts(study_entry.convert(entry("risk", ("0", "1")))) == [(9, 48), (0, 1)]


def test_exposures_are_given_for_every_count_or_for_none():
    assert counts(study_entry.convert(entry("rate", ("4", ""), control=("9", "")))) == [(9, 1), (4, 1)]
    with refused("missing_value", column="treatment after exposure"):
        study_entry.convert(entry("rate", ("4", "")))


@pytest.mark.parametrize(
    ("values", "code"),
    [
        (("51", "50"), "more_events_than_people"),
        (("2.5", "50"), "out_of_range"),
        (("4", ""), "missing_value"),
    ],
)
def test_an_impossible_count_is_named(values, code):
    with refused(code, "treatment, after"):
        study_entry.convert(entry("risk", values))


def test_each_time_has_its_own_total():
    cells = (TypedCell("pre", "risk", ("20", "100")), TypedCell("post", "risk", ("8", "300")))
    arm = (
        check(study_entry.convert(Entry("A", "pp", (TypedArm("treatment", "", cells),)))).studies[0].treatment
    )
    assert [(arm.cell(time).events, arm.size(time)) for time in ("pre", "post")] == [(20, 100), (8, 300)]


def test_a_correction_starts_from_the_tables_counts():
    data = edits.edit(study_entry.convert(old := entry("risk", ("4", "50"))), {(0, "n_treatment"): "55"}).data
    assert study_entry.up_to_date(data, old).arms[1].cells[0].values == ("4", "55")
    assert counts(study_entry.corrected(data, old, entry("risk", ("5", "55"))).data) == [(9, 48), (5, 55)]


def test_another_arm_shares_the_controls_counts():
    data = dataset("study,event.e,n.e,event.c,n.c\nA,4,50,9,48\n")
    (control,) = study_entry.AdditionalRow(data, check(data).studies[0], "arm").start().arms
    assert control.cells == (TypedCell("post", "risk", ("9", "48")),)


def test_only_the_measures_that_suit_the_table_are_offered():
    of_events = Review.from_data(study_entry.convert(entry("risk", ("4", "50")))).work
    assert of_events.measures == ["odds_ratio", "risk_ratio", "rate_ratio"]
    assert Review.from_data(dataset(CLEAN)).work.measures == ["relative", "absolute", "smd", "ratio_of_means"]
