import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from metadid_core import meta_did, read_table
from metadid_core.importing import load_files
from metadid_core.model import Analysis, Scenario, Settings
from metadid_core.results import live_fit
from metadid_core.review import OutcomeAnalysis
from metadid_core.studies import Dataset, Table, check, tables
from pages.export.script import script
from pages.export.subject import ExportedOutcome

DATA = Path(__file__).parents[1] / "data"


def assert_repeats(fit):
    names = {"__name__": "analysis"}
    exec(script(ExportedOutcome(fit)), names)
    again = names["fit"]
    assert repr(again) == repr(fit)
    assert [study.id for study in again.model.studies] == [study.id for study in fit.model.studies]
    for name in fit.parameters:
        np.testing.assert_array_equal(again.draws(name), fit.draws(name))


def test_run_afresh_it_prints_the_same_result(odd, tmp_path):
    (tmp_path / "analysis.py").write_text(script(odd), "utf-8")
    printed = subprocess.check_output(
        [sys.executable, "analysis.py"], cwd=tmp_path, env=os.environ | {"PYTHONUTF8": "1"}, encoding="utf-8"
    )
    assert repr(odd.fit) in printed
    assert odd.fit.summary().to_string(index=False) in printed


def test_every_feature_is_repeated(full):
    assert_repeats(full.fit)


def test_individual_data_are_repeated():
    """An individual-level uncontrolled study tells the correlation hierarchy less than a summary does."""
    summaries = read_table(DATA / "awkward" / "no_correlations.csv")
    summaries["study_id"] += " (summary)"
    fit = meta_did(
        summaries,
        read_table(DATA / "reference" / "individual.csv"),
        engine="live",
        baseline_imbalance="estimated",
    )
    assert "rho_mean" in fit.parameters
    assert any(study.individual and study.design == "pp" for study in fit.model.studies)
    assert_repeats(fit)


@pytest.mark.parametrize("name", ["semicolon_decimal_comma", "standard_errors", "no_design_column"])
def test_numbers_typed_in_other_ways_are_repeated(name):
    assert_repeats(
        live_fit(Analysis(load_files([DATA / "awkward" / f"{name}.csv"]), Settings(engine="live")))
    )


def test_a_faulty_row_that_is_left_out_stays_out(odd):
    table = odd.fit.analysis.data.table
    faulty = ("", "did", "many", *[""] * (len(table.columns) - 3))
    data = Dataset(Table(table.columns, (faulty, *table.rows)))
    assert_repeats(live_fit(Analysis(data, Settings(engine="live", exclude=["Row 1"]))))


def test_it_uses_the_engine_that_gave_the_numbers(odd):
    assert "engine='live'" in script(ExportedOutcome(live_fit(odd.fit.analysis.with_settings(engine="stan"))))


def test_stans_draws_are_repeated(stan):
    assert_repeats(
        meta_did(read_table(DATA / "reference" / "four_designs.csv"), seed=5, baseline_imbalance="estimated")
    )


def test_a_studys_rows_stay_together_and_keep_their_ids(shared):
    rows = read_table(shared / "real" / "metapsy_gad_rows.csv").head(20)
    fit = meta_did(rows, scale="smd", engine="live", exclude=["Andersson, 2012 (dyn, PSWQ)"])
    assert len(fit.model.studies) == 19
    assert_repeats(fit)


def test_a_repeated_name_counts_as_one_study():
    table = load_files([DATA / "reference" / "four_designs.csv"]).table
    data = Dataset(Table(table.columns, (*table.rows, table.rows[0])))
    settings = Settings(engine="live", baseline_imbalance="estimated", exclude=tables.names(data.table)[-1:])
    fit = live_fit(Analysis(data, settings))
    assert fit.study_count == f"{len(table.rows)} studies"
    assert_repeats(fit)


@pytest.mark.parametrize("seed", range(12))
def test_repeated_similar_and_missing_names_are_counted_as_in_the_dashboard(seed):
    rng, numbers = np.random.default_rng(seed), load_files([DATA / "reference" / "four_designs.csv"]).table
    names = rng.choice(["A", "A", "a", "A (x)", "B 1", "B  1", "B 1", "C", "C", ""], 9).tolist()
    rows = [
        (name, *row[1:], rng.choice(["", "x", "y"]).item() * (seed % 2))
        for name, row in zip([*names, "D", "E"], numbers.rows, strict=False)
    ]
    rows.insert(rng.integers(9), ("",) * len(rows[0]))
    data, exclude = Dataset(Table((*numbers.columns, "arm"), tuple(rows))), []
    while problems := check(data).problems_without(exclude):
        exclude.append(problems[rng.integers(len(problems))].study)
    settings = Settings(engine="live", baseline_imbalance="estimated", exclude=exclude)
    fit, other = live_fit(Analysis(data, settings)), settings.replace(exclude=[*exclude, "D"])
    work = replace(OutcomeAnalysis.answered(fit.analysis), scenarios=(Scenario("Without D", other),))
    text, found = script(ExportedOutcome(fit, work)), {"__name__": "analysis"}
    exec(text, found)
    again = found["fit"]
    assert (again.study_count, again.estimate()) == (fit.study_count, fit.estimate())
    assert len(again.analysis.left_out) == len(fit.analysis.left_out)
    assert repr([*again.settings.exclude, "D"]) in text
