"""An import run again, on made-up sheets."""

from dataclasses import replace

from metadid_core.studies import tables
from metadid_core.work import edits, saved
from metadid_core.work.review import Review
from metadid_core.work.source import Source
from pages.data.wizard.reimport import reimported, remembering
from pages.data.wizard.steps import Import
from pages.shared.keeping.packed import pack_data, pack_settings, unpack_review
from tests.studies.samples import replied

SHEET = """Study,Outcome,Group,N,Mean,SD
A,pain,Treated,20,7,2
A,pain,Control,21,10,3
B,pain,Treated,30,6,2.5
B,pain,Control,31,9,3.5
C,pain,Treated,,5,2.2
C,pain,Control,41,8,3.2
A,sleep,Treated,20,70,20
A,sleep,Control,21,60,21
"""
SOURCE = Source("sheet.csv", "", False, "{}")


def read(text=SHEET, reply="each"):
    return replied(Import.of(text), {"Outcome": reply})


def begun(work=None):
    draft = (work or read()).draft
    return remembering(Review.begun(draft.data, draft.unticked), SOURCE, draft.data, draft.unticked)


def again(review, work):
    return reimported(review, SOURCE, work.draft.data, work.draft.unticked)


def edited(review, changes):
    data = review.work.analysis.data
    result = edits.edit(data, changes)
    return review.with_work(review.work.with_data(result.data, result.moved(tables.names(data.table))))


def column(review, name):
    return tables.by_column(review.datasets[0].table)[name]


def test_the_same_import_changes_nothing():
    review = edited(begun(), {(2, "n_treatment"): "40", (0, "dose"): "5"})
    result = again(review, read())
    assert (result.review.datasets, result.lost) == (review.datasets, ())


def test_edits_ticks_and_settings_outlast_a_corrected_and_reordered_file():
    review = edited(begun(), {(0, "sd_post_control"): "3.3", (1, "study_id"): "Baker", (3, "study_id"): "D"})
    review = review.with_work(
        review.work.with_better("lower").with_settings(exclude=["Baker"], outcome="Ache")
    )
    heading, *rows = SHEET.replace("30,6,", "30,6.5,").splitlines()
    result = again(review, read("\n".join([heading, *reversed(rows)])))
    new = result.review
    assert (new.names, new.work.better, result.lost) == (["Ache", "sleep"], "lower", ())
    assert column(new, "study_id") == ["C", "Baker", "A", "D"]
    assert (column(new, "mean_post_treatment")[1], column(new, "sd_post_control")[2]) == ("6.5", "3.3")
    assert set(new.work.settings.exclude) == {"Baker", "C"}


def test_where_both_changed_a_cell_the_file_wins_and_says_so():
    result = again(edited(begun(), {(0, "n_control"): "22"}), read(SHEET.replace("21,10", "23,10")))
    assert column(result.review, "n_control")[0] == "23"
    assert result.lost == ("pain · A: its control n is now “23”, where you had made it “22”.",)


def test_a_typed_number_does_not_follow_a_swap_of_the_groups():
    review = edited(begun(), {(0, "rho_control"): "0.7"})
    result = again(review, read().answered(groups={"Treated": "control", "Control": "treatment"}))
    assert not any(column(result.review, "rho_control"))
    assert ["control correlation is not kept" in sentence for sentence in result.lost] == [True]


def test_a_row_mended_in_the_file_is_ticked_again():
    assert begun().work.settings.exclude == ("C",)
    assert again(begun(), read(SHEET.replace(",,", ",40,"))).review.work.settings.exclude == ()


def test_deleted_rows_and_outcomes_stay_deleted():
    review = edited(begun(), edits.deletion(begun().datasets[0], [0])).without([1])
    for _ in range(2):
        review = again(review, read()).review
        assert (review.names, column(review, "study_id")) == (["pain"], ["B", "C"])


def test_a_row_that_was_added_in_both_places_counts_once():
    review = edited(begun(), {(3, "study_id"): "D", (3, "n_control"): "9"})
    result = again(review, read(SHEET + "D,pain,Treated,10,4,2\nD,pain,Control,11,7,2"))
    assert (column(result.review, "n_control"), len(result.lost)) == (["21", "31", "41", "11"], 1)


def test_another_answer_brings_other_outcomes_without_the_settings_of_the_first():
    review = begun(read(reply="only pain"))
    review = review.with_work(review.work.with_better("lower"))
    both = again(review, read()).review
    assert [(work.settings.outcome, work.better) for work in both.outcomes] == [
        ("pain", "lower"),
        ("sleep", None),
    ]
    other = again(review, read(reply="only sleep"))
    assert ([work.better for work in other.review.outcomes], len(other.lost)) == ([None], 1)


def test_the_import_is_saved_with_the_review():
    review = replace(begun(), source=replace(begun().source, file="with other sheets"))
    assert saved.loads(saved.dumps(review)).source == replace(review.source, file="")
    assert unpack_review(pack_data(review), pack_settings(review)).source == review.source


def test_a_plan_is_dropped_only_for_a_file_that_lacks_its_columns():
    answers = replace(read().answered(label="Study").answers, sheet="Data")
    assert Import.corrected(SHEET.replace("7,2", "8,2"), answers).answers.plan == answers.plan
    renamed = Import.corrected(SHEET.replace("Mean", "Average"), answers)
    assert (renamed.answers.plan, renamed.ready) == (None, True)
