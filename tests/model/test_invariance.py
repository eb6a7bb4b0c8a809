"""What must not change the answer."""

import numpy as np
import pytest

from metadid_core.wording import on_effect_scale
from tests.tables import assert_agrees, assert_same_posterior, borrowing, live, median_and_width, reference


def times(table, factor):
    return table.assign(**{name: table[name] * factor for name in table if name.startswith(("mean_", "sd_"))})


@pytest.mark.parametrize(("scale", "factor"), [("absolute", 1000), ("relative", 1), ("smd", 1)])
def test_the_outcomes_units_only_rescale(scale, factor, engine):
    original, scaled = (borrowing(times(reference(), k), scale=scale, engine=engine) for k in (1, 1000))
    for name in original.parameters:
        assert_agrees(
            name,
            scaled.draws(name) / factor ** on_effect_scale(name),
            *median_and_width(original.draws(name)),
        )


def test_a_covariates_units_only_rescale_its_slope():
    table = reference()
    original, scaled = (
        live(table.assign(dose=table["dose"] * k + c), covariates=["dose"]) for k, c in ((1, 0), (1e-4, 2000))
    )
    assert scaled.estimate("beta_cov[dose]").value == pytest.approx(
        1e4 * original.estimate("beta_cov[dose]").value, rel=1e-3
    )
    assert scaled.estimate().value == pytest.approx(original.estimate().value, rel=1e-3)


def test_row_order_changes_nothing_and_names_keep_their_numbers(engine):
    table = reference()
    shuffled = table.sample(frac=1, random_state=1)
    first, second = borrowing(table, engine=engine), borrowing(shuffled, engine=engine)
    assert_same_posterior(first, second)
    assert list(second.study_effects()["study_id"]) == list(shuffled["study_id"])
    one, other = (fit.study_effects().set_index("study_id") for fit in (first, second))
    assert np.ptp(one["q50"]) > 5 * one["sd"].mean()
    assert ((one["q50"] - other["q50"]).abs() / (one["q95"] - one["q05"])).max() < 0.08


def test_leaving_studies_out_is_the_same_as_deleting_them():
    table = reference()
    left_out = live(table, exclude=["S01", "S02"])
    assert (left_out.draws() == live(table.iloc[2:]).draws()).all()
    assert left_out.study_count == f"{len(table) - 2} of {len(table)} studies"
    assert any("S01 and S02" in note for note in left_out.notes)
