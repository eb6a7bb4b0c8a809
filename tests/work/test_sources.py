"""Several sources in one review, each replaced by a corrected file. The sheets are made up."""

import json
from dataclasses import replace

import pytest

from metadid_core.review import Review, Source, edits, replacing, saved
from metadid_core.studies import tables
from pages.data.importer.draft import Draft
from pages.shared.persistence.storage import pack_data, pack_settings, unpack_review
from tests.importing.sheets import imported, mapped
from tests.importing.test_faults import GLUCOSE, WORDS
from tests.studies.samples import FAULTS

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


def begun(draft=None):
    draft = draft or mapped(SHEET)
    review = Review.from_data(draft.result.data, draft.faulty)
    return replacing.with_source(review, Source("first", draft.mapping), draft.result.data, draft.faulty)


def added(review, draft, name="second"):
    review = review.with_more(draft.result.data, draft.faulty)
    return replacing.with_source(review, Source(name, draft.mapping), draft.result.data, draft.faulty)


def again(review, draft, name="first"):
    imported(draft)
    return replacing.replace_source(review, Source(name, draft.mapping), draft.result.data, draft.faulty)


def edited(review, changes):
    data = review.work.analysis.data
    result = edits.edit(data, changes)
    return review.with_work(review.work.with_data(result.data, result.moved(tables.names(data.table))))


def column(review, name):
    return tables.by_column(review.datasets[0].table)[name]


def test_the_same_import_changes_nothing():
    review = edited(begun(), {(2, "n_treatment"): "40", (0, "dose"): "5"})
    result = again(review, mapped(SHEET))
    assert ([data.table for data in result.review.datasets], result.changes, result.lost) == (
        [data.table for data in review.datasets],
        [],
        [],
    )


def test_edits_ticks_and_settings_outlast_a_corrected_and_reordered_file():
    review = edited(begun(), {(0, "sd_post_control"): "3.3", (1, "study_id"): "Baker", (3, "study_id"): "D"})
    work = review.work.with_better("lower").with_settings(exclude=["Baker", "C"], outcome="Ache")
    heading, *rows = SHEET.replace("30,6,", "30,6.5,").splitlines()
    result = again(review.with_work(work), mapped("\n".join([heading, *reversed(rows)])))
    new = result.review
    assert (new.names, new.work.better, result.lost) == (["Ache", "sleep"], "lower", [])
    assert result.changes == ["Ache · Baker: treatment after from 6 to 6.5."]
    assert column(new, "study_id") == ["A", "Baker", "C", "D"]
    assert (column(new, "mean_post_treatment")[1], column(new, "sd_post_control")[0]) == ("6.5", "3.3")
    assert set(new.work.settings.exclude) == {"Baker", "C"}


@pytest.mark.parametrize("cell", ["n_control", "rho_control"])
def test_a_typed_number_gives_way_where_the_file_changes_its_row_and_is_listed(cell):
    result = again(edited(begun(), {(0, cell): "0.7"}), mapped(SHEET.replace("21,10", "23,10")))
    assert "0.7" not in result.review.datasets[0].table.rows[0]
    assert ["(0.7) is not kept" in sentence for sentence in result.lost] == [True]


def test_a_row_corrected_in_the_file_is_ticked_again():
    assert begun().work.settings.exclude == ("C",)
    assert again(begun(), mapped(SHEET.replace(",,", ",40,"))).review.work.settings.exclude == ()


def test_rows_come_and_go_with_the_file():
    result = again(begun(), mapped(SHEET.replace("\nB,", "\nE,")))
    assert column(result.review, "study_id") == ["A", "C", "E"]
    assert result.changes == ["pain · B is removed.", "pain · E is new."]


def test_deleted_rows_and_outcomes_stay_deleted():
    review = edited(begun(), edits.deletion(begun().datasets[0], [0])).without([1])
    for _ in range(2):
        review = again(review, mapped(SHEET)).review
        assert (review.names, column(review, "study_id")) == (["pain"], ["B", "C"])


def test_another_filter_brings_other_outcomes_without_the_settings_of_the_first():
    review = begun(mapped(SHEET, keep={"Outcome": ("pain",)}))
    review = review.with_work(review.work.with_better("lower"))
    both = again(review, mapped(SHEET)).review
    assert [(work.settings.outcome, work.better) for work in both.outcomes] == [
        ("pain", "lower"),
        ("sleep", None),
    ]
    other = again(review, mapped(SHEET, keep={"Outcome": ("sleep",)}))
    assert ([work.better for work in other.review.outcomes], len(other.lost)) == ([None], 1)


def test_a_corrected_file_of_people_replaces_only_its_own_trial():
    review = added(begun(mapped("summary.csv")), mapped("people.csv", **WORDS))
    new = again(review, mapped("people_corrected.csv", **WORDS), "second").review
    before, after = review.work.analysis.studies, new.work.analysis.studies
    assert (len(new.outcomes), [study.id for study in after], len(after)) == (
        1,
        [study.id for study in before],
        6,
    )
    assert repr(after[:5]) == repr(before[:5])
    assert after[5].individual and after[5].treatment.post.mean != before[5].treatment.post.mean
    assert {sample.study for sample in new.datasets[0].samples} == {"Our trial 2024"}


def test_a_pasted_study_outlasts_the_correction_of_the_file():
    review = added(begun(mapped("outcomes.xlsx", units=GLUCOSE)), mapped("late_study.tsv", units=GLUCOSE))
    corrected = Draft.of((FAULTS / "outcomes_corrected.xlsx").read_bytes(), review.sources[0].mapping)
    new = again(review, corrected).review
    assert (new.names, [source.name for source in new.sources]) == (review.names, ["first", "second"])
    assert column(new, "study_id")[4:] == ["Evans 2022"]
    assert list(map(float, column(new, "mean_post_treatment"))) == pytest.approx(
        [121, 6.3 * 18, 128, 126, 6.9 * 18]
    )


def test_sources_have_distinct_names_and_are_saved_without_their_files():
    review = added(begun(), mapped(SHEET.replace("\nA,", "\nX,").split("\nB,")[0]), "first")
    assert [source.name for source in review.sources] == ["first", "first (2)"]
    kept = replace(review, sources=tuple(replace(source, file="packed") for source in review.sources))
    assert saved.loads(saved.dumps(kept)) == review
    assert unpack_review(pack_data(kept), pack_settings(kept)) == kept


def test_a_saved_mapping_is_fitted_to_a_file_with_other_headings():
    draft = Draft.of(SHEET.replace("Mean", "Average"), mapped(SHEET).mapping)
    assert (draft.ready, mapped(draft).result.data.table) == (False, mapped(SHEET).result.data.table)


def test_the_import_in_a_file_of_version_2_can_be_run_again():
    review = saved.loads((FAULTS / "knee_analysis.json").read_bytes())
    (source,) = review.sources
    result = again(review, Draft.of((FAULTS / "knee_review.csv").read_bytes(), source.mapping), source.name)
    assert (result.changes, result.lost) == ([], [])
    assert [data.table for data in result.review.datasets] == [
        tables.with_unambiguous_numbers(data.table) for data in review.datasets
    ]
    assert [len(work.source_rows) for work in review.outcomes] == [
        len(each.data.table.rows) for each in source.outcomes
    ]


def test_the_plan_and_replies_of_version_2_become_a_mapping():
    document = json.loads((FAULTS / "knee_analysis.json").read_bytes())
    plan = {
        "layout": "arm",
        "keep": {"Outcome": ["pain"]},
        "study": ["Study"],
        "arm": "Group",
        "group": "Group",
        "groups": {"Control": "control"},
        "columns": [
            [[role, "post", None], name] for role, name in (("n", "N"), ("mean", "Mean"), ("se", "SD"))
        ],
    }
    replies = {"arm:Group:Treated": "treatment", "outcome:Outcome": "each"}
    document["source"]["answers"] = json.dumps(
        {"sheet": None, "encoding": None, "replies": replies, "plan": plan}
    )
    (source,) = saved.loads(json.dumps(document).encode()).sources
    first, _ = imported(Draft.of(SHEET, source.mapping)).studies
    assert (first.id, first.treatment.post.mean, first.control.post.sd) == (
        "A",
        7,
        pytest.approx(3 * 21**0.5),
    )


def test_rows_that_gain_an_arms_name_are_still_the_same_rows():
    old = [{"study_id": "A", "follow_up": weeks} for weeks in ("4", "8")]
    assert replacing.match_rows(old, [row | {"arm": "Yoga"} for row in reversed(old)]) == {0: 1, 1: 0}
