"""Codes for a missing value, and real values that look like them. The studies are invented."""

import numpy as np
import pandas as pd
import pytest

from metadid_core.importing import load_files, to_dataset, to_frame
from metadid_core.review import edits
from metadid_core.studies import check
from pages.data.remedies import remedies
from tests.importing.sheets import imported, mapped
from tests.problems import refused
from tests.studies.samples import FAULTS, RCT, checked, places, studies

OTHER = "\nB,30,21,5,31,18,5"


def people(values, **columns):
    return pd.DataFrame(
        {"study_id": "A", "group": ["control", "treatment"] * (len(values) // 2), "post": values} | columns
    )


def test_a_code_is_a_problem_that_can_be_blanked_or_kept():
    data = load_files([FAULTS / "missing_code.csv"])
    (problem,) = check(data).problems
    assert (problem.study, problem.column, "-99.0" in problem.cause) == ("S0", "mean_post_treatment", True)
    blanked, kept = (edits.edit(data, remedy.changes).data for remedy in remedies(data, problem))
    assert (problem.code, check(blanked).problems[0].code) == ("missing_value_code", "missing_value")
    assert check(to_dataset(to_frame(kept))).studies[0].treatment.post.mean == -99


@pytest.mark.parametrize(
    ("row", "columns"),
    [
        ("20,24,6,20,999,6", ["mean_post_treatment"]),
        ("20,24,6,20,-9,6", ["mean_post_treatment"]),
        ("20,200,80,20,-99,80", ["mean_post_treatment"]),
        ("20,24,99,20,20,6", ["sd_post_control"]),
        ("999,24,6,20,20,6", ["n_control"]),
        ("20,9999,9999,20,9999,9999", RCT.split(",")[2:4] + RCT.split(",")[5:]),
    ],
)
def test_other_codes(row, columns):
    assert places(checked(f"{RCT}\nA,{row}{OTHER}")) == [("A", column) for column in columns]


@pytest.mark.parametrize(
    "row", ["99,104,12,99,99,11", "999,999,99,940,1040,120", "20,-4,8,20,-9,8", "20,60,30,20,99,30"]
)
def test_a_real_value_among_its_like_passes(row):
    assert len(studies(f"{RCT}\nA,{row}{OTHER}")) == 2


def test_peoples_codes_are_asked_about():

    frame = pd.read_csv(FAULTS / "people_999.csv").query("Study == 'Own trial A' and Group == 'Control'")[
        "Follow-up"
    ]
    for reply, values in (("missing", frame[frame != 999]), ("real", frame)):
        arm = imported(mapped("people_999.csv", choices={"codes": reply})).studies[0].control
        assert (arm.n, arm.post.mean) == pytest.approx((len(values), values.mean()))


def test_a_persons_real_value_passes_or_can_be_confirmed():
    assert check(to_dataset(None, people(np.arange(60, 100)))).studies
    scores = [*range(19), -9]
    with refused("undecided_codes", "-9", "row 19"):
        to_dataset(None, people(scores))
    assert check(to_dataset(None, people(scores, values_confirmed="yes"))).studies[0].treatment.n == 10
