"""Stata, SPSS and zip files, terse headings, and what is not supported. The studies are invented."""

import io

import pandas as pd
import pyreadstat
import pytest

from metadid_core.cli import main
from metadid_core.importing import load_files
from metadid_core.reading import read_sheet, sheet_names
from metadid_core.studies import check, limits
from tests.importing.sheets import imported, mapped, opened
from tests.studies.samples import (
    AWKWARD,
    CLEAN,
    FAULTS,
    RCT,
    assert_refused,
    dataset,
    said,
    same,
    studies,
    zipped,
)

STATA = (FAULTS / "stata.dta").read_bytes()
PEOPLE = pd.DataFrame(
    {
        "study": 1.0,
        "group": [1.0, 1, 1, 1, 2, 2, 2],
        "pre": [7.0, 8, 10, 6, 7, 9, 5],
        "v4": [3.0, 0, 6, 99, 7, 8, 6],
    }
)


def test_a_word_among_peoples_values_may_mean_missing():
    work = opened("people_dropped_out.csv")
    found = imported(mapped(work, choices={"words": "missing"})).studies
    assert [(study.control.n, study.treatment.n) for study in found] == [(9, 10), (9, 10)]
    assert not work.ready
    assert_refused(work.file.content, "undecided_words", "Row 4", "“dropped out”")


@pytest.mark.parametrize("compress", [False, True])
def test_spss_labels_and_declared_missing_values(tmp_path, compress):
    pyreadstat.write_sav(
        PEOPLE,
        file := tmp_path / "people.sav",
        column_labels={"v4": "Follow-up"},
        variable_value_labels={
            "study": {1: "Dvořák 2020"},
            "group": {1: "Intervention", 2: "Control"},
            "v4": {0: "No pain", 10: "Worst pain", 99: "Lost"},
        },
        missing_ranges={"v4": [99]},
        compress=compress,
    )
    (study,) = check(load_files([file])).studies
    assert (study.id, study.treatment.n, study.treatment.post.mean) == ("Dvořák 2020", 3, 3)
    assert study.control.post.mean == 7


@pytest.mark.parametrize("version", [114, 117, 118])
def test_stata_labels_and_single_precision(version):
    frame = pd.read_csv(io.StringIO(f"{RCT},randomised,outcome\nA,20,10.1,2.3,21,8.7,3.125,1,2"))
    frame = frame.astype(dict.fromkeys(frame.columns[1:-2], "float32"))
    labels = {"randomised": {1: "No", 2: "Yes"}, "outcome": {1: "Pain", 2: "Sleep"}}
    frame.to_stata(buffer := io.BytesIO(), version=version, write_index=False, value_labels=labels)
    (study,) = studies(buffer.getvalue())
    assert (study.control.post.mean, study.treatment.post.sd, study.randomised) == (10.1, 3.125, False)
    assert read_sheet(buffer.getvalue()).cells["outcome"].tolist() == ["Sleep"]


@pytest.mark.parametrize("content", [STATA[:900], b"$FL2" + bytes(300)], ids=["Stata", "SPSS"])
def test_a_damaged_data_file(content):
    assert_refused(content, "damaged_data_file")


def test_the_limits_cover_what_a_data_file_unpacks_to(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 100_000)
    frame = pd.DataFrame({"note": ["x" * 200] * 1_000})
    pyreadstat.write_sav(frame, file := tmp_path / "long.zsav", compress=True)
    frame.to_stata(buffer := io.BytesIO(), version=118, convert_strl=["note"])
    for content in (file.read_bytes(), buffer.getvalue()):
        assert len(content) < 100_000
        assert_refused(content, "over_limit", "unpack")


@pytest.mark.parametrize("name", ["clean.csv", "clean.xls", "clean.ods"])
def test_a_table_in_a_zip_file(name):
    members = {"README.txt": "Our data", f"__MACOSX/._{name}": b"\0\5", name: (AWKWARD / name).read_bytes()}
    assert same(studies(zipped({"inner.zip": zipped(members), "paper.pdf": "%PDF"})), studies(CLEAN))


def test_one_of_a_zip_files_tables_is_chosen_like_a_sheet():
    content = zipped({"pain.csv": CLEAN, "sleep.dta": STATA})
    assert sheet_names(content) == ("pain.csv", "sleep.dta")
    assert "only “pain.csv” was read" in said(dataset(content))
    assert same(imported(opened(content).read_again(sheet="sleep.dta")).studies, studies(STATA))


def test_a_zip_file_without_a_table_or_with_a_damaged_one():
    assert_refused(zipped({"word/document.xml": "<w/>"}), "empty_zip")
    content = zipped({"a.csv": CLEAN})
    assert_refused(content[:50] + b"\xff" * 8 + content[58:], "damaged_zip")


def test_the_limits_cover_what_a_zip_file_unpacks_to(monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 2_000_000)
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 3_000_000)
    assert_refused(zipped({"a.csv": " " * 3_000_000}), "over_limit", "2 MB")
    inner = zipped({"a.csv": " " * 1_900_000})
    assert_refused(zipped({"a.zip": inner, "b.zip": inner}), "over_limit", "4 MB")


def test_covidences_sheet_for_each_study_is_refused():
    assert_refused(content := (FAULTS / "sheet_per_study.xlsx").read_bytes(), "sheet_per_study", "Covidence")
    assert not opened(content).ready


def test_the_command_takes_a_sheet_and_an_encoding(tmp_path, capsys):
    text = CLEAN.replace(CLEAN.splitlines()[1].split(",")[0], "Dvořák 2020")
    (file := tmp_path / "tables.zip").write_bytes(zipped({"a.dta": STATA, "b.csv": text.encode("cp1250")}))
    main(["fit", str(file), "--sheet", "b.csv", "--encoding", "cp1250", "--engine", "live", "--json"])
    assert "Dvo\\u0159\\u00e1k 2020" in capsys.readouterr().out


def test_a_file_that_crashes_its_reader_is_only_refused():
    assert_refused((FAULTS / "damaged.sav").read_bytes(), "damaged_data_file", "SPSS")


def arms(study):
    return [(arm.n, arm.post.mean, arm.post.sd) for arm in (study.control, study.treatment)]


CONTROL_FIRST = [(20, 4.1, 1.2), (21, 5.2, 1.3)]


@pytest.mark.parametrize(
    ("write", "mean", "labels"),
    [
        (pyreadstat.write_dta, "mean", ["N {}", "{} mean", "{} SD"]),
        (pyreadstat.write_sav, "m", ["Number analysed, {}", "Mean pain, {}", "{}"]),
    ],
)
def test_labels_say_whose_the_numbered_variables_are(tmp_path, write, mean, labels):
    names = [f"{statistic}{number}" for number in "12" for statistic in ("n", mean, "sd")]
    frame = pd.DataFrame([["A", *CONTROL_FIRST[0], *CONTROL_FIRST[1]]], columns=["study", *names])
    labels = [label.format(group) for group in ("control", "treatment") for label in labels]
    write(frame, file := tmp_path / "trials", column_labels=["Study", *labels])
    for result in (imported(opened(file.read_bytes())), check(load_files([file]))):
        assert arms(result.studies[0]) == CONTROL_FIRST


def test_a_named_heading_has_the_better_claim_than_a_numbered_one():
    named = "Control n,Control mean,Control SD,Treatment n,Treatment mean,Treatment SD"
    text = f"study,n1,n2,{named}\nA,20,21,20,4.1,1.2,21,5.2,1.3"
    assert arms(studies(text)[0]) == arms(imported(opened(text)).studies[0]) == CONTROL_FIRST
