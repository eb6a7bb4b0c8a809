"""Extraction sheets as researchers saved them. Beyond the answers given here, the guessed plan is used."""

from collections import Counter

import numpy as np
import pytest
from pytest import approx

from metadid_core import meta_did
from metadid_core.model.correlations import correlation
from metadid_core.reading.load import load_files, to_dataset, to_frame
from metadid_core.studies.checks import check
from metadid_core.studies.hints import hints
from metadid_core.studies.study import by_study
from metadid_core.work import edits
from metadid_core.work.splitting import split
from pages.data.conversions import merge_arms
from pages.data.wizard.steps import Import
from tests.studies.samples import asked, replied


@pytest.fixture
def sheet(shared):
    return lambda name, **answers: Import.of((shared / "sheets" / name).read_bytes()).answered(**answers)


def tally(work):
    """Each study's first row by name, their designs, and the people treated and not."""
    assert (work.ready, work.draft.as_typed) == (True, False), asked(work)
    studies = {name: rows[0] for name, rows in by_study(work.draft.studies).items()}
    treated = sum(row.treatment.n for row in work.draft.studies)
    people = treated, np.nansum([study.control.n for study in studies.values()])
    return studies, Counter(study.design for study in studies.values()), people


def summary(arm):
    return approx([arm.n, arm.pre.mean, arm.pre.sd, arm.post.mean, arm.post.sd], abs=5e-4)


def pooled(work, name):
    return merge_arms([row.treatment for row in by_study(work.draft.studies)[name]])


def derived(arm):
    return correlation(arm.pre.sd, arm.post.sd, arm.change.sd)


def left_out(work):
    return {problem.study for problem in check(work.draft.data).problems}


def hinted(studies):
    return {hint.studies for hint in hints(list(studies.values()), "absolute")}


def test_metapsy(sheet):
    work = sheet("metapsy_gad.csv", keep={"instrument": ("PSWQ",)})
    work = replied(work, {"sides": "mean_change_arm1"})
    studies, designs, people = tally(work)
    assert (work.outcomes[0], len(work.rows), len(work.draft.studies)) == ("instrument", 39, 38)
    assert (designs, people, left_out(work)) == ({"did": 30}, (1322, 951), {"Paxling, 2011"})
    assert summary(pooled(work, "Hoyer, 2009")) == [57, 59.007, 9.525, 49.035, 11.149]
    assert studies["Hoyer, 2009"].control.n == 29
    assert ("Lorian, 2012", "Titov, 2009") in hinted(studies)

    row = check(work.draft.data).ids.index("Paxling, 2011")
    mended = edits.edit(work.draft.data, {(row, "n_treatment"): "44", (row, "n_control"): "45"}).data
    assert Counter(study.design for study in check(mended).studies) == {"did": 39}


def test_trowman(sheet):
    work = sheet("trowman.xlsx")
    studies, designs, people = tally(work)
    assert (designs, people, list(work.steps())) == (
        {"did": 2, "did_change": 7},
        (393, 386),
        ["Columns", "Review"],
    )
    assert studies["Jensen"].treatment.pre.sd == approx(13.717, abs=5e-4)
    chee = studies["Chee"]
    assert (chee.design, chee.treatment.change.sd) == ("did_change", approx(2.576, abs=5e-4))
    assert derived(chee.treatment) == approx(0.96, abs=5e-3)
    assert not hinted(studies)


def test_older_adults(sheet):
    work = sheet("older_adults.xlsx", keep={"outcome": ("Timed up and go",)})
    assert asked(work) == [
        f"control:{name}" for name in ("Balachandran, et al. 2017", "Buskard, et al. 2019")
    ]
    work = replied(work, dict.fromkeys(asked(work), "none"))
    studies, designs, people = tally(work)
    assert (len(work.rows), len(work.draft.studies)) == (29, 22)
    assert (designs, people) == ({"did": 6, "did_change": 1, "pp": 6}, (486, 104))
    assert summary(pooled(work, "Filho, et al. 2022")) == [76, 8.162, 1.597, 6.548, 1.229]
    assert [warning[:5] for warning in work.warnings() if "correlation is text" in warning] == ["Filho"]
    assert studies["Johnen, et al. 2018"].treatment.rho == approx(0.851, abs=5e-4)
    walker = studies["Walker, et al. 2017"]
    assert (derived(walker.control) + derived(walker.treatment)) / 2 == approx(0.90, abs=5e-3)
    assert (studies["Sayers, et al. 2016"].design, studies["Sayers, et al. 2016"].control.pre.mean) == (
        "did_change",
        9.6,
    )
    assert hinted(studies) == {("Walker, et al. 2017",), ("Johnen, et al. 2018",)}


def test_selftalk(sheet):
    work = sheet("selftalk.csv", drop=(("note_1", "Pre column"), ("experiment_code", "12")))
    work = replied(work, {"outcome": "all", "Increase": "higher", "Decrease": "lower", ":": "neither"})
    assert {key.split(":")[0] for key in asked(work)} == {"twins"}
    work = replied(work, dict.fromkeys(asked(work), "measure"))
    studies, designs, _ = tally(work)
    assert (designs, len(work.draft.data.table.rows)) == ({"did": 20, "rct": 10, "pp": 6}, len(work.rows))
    assert Counter(study.design for study in studies.values() if study.direction == "higher") == {
        "did": 14,
        "rct": 3,
        "pp": 4,
    }


def described(work):
    return {
        (part.name, row.name, row.arm, row.measure, row.follow_up): repr((row.treatment, row.control))
        for part, checked in work.draft.parts
        for row in checked.studies
    }


@pytest.mark.parametrize(
    ("name", "replies", "rows"),
    [
        # One arm stands on two rows, beside two controls.
        ("metapsy_gad.csv", {"outcome:instrument": "all", "sides": "mean_change_arm1"}, 125),
        # The other 23 rows are controls.
        ("older_adults.xlsx", {"outcome:outcome": "each"}, 88),
    ],
)
def test_a_whole_sheet_keeps_its_rows_in_any_order(shared, name, replies, rows):
    content = (shared / "sheets" / name).read_bytes()
    turned = Import.of(content).filled.iloc[::-1].to_csv(index=False, sep=";")
    works = [replied(Import.of(each), replies) for each in (content, turned)]
    works = [replied(work, {key: "none" for key in asked(work) if "control" in key}) for work in works]
    assert [len(work.draft.data.table.rows) for work in works] == [rows, rows]
    assert described(works[0]) == described(works[1]) != {}
    assert not any("left out" in warning for warning in works[0].warnings())
    assert len(split(to_dataset(to_frame(works[0].draft.data)))) == len(works[0].draft.parts)


def test_neurofeedback(sheet):
    work = sheet("neurofeedback.csv", keep={"Raters": ("Parents",)})
    studies, designs, people = tally(work)
    assert (len(work.sheet.cells), work.outcomes[0], designs, people) == (
        100,
        "Raters",
        {"did": 16},
        (395, 310),
    )
    assert "no heading" in work.warnings()[0]
    assert "Christiansen 2014" in studies
    assert studies["Strelh 2017"].treatment.n == 73


def test_sleep_apnoea(sheet):
    work = sheet("sleep_apnoea.txt")
    assert tally(work)[1] == {"did": 8}
    fit = meta_did(to_frame(work.draft.data).assign(randomised="yes"), scale="absolute", engine="live")
    assert fit.summary().set_index("parameter").loc["treatment_effect_mean", "mean"] == approx(-43, abs=2)


def test_tidy_published_tables_raise_no_question_and_no_problem(shared, tmp_path):
    for published in (shared / "real").glob("*.csv"):
        # The self-talk review pools its tasks, which its table calls outcomes.
        (file := tmp_path / published.name).write_bytes(
            published.read_bytes().replace(b",outcome,", b",task,")
        )
        work = Import.of(file.read_bytes())
        assert (work.ready, work.draft.data) == (True, load_files([file])), file.name
        assert not check(work.draft.data).problems, file.name


@pytest.mark.parametrize(
    ("name", "cause"), [("stacked_tables.xlsx", "18 tables"), ("no_numbers.xlsx", "no columns of results")]
)
def test_a_hopeless_sheet_gets_its_cause_and_the_template(sheet, name, cause):
    (problem,) = sheet(name).problems
    assert cause in problem.cause
    assert "template" in problem.remedy
