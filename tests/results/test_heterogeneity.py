import numpy as np
import pandas as pd
import pytest
from scipy import stats

from metadid_core import classical_meta_analysis, read_table, simulate_review
from metadid_core.model import likelihood
from metadid_core.results import funnel, model_i_squared, per_study
from tests.tables import literature, live


def test_i_squared_is_that_of_metafor(shared):
    table = read_table(shared / "real" / "metapsy_depression_phq9.csv")
    fit = live(table[table["design"] == "did"], scale="absolute")
    assert classical_meta_analysis(fit).i_squared == pytest.approx(0.870, abs=0.0005)
    own = model_i_squared(fit)
    assert own.lower < 0.87 < own.upper and own.value == pytest.approx(0.87, abs=0.02)
    assert f"I² = {own.value:.0%} (" in per_study.heterogeneity_text(fit)


def test_one_study_has_no_i_squared():
    assert "I²" not in per_study.heterogeneity_text(live(literature((1, 0, 0, 0))))


def test_a_study_counts_by_the_mean_of_its_rows_in_i_squared_and_the_funnel():
    """Simulated trials of four arms, whose effects differ much more within a trial than between trials."""
    rng, trials, arms, error = np.random.default_rng(1), 80, 4, 0.25
    true = rng.normal(0, 0.1, (trials, 1)) + rng.normal(0, 0.4, (trials, arms))
    control, treated = (rng.normal(mean, error / 2**0.5) for mean in (np.zeros((trials, 1)), true))
    table = pd.DataFrame(
        {"study_id": f"Trial {i}", "arm": f"Dose {j}", "mean_post_control": control[i, 0]}
        | {"mean_post_treatment": treated[i, j], "sd_post_control": 1, "sd_post_treatment": 1}
        for i, j in np.ndindex(trials, arms)
    ).assign(n_control=32, n_treatment=32, randomised="yes")
    fit = live(table, scale="absolute")
    # With equal errors, I² is (Q − df) / Q.
    observed, sampling = (treated - control).mean(axis=1).var(ddof=1), error**2 / 2 * (1 + 1 / arms)
    assert classical_meta_analysis(fit).i_squared == pytest.approx(1 - sampling / observed, abs=1e-4)
    between = 0.1**2 + 0.4**2 / arms  # the true variance of the trials' mean effects
    assert model_i_squared(fit).value == pytest.approx(between / (between + sampling), abs=0.05)
    band = funnel(fit).expected(sampling**0.5)
    assert band.upper - band.value == pytest.approx(1.96 * (between + sampling) ** 0.5, rel=0.1)


def test_the_variance_of_a_study_is_the_mean_of_the_covariances_of_its_rows():
    fit = live(simulate_review({"did": 6, "pp": 3}, (50, 100), arms=3, measures=2, seed=1))
    draws = fit.medians | {"effect_trend_correlation": np.array([0.7])}
    covariances, labels = likelihood.Hyperparameters(fit.model, draws).between_rows, fit.model.grouping
    same_trend, same_start = (each[:, None] == each for each in (labels.trend, labels.start))
    matrix = covariances[same_trend + 2 * same_start, 0, 0, 0]
    expected = np.mean([matrix[np.ix_(rows, rows)].mean() for rows in labels.members])
    assert per_study.study_variance(fit.model, draws) == pytest.approx(expected)


def test_the_ordinary_i_squared_uses_the_standard_errors_that_were_pooled():
    fit = live(literature((12, 0, 0, 0), n=(10, 40), sigma_effect=0.4), scale="smd")
    found, weights = classical_meta_analysis(fit), per_study.independent_estimates(fit)[1] ** -2
    typical = 11 / (weights.sum() - (weights**2).sum() / weights.sum())
    assert found.i_squared == pytest.approx(found.tau**2 / (found.tau**2 + typical))


def test_student_t_heterogeneity_is_the_sd_of_the_effects_and_not_their_scale():
    table = literature((60, 0, 0, 0), sigma_effect=0.02)
    table.loc[:5, "mean_post_treatment"] += np.resize([0.2, -0.2], 6)
    usual, robust = (
        live(table, scale="absolute", correlated_effects=False, robust_heterogeneity=heavy)
        for heavy in (False, True)
    )
    scale, nu = robust.draws("treatment_effect_sd"), robust.draws("nu")
    assert robust.heterogeneity.value == pytest.approx(np.median(stats.t.std(nu, scale=scale)))
    assert np.median(scale) < usual.heterogeneity.lower
    assert robust.heterogeneity.lower < usual.heterogeneity.value < robust.heterogeneity.upper
    assert (
        model_i_squared(robust).lower
        < classical_meta_analysis(robust).i_squared
        < model_i_squared(robust).upper
    )
