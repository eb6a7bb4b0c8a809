"""Wherever a category's coefficient is told, so is the category that it is measured against."""

import pytest

from pages.export.datasheets import estimates
from pages.export.methods import methods
from pages.export.subject import ExportedOutcome
from pages.shared.fit_sentences import parameter_table, pooled_meaning
from tests.tables import literature, live

TABLE = literature((8, 0, 0, 0)).assign(setting=["home", "clinic"] * 4, dose=range(8))


@pytest.mark.parametrize("setting", ["covariates", "multiplicative_covariates", "trend_covariates"])
def test_tables_and_methods_name_the_reference(setting):
    fit = live(TABLE, **{setting: ["setting"]})
    for texts in (
        parameter_table(fit)["Quantity"],
        estimates(ExportedOutcome(fit))["Quantity"],
        methods(fit, [])["Technical details: priors"],
    ):
        assert "setting is home, against clinic" in " ".join(texts)


def test_a_pooled_effect_at_the_reference_names_it():
    uncentred = live(TABLE, covariates=["dose", "setting"], center_covariates=False)
    assert pooled_meaning(uncentred).endswith("with dose at 0 and setting at “clinic”.")
    multiplied = live(TABLE, multiplicative_covariates=["setting"])
    assert pooled_meaning(multiplied).endswith("with setting at “clinic”.")
