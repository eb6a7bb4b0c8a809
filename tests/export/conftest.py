from pathlib import Path

import pytest

from metadid_core import meta_did, read_table
from metadid_core.results import live_fit
from metadid_core.review import saved
from pages.export.subject import ExportedOutcome

DATA = Path(__file__).parents[1] / "data"


@pytest.fixture(scope="session")
def odd():
    """Studies, an outcome, a unit and a covariate whose names look like markup, formulas or code."""
    table = read_table(DATA / "awkward" / "odd_names.csv").rename(columns={"dose": "=dose.<i>"})
    words = {"outcome": '"""<img src=x>\n\x07{{ 7*7 }}', "unit": "=2+2"}
    return ExportedOutcome(
        meta_did(table, engine="live", scale="absolute", covariates=["=dose.<i>"], **words)
    )


@pytest.fixture(scope="session")
def full():
    """The saved file that uses every feature."""
    work = saved.loads((DATA / "saved" / "version-1.json").read_bytes()).work
    return ExportedOutcome(live_fit(work.analysis), work)
