import csv
import io

import openpyxl
import pandas as pd
import pytest

from metadid_core import meta_did, read_table
from metadid_core.results import risk_of_bias
from metadid_core.review import OutcomeAnalysis, Review
from pages.export.bundles import all_data, workbook
from pages.shared.spreadsheets import to_csv, to_xlsx
from tests.tables import DATA

FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1", "-"]
HARMLESS = [
    "007",
    "NA",
    "王 2021",
    'a "b", c;=1',
    "-1.5",
    "-1,5",
    "{=1+1}",
    "http://example.org",
    "two\nlines",
]
TABLE = pd.DataFrame({"=name": FORMULAS + HARMLESS, "value": -0.1})


def test_csv_guards_formulas_and_leaves_all_else_as_typed():
    heading, *rows = csv.reader(io.StringIO(to_csv(TABLE).decode("utf-8-sig")))
    assert heading == ["'=name", "value"]
    assert rows == [[name, "-0.1"] for name in [*(f"'{text}" for text in FORMULAS), *HARMLESS]]


def test_xlsx_keeps_all_text_as_typed():
    sheet = openpyxl.load_workbook(io.BytesIO(to_xlsx({"Names": TABLE})))["Names"]
    assert [(cell.value, cell.data_type) for cell in sheet["A"]] == [
        (text, "s") for text in ["=name", *FORMULAS, *HARMLESS]
    ]
    assert sheet["B2"].value == -0.1


def test_the_workbook_holds_the_fit_and_no_formula(odd):
    content, fit = workbook(odd), odd.fit
    book = openpyxl.load_workbook(io.BytesIO(content))
    assert {cell.data_type for sheet in book for row in sheet for cell in row} <= {"s", "n"}
    for name in ("Studies", "Data"):
        assert {cell.value for cell in book[name]["A"][1:]} == {study.id for study in fit.model.studies}
    sheets = pd.read_excel(io.BytesIO(content), ["Estimates", "Sensitivity", "Draws"], engine="openpyxl")
    for name in ("Estimates", "Sensitivity"):
        first = sheets[name].loc[0, ["Median", "95% interval, lower", "95% interval, upper"]]
        assert list(first) == pytest.approx(list(vars(fit.estimate()).values()))
    assert sheets["Draws"]["treatment_effect_mean"].to_numpy() == pytest.approx(fit.draws())


def test_an_exported_csv_is_read_back_as_it_was_written(tmp_path):
    table = read_table(DATA / "awkward" / "clean.csv")
    table["study_id"] = ["=A", "+B", "-C", "@D", "'=E", "''-F", "'t Hart", *table["study_id"][7:]]
    table["Risk of bias"], table["=dose"] = ["+", "-"] * 5, 1
    before = meta_did(table, engine="live")
    (tmp_path / "data.csv").write_bytes(all_data(Review.of(OutcomeAnalysis.answered(before.analysis))))
    after = meta_did(read_table(tmp_path / "data.csv"), engine="live")
    assert [study.id for study in after.model.studies] == list(table["study_id"])
    assert after.model.studies[0].extras["=dose"] == 1
    assert [domain.risks for domain in risk_of_bias.domains(after.analysis)] == [("low", "high") * 5]
