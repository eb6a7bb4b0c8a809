"""Adding an arm, a measure or a follow-up to a study in the form."""

from dataclasses import replace

from metadid_core.model import Settings, grouping
from metadid_core.review import edits
from metadid_core.studies import Cell, Entry, TypedArm, TypedCell, check
from pages.data import study_entry
from pages.data.study_entry import AdditionalRow, convert, require_new
from tests.problems import refused
from tests.studies.samples import dataset, same


def arm(group, n, pre, post):
    return TypedArm(group, n, (TypedCell("pre", "se", (pre, "2")), TypedCell("post", "se", (post, "1"))))


FIRST = Entry(
    "A", "did", (arm("control", "25", "50", "48"), arm("treatment", "36", "51", "40")), follow_up="8"
)


def further(data, kind):
    return AdditionalRow(data, check(data).studies[0], kind)


def with_yoga(data):
    adding = further(data, "arm")
    start = adding.start()
    return adding.added(
        replace(start, arm="Yoga", arms=(*start.arms, arm("treatment", "16", "52", "44"))), "CBT"
    )


def test_another_arm_shares_the_control_as_it_was_typed():
    assert further(convert(FIRST), "arm").start() == replace(FIRST, arms=FIRST.arms[:1])
    edited = with_yoga(convert(FIRST))
    first, second = check(edited.data).studies
    assert (first.id, second.id, second.follow_up, second.treatment.pre) == (
        "A (CBT)",
        "A (Yoga)",
        8,
        Cell(52, 8),
    )
    assert same(first.control, second.control)
    assert edited.moved(["A"]) == {"A": "A (CBT)"}
    assert {note.study for note in edited.data.notes} == {"A (CBT)", "A (Yoga)"}


def test_another_arm_shares_the_control_as_it_was_since_edited():
    data = edits.edit(convert(FIRST), {(0, "sd_post_control"): "7"}).data
    first, second = check(with_yoga(data).data).studies
    assert same(first.control, second.control) and second.control.post.sd == 7


def test_the_model_ties_a_control_whose_means_have_many_figures():
    data = edits.edit(replace(convert(FIRST), entries=()), {(0, "mean_post_control"): repr(145 / 3)}).data
    controls, treated = grouping.group_rows(check(with_yoga(data).data).studies, Settings()).people.T
    assert (len(set(controls)), len(set(treated))) == (1, 2)


def test_a_borrowed_sd_stays_marked_where_it_is_copied():
    data = edits.edit(convert(FIRST), {(0, "sd_borrowed"): "sd_post_control sd_pre_treatment"}).data
    assert check(with_yoga(data).data).studies[1].borrowed == ("sd_post_control",)


def test_another_follow_up_keeps_the_baseline_sd_whatever_its_n():
    adding = further(edits.edit(convert(FIRST), {(0, "direction"): "lower"}).data, "follow_up")
    start = adding.start()
    assert [each.n for each in start.arms] == ["", ""]
    later = TypedCell("post", "sd", ("39,5", "6"))
    arms = tuple(replace(each, n="20", cells=(*each.cells, later)) for each in start.arms)
    first, second = check(adding.added(replace(start, arms=arms, follow_up="6 months")).data).studies
    assert (first.id, second.id, second.direction) == ("A (8 weeks)", "A (26 weeks)", "lower")
    assert (second.control.pre, second.treatment.pre) == (Cell(50, 10), Cell(51, 12))


def test_another_measure_of_an_imported_study_keeps_its_people():
    data = dataset(
        "study_id,arm,n_control,n_treatment,mean_post_control,sd_post_control,mean_post_treatment,"
        "sd_post_treatment,clusters_control,clusters_treatment,icc\nB,CBT,40,42,9,2,7,2,4,5,0.1"
    )
    sizes = (TypedArm("control", "40", ()), TypedArm("treatment", "42", ()))
    expected = Entry("B", "rct", sizes, arm="CBT", clusters_control="4", clusters_treatment="5")
    assert further(data, "measure").start() == expected


def test_rows_that_nothing_tells_apart_are_refused():
    data = convert(FIRST)
    with refused("duplicate_row"):
        require_new(data, replace(FIRST, follow_up="8 weeks"))
    with refused("missing_label", "arm"):
        further(data, "arm").added(replace(FIRST, arm="Yoga"))
    with refused("duplicate_row"):
        further(data, "arm").added(replace(FIRST, arm="Yoga"), "yoga")


def test_one_of_a_studys_rows_is_corrected_alone():
    data = with_yoga(convert(FIRST)).data
    entry = next(entry for entry in data.entries if entry.study == "A (CBT)")
    shown = study_entry.up_to_date(data, entry)
    assert (shown.study, shown.arm) == ("A", "CBT")
    new = replace(shown, arms=(shown.arms[0], arm("treatment", "36", "51", "41")))
    require_new(data, new, but=entry.study)
    rows = check(study_entry.corrected(data, entry, new).data).studies
    assert [(row.id, row.treatment.post.mean) for row in rows] == [("A (CBT)", 41), ("A (Yoga)", 44)]
