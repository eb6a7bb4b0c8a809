import pytest

from metadid_core import read_table
from metadid_core.results import model_i_squared, ordinary_analysis, per_study
from tests.tables import literature, live


def test_i_squared_is_that_of_metafor(shared):
    table = read_table(shared / "real" / "metapsy_depression_phq9.csv")
    fit = live(table[table["design"] == "did"], scale="absolute")
    assert per_study.i_squared(fit.model, ordinary_analysis(fit.model).tau) == pytest.approx(
        0.870, abs=0.0005
    )
    own = model_i_squared(fit)
    assert own.lower < 0.87 < own.upper and own.value == pytest.approx(0.87, abs=0.02)
    assert f"I² = {own.value:.0%} (" in per_study.heterogeneity_text(fit)


def test_one_study_has_no_i_squared():
    assert "I²" not in per_study.heterogeneity_text(live(literature((1, 0, 0, 0))))
