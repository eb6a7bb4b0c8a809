"""A review of several outcomes: how a table is split, and what passes between the parts."""

import io
import json
from dataclasses import replace

import pandas as pd
import pytest

from metadid_core import as_individual_did, meta_did, normal, simulate_meta_did
from metadid_core.cli import main
from metadid_core.importing import to_dataset
from metadid_core.model import Scenario, preset_of
from metadid_core.review import Review, pool_outcomes, saved, split_outcome, with_copied_settings
from metadid_core.review.review import UNNAMED
from metadid_core.studies import Dataset, Entry, Note, Sample, Table, tables, under
from tests.importing.sheets import doubted, mapped, opened
from tests.problems import refused
from tests.studies.samples import RCT
from tests.tables import answered_review, live, review_table

TABLE = review_table()
REVIEW = answered_review(Review.from_data(to_dataset(TABLE)))


def dataset(*rows, columns=("study_id", "outcome", "n_control"), **story):
    return Dataset(Table(columns, rows), **story)


def column(review, name):
    return [tables.by_column(data.table).get(name) for data in review.datasets]


def test_spellings_are_one_outcome_and_a_blank_loses_no_row():
    rows = [("A", "Back pain", "1"), ("A", "Sleep", "2"), ("B", " back  PAIN", "3"), ("C", "", "4")]
    review = Review.from_data(dataset(*rows, ("D", "Backpain", "5")))
    assert review.names == ["Back pain", "Sleep", UNNAMED]
    assert column(review, "n_control") == [["1", "3", "5"], ["2"], ["4"]]
    assert column(review, "outcome") == [None] * 3


def test_all_that_belongs_to_a_row_follows_it():
    data = dataset(("A", "Pain", "1"), ("A", "Sleep", "2"), ("B", "Sleep", "3"))
    second = tables.names(data.table)[1]
    data = replace(
        data,
        notes=(Note("Of the sheet."), Note(f"{second}: converted.", second)),
        samples=(Sample(second, "control", "pre", (1.0,)),),
        entries=(Entry(second, "did", ()),),
    )
    pain, sleep = Review.from_data(data, leave_out=[second]).outcomes
    assert (pain.analysis.data.notes, pain.settings.exclude) == ((Note("Of the sheet."),), ())
    assert pain.analysis.data.samples == pain.analysis.data.entries == ()
    own = sleep.analysis.data
    assert own.notes == (Note("Of the sheet."), Note("A: converted.", "A"))
    assert (own.samples[0].study, own.entries[0].study, *sleep.settings.exclude) == ("A",) * 3


def test_a_note_on_one_outcome_stays_out_of_the_others():
    note = Note(f"{under('Sleep')} the review has no numbers for B.")
    review = Review.from_data(dataset(("A", "Pain", "1"), ("A", "Sleep", "2"), notes=(note,)))
    assert [data.notes for data in review.datasets] == [(), (note,)]


def test_a_number_keeps_the_meaning_that_another_outcomes_rows_gave_it():
    data = dataset(("A", "Steps", "1,250"), ("A", "Pain", "3,5"), columns=("study_id", "outcome", "effect"))
    steps = Review.from_data(data).datasets[0].table
    assert tables.read_numbers(tables.by_column(steps))["effect"] == [1.25]


def with_an_outcome_each(heading):
    """Twelve post-only trials whose mean differences are 1 to 12, all with one standard error."""
    rows = (f"S{n},50,{20 + n},2,50,{20 + 2 * n},2,Test {n}" for n in range(1, 13))
    return "\n".join([f"{RCT},{heading}", *rows])


def differences(review):
    return [
        [study.treatment.post.mean - study.control.post.mean for study in work.analysis.studies]
        for work in review.outcomes
    ]


@pytest.mark.parametrize("heading", ["outcome", "Outcome", "Endpoint", "Outcome measure"])
def test_an_import_asks_even_where_each_study_has_its_own_outcome(heading):
    work = opened(with_an_outcome_each(heading).encode())
    assert doubted(work) == [heading]
    apart, pooled = (
        Review.from_data(mapped(work, roles={heading: role}).result.data) for role in ("outcome", "measure")
    )
    assert apart.names == [f"Test {n}" for n in range(1, 13)]
    assert differences(apart) == [[n] for n in range(1, 13)]
    assert differences(pooled) == [list(range(1, 13))]


@pytest.mark.parametrize("heading", ["outcome", "Outcome", "Endpoint"])
def test_a_program_pools_an_outcome_for_each_study_only_when_told_to(heading):
    table = pd.read_csv(io.StringIO(with_an_outcome_each(heading))).assign(randomised="yes")
    with refused("choose_outcome", "12 outcomes", "“measure”"):
        live(table, scale="absolute")
    assert live(table, scale="absolute", outcome="Test 9").estimate().value == pytest.approx(9, abs=0.1)
    pooled = live(table.rename(columns={heading: "measure"}), scale="absolute", measures_share_unit=True)
    assert pooled.estimate().value == pytest.approx(6.5, abs=0.1)


def test_further_rows_join_their_outcome_though_it_was_renamed():
    review = Review.from_data(dataset(("A", "TG", "1"), ("A", "LDL", "2")))
    review = review.with_work(review.work.with_settings(outcome="Triglycerides")).at(1)
    review = review.with_more(dataset(("B", "tg", "3"), ("B", "HDL", "4")))
    review = review.with_more(dataset(("C", "5"), columns=("study_id", "n_control")))
    assert review.names == ["Triglycerides", "LDL", "HDL"]
    assert column(review, "n_control") == [["1", "3"], ["2", "5"], ["4"]]


def test_a_study_is_randomised_or_not_in_every_outcome():
    table = TABLE.assign(randomised=["yes", *[""] * (len(TABLE) - 1)])
    review, first = Review.from_data(to_dataset(table)), TABLE.study_id[0]
    assert [work.analysis.studies[0].randomised for work in review.outcomes] == [True] * 3
    corrected = review.at(2).with_allocations({first: "no"})
    assert [work.analysis.studies[0].randomised for work in corrected.outcomes] == [False] * 3
    assert all("randomised" in work.questions for work in corrected.outcomes)


def test_settings_are_copied_only_where_they_mean_the_same():
    table = review_table(4).assign(dose=lambda t: (t.index % 3).where(t.outcome != "Outcome 2"))
    source, lacking, opposite, other = answered_review(Review.from_data(to_dataset(table))).outcomes
    priors = {"treatment_effect_mean": normal(-0.1, 0.2)}
    source = source.with_settings(
        robust_heterogeneity=True, covariates="dose", threshold=0.05, pp_trend_shift=0.02, priors=priors
    )
    source = source.with_settings(exclude=table.study_id[0])
    review = Review((source, lacking, opposite.with_better("higher"), other.with_measure("absolute")))
    copies = [work.settings for work in with_copied_settings(review, [1, 2, 3]).outcomes[1:]]
    assert all(s.robust_heterogeneity and not s.exclude for s in copies)
    assert [s.covariates for s in copies] == [(), ("dose",), ("dose",)]
    assert [(s.threshold, s.pp_trend_shift) for s in copies] == [(0.05, 0.02), (0.05, 0), (0, 0)]
    assert [s.priors.chosen() for s in copies] == [priors, {}, {}]
    assert [(s.scale, s.benefit) for s in copies[1:]] == [("relative", "higher"), ("absolute", "lower")]
    ticked = with_copied_settings(review, [1], ticks=True)
    assert ticked.outcomes[1].settings.exclude == source.settings.exclude


def test_a_share_of_regression_to_the_mean_stays_with_its_outcome():
    first, second, third, _ = answered_review(Review.from_data(to_dataset(review_table(4)))).outcomes
    review = Review(
        (first.with_settings(regression_to_mean=0.5), second, third.with_settings(regression_to_mean=0.2))
    )
    copies = with_copied_settings(review, [1, 2]).outcomes
    assert [work.settings.regression_to_mean for work in copies] == [0.5, 0, 0.2]


def test_a_copied_preset_is_restated_in_the_other_outcomes_units():
    points = REVIEW.outcomes[1].with_measure("absolute")
    review = Review((REVIEW.work.with_preset("sceptical"), points))
    priors = with_copied_settings(review, [1]).outcomes[1].settings.priors
    assert preset_of(priors) == "sceptical"
    assert priors == points.with_preset("sceptical").settings.priors != review.work.settings.priors


def test_pooled_instruments_keep_their_directions_and_ask_for_the_effect_measure():
    review = pool_outcomes(REVIEW.with_work(REVIEW.work.with_better("higher")), [0, 2], "Mood")
    assert (review.names, review.work.measure) == (["Mood", "Outcome 2"], None)
    assert column(review, "measure")[0] == ["Outcome 1"] * 8 + ["Outcome 3"] * 8
    assert column(review, "direction")[0] == ["higher"] * 8 + ["lower"] * 8


def test_a_row_that_was_left_out_stays_so_when_pooled_and_keeps_its_reason():
    name = TABLE.study_id[0]
    second = REVIEW.outcomes[1].with_settings(exclude=name).with_reason([name], "Unblinded")
    work = pool_outcomes(REVIEW.with_work(second, 1), [0, 1], "Mood").work
    row = tables.names(work.analysis.data.table)[8]
    assert (work.settings.exclude, work.reasons) == ((row,), ((row, "Unblinded"),))


def test_a_column_of_outcomes_that_was_typed_into_the_table_can_split_it():
    typed = REVIEW.work.with_data(dataset(("A", "Pain", "1"), ("B", "Sleep", "2"))).with_settings(exclude="B")
    review = split_outcome(REVIEW.with_work(typed))
    assert review.names == ["Outcome 2", "Outcome 3", "Pain", "Sleep"]
    assert review.outcomes[3].settings.exclude == ("B",)


def test_thirty_outcomes_of_fifty_studies_reopen_whole():
    table = review_table(1, (13, 4, 17, 16))
    table = pd.concat(table.assign(outcome=f"Outcome {n}", n_treatment=50 + n) for n in range(30))
    review = answered_review(Review.from_data(to_dataset(table)))
    for place, work in enumerate(review.outcomes):
        work = work.with_scale(("smd", "absolute")[place % 2]).with_settings(
            exclude=table.study_id.iloc[place]
        )
        review = review.with_work(replace(work, scenarios=(Scenario(f"No. {place}", work.settings),)), place)
    reopened = saved.loads(saved.dumps(review))
    assert reopened == review
    assert [len(work.analysis.studies) for work in reopened.outcomes] == [49] * 30


def test_a_file_with_two_outcomes_of_one_name_is_refused():
    document = json.loads(saved.dumps(REVIEW))
    document["more_outcomes"][0]["settings"]["outcome"] = "outcome 1"
    with refused("damaged_analysis", "same name"):
        saved.loads(json.dumps(document).encode())


def test_a_program_chooses_an_outcome_by_name():
    alone = live(TABLE[TABLE.outcome == "Outcome 2"].drop(columns="outcome"))
    chosen = live(TABLE.rename(columns={"outcome": "Endpoint"}), outcome="outcome 2")
    assert (chosen.estimate(), chosen.settings.outcome) == (alone.estimate(), "Outcome 2")
    for settings in ({}, {"outcome": "pain"}):
        with refused("choose_outcome", "“Outcome 1”, “Outcome 2” and “Outcome 3”"):
            meta_did(TABLE, **settings)


@pytest.mark.parametrize("wide", [False, True])
def test_peoples_values_are_reduced_under_each_outcome(wide):
    own = {
        name: as_individual_did(simulate_meta_did(3, 12, 12, seed=len(name))) for name in ("Pain", "Sleep")
    }
    table = pd.concat(people.assign(Outcome=name) for name, people in own.items())
    if wide:
        index = ["Outcome", "study_id", "design", "subject_id", "group"]
        table = table.pivot_table("value", index, "time").reset_index()
    review = Review.from_data(to_dataset(None, table))
    assert review.names == list(own)
    for data, people in zip(review.datasets, own.values(), strict=True):
        assert data.samples == to_dataset(None, people).samples


def test_with_one_outcome_the_setting_is_a_label():
    assert "lowered back pain" in live(TABLE[TABLE.outcome == "Outcome 1"], outcome="back pain").sentence


@pytest.mark.parametrize("name", ["review.csv", "review.json"])
def test_the_command_lists_the_outcomes_and_fits_the_chosen_one(name, tmp_path, capsys):
    content = (
        saved.dumps(REVIEW) if "json" in name else TABLE.assign(randomised="no").to_csv(index=False).encode()
    )
    (file := tmp_path / name).write_bytes(content)
    with pytest.raises(SystemExit):
        main(["fit", str(file)])
    assert "“Outcome 3”. Choose one with --outcome" in capsys.readouterr().err
    main(["fit", str(file), "--engine", "live", "--outcome", "Outcome 2", "--json"])
    found = json.loads(capsys.readouterr().out)["parameters"]["treatment_effect_mean"]
    assert live(TABLE, outcome="Outcome 2").estimate().lower == pytest.approx(
        min(v for v in found.values()), abs=0.003
    )


def test_studies_that_would_be_added_again_are_found_in_each_outcome():
    columns = ("study_id", "outcome", "arm")
    review = Review.from_data(dataset(("A", "Pain", ""), ("B", "Sleep", "Low"), columns=columns))
    rows = [
        ("A", "Pain", ""),
        ("B", "Pain", ""),
        ("B", "Sleep", "High"),
        ("C", "Sleep", ""),
        ("A", "Mood", ""),
    ]
    assert review.repeated_studies(dataset(*rows, columns=columns)) == {"A": True, "B": False}
